//! Word vectors whose words contain spaces. The fixture is model-written.

use erc_data::WordVectors;
use erc_io::testing::{assert_fails, with_temp_file};

const GLOVE: &str = include_str!("fixtures/glove_spaces.txt");

fn read_vectors(text: &str) -> anyhow::Result<WordVectors> {
    let words = "the|,|.|kettle|. . .|leaks|again|!|lid|fern|parcel|you|I|route 66";
    with_temp_file(text, |path| {
        WordVectors::read(path, &words.split('|').collect())
    })
}

#[test]
fn the_last_fields_of_a_line_are_the_vector() {
    let (_, from_spaced_word) = GLOVE.split_at(GLOVE.find(". . .").unwrap());
    for (text, row_count) in [
        (GLOVE.to_owned(), 13),
        (format!("13 4\n{GLOVE}"), 13),
        (format!("{GLOVE}route 66 0.1 0.2 0.3 0.4\n"), 14),
        (from_spaced_word.to_owned(), 9),
    ] {
        let vectors = read_vectors(&text).unwrap();
        assert_eq!((vectors.rows.len(), vectors.width), (row_count, 4));
        assert_eq!(
            vectors.values[vectors.rows[". . ."] * 4..][..4],
            [0.06, -0.82, 0.24, -0.64]
        );
    }
}

#[test]
fn a_row_of_another_width_is_refused() {
    for (row, expected) in [
        ("extra 0.1 0.2 0.3 0.4 0.5", "line 14 has 5 values, not 4"),
        (
            "two 0.1 0.2 0.3 0.4 rows 0.1 0.2 0.3 0.4",
            "line 14 has 9 values",
        ),
        ("short 0.1 0.2 0.3", "line 14 has 3 values"),
        ("a b c d e f", "line 14"),
    ] {
        assert_fails(read_vectors(&format!("{GLOVE}{row}\n")), expected);
    }
}
