//! `predict --support`, and the same method in a sweep.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::common::{Fixture, Output, assert_contains, parse_column, parse_rows};
use crate::toy_data::{compute_accuracy, create_toy_fixture};

const PREDICT: &str = "predict --encoder encoder --support";

fn run_predict(fixture: &Fixture, arguments: &str) -> Output {
    fixture.run_ok(&format!("{PREDICT} {arguments}"))
}

#[test]
fn labels_are_learnt_spelt_as_given_and_cross_validated() {
    let Output { stdout, stderr } =
        run_predict(&create_toy_fixture(), "chats.csv:train chats.csv:test");
    let header = "conversation,speaker,text,label,predicted,p_Colère,p_Joie,p_Neutre\n";
    assert!(stdout.starts_with(header), "{stdout}");
    assert!(compute_accuracy(&stdout) > 0.8, "{stdout}");
    for row in parse_rows(&stdout) {
        let get_probability = |label: &str| row[&format!("p_{label}")].parse::<f64>().unwrap();
        let probabilities = ["Colère", "Joie", "Neutre"].map(get_probability);
        assert!((probabilities.iter().sum::<f64>() - 1.0).abs() < 1e-3);
        let highest = probabilities.into_iter().fold(0.0, f64::max);
        assert_eq!(get_probability(&row["predicted"]), highest);
    }
    for expected in [
        "support's 56 conversations",
        "95% interval",
        "built-in knowledge of anger",
        "background",
    ] {
        assert_contains(&stderr, expected);
    }
}

#[test]
fn every_row_is_kept_and_is_independent_of_labels_and_other_chats() {
    let fixture = create_toy_fixture();
    let create_input = |label: &str| {
        format!(
            "Note;Message;Émotion;chat_id;rang\nx;- Je ne sais pas.;{label};a;2\ny;ravi ravi;{label};b;1\nz;=);{label};a;1\n;;;a;3\n"
        )
    };
    let label_text = |text: &str| {
        fixture.write("new.csv", text);
        let arguments = "chats.csv new.csv --column order=rang --support-column text=text";
        run_predict(&fixture, arguments).stdout
    };
    let first = label_text(&create_input("Joie"));
    assert_eq!(parse_column(&first, "Note"), ["x", "y", "z", ""]);
    assert_eq!(
        parse_column(&first, "Message"),
        ["'- Je ne sais pas.", "ravi ravi", "'=)", ""]
    );
    assert_eq!(
        parse_column(&first, "p_Joie"),
        parse_column(&label_text(&create_input("Colère")), "p_Joie")
    );
    let single_chat = label_text("Message;rang\nravi ravi;1\n");
    assert_eq!(
        parse_column(&single_chat, "p_Joie")[0],
        parse_column(&first, "p_Joie")[1]
    );
}

#[test]
fn every_format_is_written_and_reads_back_alike() {
    let fixture = create_toy_fixture();
    let scores = ["out.csv", "out.tsv", "out.xlsx", "out.jsonl", "out.parquet"].map(|output| {
        let arguments = format!("chats.csv:train chats.csv:dev -o {output}");
        assert_eq!(run_predict(&fixture, &arguments).stdout, "");
        fixture.run_ok(&format!("score {output} --json")).stdout
    });
    assert!(scores.iter().all(|score| *score == scores[0]));
}

#[test]
fn a_support_may_be_tiny_and_partly_labelled() {
    let fixture = create_toy_fixture();
    fixture.write(
        "one.csv",
        "conversation,text,label\n1,furieux,A\n1,train,\n1,ravi,B\n",
    );
    assert_contains(
        &run_predict(&fixture, "one.csv chats.csv --no-background").stderr,
        "cannot be cross-validated",
    );
    fixture.write("two.csv", "text,label\nfurieux,A\nravi,B\n");
    fixture.write("new.csv", "text\nravi\nfurieux\n");
    // The default is one of these, depending on the CPU.
    for precision in ["fp32", "bf16", "int8"] {
        let Output { stdout, stderr } = run_predict(
            &fixture,
            &format!("two.csv new.csv --no-background --precision {precision}"),
        );
        assert_eq!(
            parse_column(&stdout, "predicted"),
            ["B", "A"],
            "{precision}"
        );
        assert_contains(&stderr, "too few to judge");
        // The tokenizer maps both labels to its unknown token, so they name no emotion.
        assert!(!stderr.contains("built-in examples"), "{stderr}");
    }
}

#[test]
fn input_errors_are_reported_before_the_encoder_is_loaded() {
    let fixture = create_toy_fixture();
    fixture.write("single.csv", "text,label\nravi,Joie\n");
    fixture.write("bare.csv", "text\nravi\n");
    fixture.write("clash.csv", "text,P_joie\nravi,1\n");
    let before = fs::read(fixture.get_path("chats.csv")).unwrap();
    for (arguments, expected) in [
        ("single.csv bare.csv", "two labels or more"),
        ("bare.csv bare.csv", "no labelled message"),
        ("chats.csv clash.csv", "`p_Joie`"),
        ("chats.csv bare.csv -o ./chats.csv", "chats.csv"),
        ("chats.csv bare.csv -o out.pdf", "xlsx"),
        (
            "chats.csv bare.csv --background calme",
            "--background names `calme`",
        ),
        ("chats.csv bare.csv", "is not cached"),
    ] {
        let Output { stdout, stderr } = fixture.run_err(&format!("predict --support {arguments}"));
        assert_contains(stderr.lines().last().unwrap(), expected);
        assert_eq!(stdout, "");
    }
    assert_eq!(fs::read(fixture.get_path("chats.csv")).unwrap(), before);
}

#[test]
fn a_sweep_scores_what_predict_does_and_caches_vectors_privately() {
    let fixture = create_toy_fixture();
    fixture.write(
        "only.toml",
        r#"data.train = "chats.csv"
        [model]
        embeddings = "encoder"
        utterance.kind = "frozen"
        context.kind = "none"
        head.kind = "logistic"
        crf = false
        [[variant]]
        name = "All"
        [[variant]]
        name = "One"
        data.shots = 1
        seeds = [1, 2]"#,
    );
    let run_sweep = |options: &str| {
        fixture.run_ok(&format!("sweep only.toml {options}"));
        fixture.read_column("results/only/runs.csv", "accuracy")
    };
    let first = run_sweep("");
    let predicted = run_predict(&fixture, "chats.csv:train chats.csv:test").stdout;
    assert!((first[0].parse::<f64>().unwrap() - compute_accuracy(&predicted)).abs() < 1e-9);

    let mut caches = fs::read_dir(fixture.get_path(".cache/erc/vectors")).unwrap();
    let cache = caches.next().unwrap().unwrap().path();
    let mode = fs::metadata(&cache).unwrap().permissions().mode();
    assert_eq!(mode & 0o077, 0);
    assert_eq!(run_sweep("--force"), first);
    for file in fs::read_dir(&cache).unwrap() {
        fs::write(file.unwrap().path(), "cut").unwrap();
    }
    assert_eq!(run_sweep("--force --jobs 2"), first);
}

#[test]
fn a_french_export_is_scored_and_similar_labels_are_rejected() {
    let fixture = create_toy_fixture();
    fixture.write(
        "fr.csv",
        "Texte;Émotion;Relu\nfurieux;Colère;a\nlivide;colere;a\nravi;Joie;a\n",
    );
    let arguments = "fr.csv fr.csv -o out.csv --no-background";
    fixture.assert_error(&format!("{PREDICT} {arguments}"), "--map colère=colere");
    run_predict(&fixture, &format!("{arguments} --map colere=Colère"));
    fixture.assert_stdout("inspect fr.csv", "may be one label misspelt");
    fixture.assert_stdout("score out.csv", "Rows scored: 3");
    fixture.assert_stdout("score out.csv --label relu --json", r#""accuracy": 0.0"#);
}

#[test]
fn input_conversations_that_are_in_the_support_set_are_counted() {
    let stderr = run_predict(&create_toy_fixture(), "chats.csv chats.csv").stderr;
    assert_contains(&stderr, "the support has 80 of these conversations too");
}

#[test]
fn a_support_set_with_default_column_names_needs_no_mapping() {
    let fixture = create_toy_fixture();
    fixture.write(
        "export.csv",
        "Dossier;Rang;Dit\n1;2;ravi ravi\n1;1;furieux furieux\n",
    );
    let format_arguments =
        |support| format!("{PREDICT} {support} export.csv --column text=Dit --column order=Rang");
    let output = fixture.run_ok(&format_arguments("chats.csv")).stdout;
    assert_eq!(parse_column(&output, "predicted"), ["Joie", "Colère"]);

    // A typo in one column name is an error, and does not select the default columns.
    fixture.write(
        "same.csv",
        "text,Dit,Rnag,label\na,ravi,1,A\nb,furieux,2,B\n",
    );
    fixture.assert_error(&format_arguments("same.csv"), "no column named `Rang`");
    fixture.run_err(&format_arguments("chats.csv --column label=Avis"));
}
