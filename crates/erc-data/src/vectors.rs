//! Word vectors in fastText's text format, streamed so that only the requested rows use memory.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use erc_io::MemoryBudget;
use zip::ZipArchive;

use crate::limits::create_budget;
use crate::lines;

const CHECKED_LINE_COUNT: usize = 100;
const BINARY_MODEL_ERROR: &str =
    "it is a binary model; use the .vec file that is published beside it";

/// The words to keep, or `None` for all.
type Vocabulary<'a> = Option<&'a HashSet<&'a str>>;

/// Rows of a file of word vectors, in file order.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct WordVectors {
    /// The number of values for each word.
    pub width: usize,
    /// Each word's row in `values`.
    pub rows: HashMap<String, usize>,
    /// `rows.len() × width` values, row by row.
    pub values: Vec<f32>,
}

impl WordVectors {
    /// Reads the words of `vocabulary` from a `.vec`, `.vec.gz` or `.vec.zip` file. If a word
    /// occurs twice, its first row is used. The header line is optional, and a word may contain
    /// spaces.
    pub fn read(path: impl AsRef<Path>, vocabulary: &HashSet<&str>) -> Result<Self> {
        Self::read_lines(path.as_ref(), Some(vocabulary), usize::MAX)
    }

    /// As [`Self::read`], for every word of the file.
    pub fn read_all(path: &Path) -> Result<Self> {
        Self::read_lines(path, None, usize::MAX)
    }

    /// Copies the rows of the words of `vocabulary`.
    pub fn select_words(&self, vocabulary: &HashSet<&str>) -> Self {
        let (width, mut rows, mut values) = (self.width, HashMap::new(), Vec::new());
        for &word in vocabulary {
            if let Some(row) = self.rows.get(word) {
                rows.insert(word.to_owned(), rows.len());
                values.extend_from_slice(&self.values[row * width..][..width]);
            }
        }
        Self {
            width,
            rows,
            values,
        }
    }

    /// Validates only the first lines, to reject a large file of another format quickly.
    pub fn check_first_lines(path: &Path) -> Result<()> {
        Self::read_lines(path, Some(&HashSet::new()), CHECKED_LINE_COUNT).map(drop)
    }

    fn read_lines(path: &Path, vocabulary: Vocabulary<'_>, max_lines: usize) -> Result<Self> {
        parse_file(path, vocabulary, max_lines)
            .with_context(|| format!("cannot read the word vectors in {}", path.display()))
    }

    fn push(&mut self, word: &str, values: &[u8]) -> Result<()> {
        for (index, field) in (1..).zip(split_fields(values)) {
            let value = parse_number::<f32>(field).filter(|value| value.is_finite());
            self.values
                .push(value.with_context(|| format!("value {index} is not a finite number"))?);
        }
        ensure!(
            self.values.len() == (self.rows.len() + 1) * self.width,
            "the row does not have {} values",
            self.width
        );
        self.rows.insert(word.to_owned(), self.rows.len());
        Ok(())
    }
}

/// Validates every line without retaining any.
pub(crate) fn validate_file(path: &Path) -> Result<()> {
    parse_file(path, Some(&HashSet::new()), usize::MAX).map(drop)
}

fn parse_file(path: &Path, vocabulary: Vocabulary<'_>, max_lines: usize) -> Result<WordVectors> {
    ensure!(
        path.extension().is_none_or(|extension| extension != "bin"),
        BINARY_MODEL_ERROR
    );
    let mut file = BufReader::new(File::open(path)?);
    let budget = create_budget(file.get_ref().metadata()?.len());
    if !file.fill_buf()?.starts_with(b"PK\x03\x04") {
        return parse(&mut file, vocabulary, budget, max_lines);
    }
    let mut zip = ZipArchive::new(file)
        .ok()
        .context("the archive is corrupt or truncated; download it again")?;
    let names = zip.file_names().flatten().map(String::from);
    let is_vectors = |name: &String| name.ends_with(".vec") && !name.starts_with("__MACOSX/");
    let names = Vec::from_iter(names.filter(is_vectors));
    let [name] = names.as_slice() else {
        bail!(
            "the archive has {} .vec files, not one; extract the one you mean",
            names.len()
        );
    };
    let entry = zip.by_name(name).ok();
    parse(
        &mut entry.context(
            "the archive is corrupt or has a password; download it again, or extract it",
        )?,
        vocabulary,
        budget,
        max_lines,
    )
}

fn parse(
    source: &mut dyn Read,
    vocabulary: Vocabulary<'_>,
    mut budget: MemoryBudget,
    max_lines: usize,
) -> Result<WordVectors> {
    const FASTTEXT_MAGIC: [u8; 4] = 793_712_314_u32.to_le_bytes();
    let mut vectors = WordVectors::default();
    let mut declared_count = None;
    let mut word_count = 0;
    lines::for_each_line(source, "a .vec file", max_lines, |line_number, line| {
        let (mut word, mut values) =
            line.split_at(memchr::memchr(b' ', line).unwrap_or(line.len()));
        if vectors.width == 0 {
            ensure!(!line.starts_with(&FASTTEXT_MAGIC), BINARY_MODEL_ERROR);
            let header =
                parse_number::<usize>(word).zip(parse_number::<usize>(values.trim_ascii()));
            let is_number = |field: &&[u8]| parse_number::<f32>(field).is_some();
            let count_values = || split_fields(values).rev().take_while(is_number).count();
            vectors.width = header.map_or_else(count_values, |(_, width)| width);
            ensure!(
                vectors.width > 0,
                "line {line_number} is neither `WORDS WIDTH` nor a word and its values; is this a .vec file?"
            );
            if let Some((count, _)) = header {
                declared_count = Some(count);
                return Ok(());
            }
        }
        // Counting spaces checks every row at a fraction of the cost of parsing it.
        if memchr::memchr_iter(b' ', values).count() != vectors.width {
            (word, values) = split_row(line, word.len(), vectors.width).with_context(|| {
                format!(
                    "line {line_number} has {} values, not {}; the file is corrupt or truncated, so download it again",
                    split_fields(values).count(),
                    vectors.width
                )
            })?;
        }
        // fastText cuts long words in mid-character, and no message can contain such a word.
        if let Ok(word) = str::from_utf8(word)
            && vocabulary.is_none_or(|vocabulary| vocabulary.contains(word))
            && !vectors.rows.contains_key(word)
        {
            budget.reserve(vectors.width * size_of::<f32>())?;
            vectors.push(word, values).with_context(|| {
                format!("line {line_number} is corrupt; fix it or download the file again")
            })?;
        }
        word_count += 1;
        Ok(())
    })?;
    if let (Some(declared), usize::MAX) = (declared_count, max_lines) {
        ensure!(
            declared == word_count,
            "line 1 declares {declared} words but there are {word_count}; download the file again, or \
             correct that line if you shortened the file"
        );
    }
    ensure!(word_count > 0, "it has no words; download it again");
    Ok(vectors)
}

/// Splits `line` into a word, which may contain spaces as in GloVe, and its last `width` fields.
/// Returns `None` if there are too few fields, or if the word would absorb a value.
fn split_row(line: &[u8], first_field_length: usize, width: usize) -> Option<(&[u8], &[u8])> {
    let is_field_start = |&index: &usize| line.get(index + 1).is_some_and(|&byte| byte != b' ');
    let mut separators = memchr::memrchr_iter(b' ', line).filter(is_field_start);
    let (word, values) = line.split_at(separators.nth(width - 1)?);
    let is_value =
        |field| parse_number::<f32>(field).is_some_and(|value| value.fract().abs() > 0.0);
    let has_extra_value = split_fields(&word[first_field_length..]).any(is_value);
    let is_numeric = split_fields(values).all(|field| parse_number::<f32>(field).is_some());
    let word_length = word
        .iter()
        .rposition(|&byte| byte != b' ')
        .map_or(0, |index| index + 1);
    (is_numeric && !has_extra_value).then_some((&word[..word_length], values))
}

fn split_fields(values: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    values
        .split(|&byte| byte == b' ')
        .filter(|field| !field.is_empty())
}

fn parse_number<T: std::str::FromStr>(field: &[u8]) -> Option<T> {
    str::from_utf8(field).ok()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{
        assert_fails, build_zip, compress_gzip, create_temp_file, generate_texts,
    };

    const VEC: &str = "4 2\nthe 1 2 \ncafé -0.5 1e-2 \nrare 5 6 \nthe 7 8 \n";

    fn read(name: &str, bytes: &[u8]) -> Result<WordVectors> {
        let (_directory, path) = create_temp_file(name, bytes);
        WordVectors::read(path, &["café", "the", "absent"].into())
    }

    #[test]
    fn every_format_gives_the_requested_rows_in_file_order() {
        let expected = WordVectors {
            width: 2,
            rows: [("the".to_owned(), 0), ("café".to_owned(), 1)].into(),
            values: vec![1.0, 2.0, -0.5, 0.01],
        };
        for (name, bytes) in [
            ("v.vec", VEC.into()),
            ("v.vec.gz", compress_gzip(VEC)),
            (
                "v.vec.zip",
                build_zip(&[("__MACOSX/._v.vec", ""), ("v.vec", VEC)]),
            ),
            (
                "windows.vec",
                format!("\u{feff}{}", VEC.replace('\n', "\r\n")).into(),
            ),
            ("no-header.txt", VEC[4..].into()),
        ] {
            assert_eq!(read(name, &bytes).unwrap(), expected, "{name}");
        }
    }

    #[test]
    #[rustfmt::skip]
    fn errors_name_the_cause() {
        let truncate = |bytes: Vec<u8>| bytes[..bytes.len() - 6].to_vec();
        for (name, bytes, expected) in [
            ("v.vec", Vec::new(), "no words"),
            ("v.vec", "some other text".into(), "line 1 is neither"),
            ("v.vec", VEC.replace("5 6", "5").into(), "line 4 has 1 values, not 2"),
            ("v.vec", VEC.replace("1 2", " 2").into(), "does not have 2 values"),
            ("v.vec", VEC.replace("1e-2", "nan").into(), "line 3 is corrupt"),
            ("v.vec", VEC.replace("1e-2", "1e99").into(), "value 2 is not a finite number"),
            ("v.vec", VEC.replace("4 2", "9 2").into(), "declares 9 words but there are 4"),
            ("v.vec", vec![b'x'; lines::MAX_BYTES], "longer than the limit"),
            ("v.vec.gz", truncate(compress_gzip(VEC)), "truncated"),
            ("v.vec.zip", truncate(build_zip(&[("v.vec", VEC)])), "truncated"),
            ("v.zip", build_zip(&[("v.bin", VEC)]), "0 .vec files"),
            ("v.bin", VEC.into(), "binary model"),
            ("v.ftz", b"\xba\x16\x4f\x2f\x0c\0".into(), "binary model"),
        ] {
            assert_fails(read(name, &bytes), expected);
        }
    }

    #[test]
    fn only_the_first_lines_are_checked() {
        let check = |text: &str| {
            let (_directory, path) = create_temp_file("v.vec", text.as_bytes());
            WordVectors::check_first_lines(&path)
        };
        check(&format!(
            "9999 2\n{}corrupt",
            "the 1 2\n".repeat(CHECKED_LINE_COUNT)
        ))
        .unwrap();
        assert_fails(check("some other text"), "line 1 is neither");
    }

    #[test]
    fn accepted_input_is_rectangular() {
        let pieces = "a|b 1 2\n| | |\n|1|0|9999999999|inf".split('|');
        for text in generate_texts(&Vec::from_iter(pieces)) {
            if let Ok(vectors) = parse(
                &mut text.as_bytes(),
                Some(&["a", "b", "0", "1"].into()),
                create_budget(0),
                usize::MAX,
            ) {
                assert_eq!(vectors.values.len(), vectors.rows.len() * vectors.width);
            }
        }
    }
}
