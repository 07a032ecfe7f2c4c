//! Reading, merging and validating experiment files.

mod common;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::{fs, thread};

use common::{Fixture, MockTrainer, assert_contains};
use erc_metrics::Metric;
use erc_runs::Variant;
use erc_sweep::{Experiment, Overrides};
use serde_json::{Value, json};

const BASE: &str = r#"seeds = [1, 2]
[data]
train = "corpus.txt"
test = ["chats", "chats:unseen"]
[model]
size = 3
encoder = { kind = "cnn", filters = 5, widths = [2] }
[[variant]]
name = "Wide"
model.encoder.filters = 9
model.size = 4
published.chats = { mcc = 0.25 }
[[variant]]
name = "Plain"
model.encoder = { kind = "average" }
model.size = 5
"#;

fn get_values(experiment: &Experiment, key: &str) -> Value {
    let get_value = |variant: &Variant| variant.description.config["model"][key].clone();
    experiment.variants.iter().map(get_value).collect()
}

fn load_valid(text: &str, set: &[&str]) -> Experiment {
    Fixture::new().load(text, &[], set).unwrap()
}

fn load_error(text: &str, only: &[&str], set: &[&str]) -> String {
    format!("{:#}", Fixture::new().load(text, only, set).unwrap_err())
}

#[track_caller]
fn assert_error_at_line(text: &str, only: &[&str], line: usize, remedy: &str) {
    let error = load_error(text, only, &[]);
    assert_contains(&error, &[&format!("study.toml, line {line}: "), remedy]);
}

#[test]
fn variants_merge_into_the_base_unless_the_kind_changes() {
    let experiment = load_valid(BASE, &[]);
    let wide = json!({ "kind": "cnn", "filters": 9, "widths": [2], "inner": null });
    assert_eq!(
        get_values(&experiment, "encoder"),
        json!([wide, { "kind": "average" }])
    );
    assert_eq!(
        experiment.variants[0].published["chats"].scores[&Metric::Mcc],
        0.25
    );
}

#[test]
fn published_system_is_set_per_variant_or_test_set_and_changes_no_run() {
    let load_variant = |text: &str| load_valid(text, &[]).variants.remove(0);
    let unnamed = load_variant(BASE);
    assert_eq!(unnamed.published["chats"].system, None);
    let keys = "published.system = 'KET'\n\
                published.'chats:unseen' = { system = 'SPCL', mcc = 0.5 }\n\
                published.chats";
    let named = load_variant(&BASE.replace("published.chats", keys));
    let systems = (named.published.values()).map(|scores| scores.system.as_deref());
    assert_eq!(Vec::from_iter(systems), [Some("KET"), Some("SPCL")]);
    assert_eq!(named.settings_hash, unnamed.settings_hash);
    assert_eq!(named.description, unnamed.description);
}

#[test]
fn another_published_system_replaces_the_inherited_scores() {
    let fixture = Fixture::new();
    fixture.write(
        "parent.toml",
        &BASE.replace("mcc =", "system = 'KET', mcc ="),
    );
    for (system_key, expected_system, expected_count) in [
        ("", "KET", 2),
        ("system = 'KET',", "KET", 2),
        ("system = 'SPCL',", "SPCL", 1),
    ] {
        let child = format!(
            "extends = 'parent.toml'\n[[variant]]\nname = 'Wide'\n\
             published.chats = {{ {system_key} accuracy = 0.5 }}"
        );
        let experiment = fixture.load(&child, &[], &[]).unwrap();
        let published = &experiment.variants[0].published["chats"];
        assert_eq!(published.system.as_deref(), Some(expected_system));
        assert_eq!(published.scores.len(), expected_count);
    }
}

#[test]
fn file_without_variants_or_seeds_has_one_of_each() {
    let experiment = load_valid("\u{feff}data.train = 'corpus.txt'\r\n", &[]);
    assert_eq!(experiment.variants.len(), 1);
    assert_eq!(experiment.variants[0].name, "study");
    assert_eq!(experiment.variants[0].seeds, [1]);
}

#[test]
fn set_overrides_variants_seeds_and_test_sets() {
    let set = [
        "model.size=6",
        "model.size=7",
        "seeds=[8]",
        "data.test=['other']",
    ];
    let experiment = load_valid(BASE, &set);
    assert_eq!(get_values(&experiment, "size"), json!([7, 7]));
    assert_eq!(experiment.variants[0].seeds, [8]);
    assert_eq!(experiment.variants[0].description.test_sets, ["other"]);
}

#[test]
fn set_is_validated_only_for_selected_variants() {
    let set = ["model.encoder.filters=2"];
    let experiment = Fixture::new().load(BASE, &["Wide"], &set).unwrap();
    assert_eq!(experiment.variants.len(), 1);
    let error = load_error(BASE, &[], &set);
    let expected = "--set model.encoder.filters=2: unknown key";
    assert!(error.starts_with(expected), "{error}");
    assert!(error.contains("[variant Plain]"), "{error}");
}

#[test]
fn extends_merges_variants_by_name_and_keeps_paths_with_their_file() {
    let fixture = Fixture::new();
    fixture.write("base/parent.toml", &format!("scratch = true\n{BASE}"));
    fixture.write("base/corpus.txt", "the parent's");
    let child = r#"extends = "base/parent.toml"
        model.size = 50
        [[variant]]
        name = "New"
        data.train = "corpus.txt"
        [[variant]]
        name = "Wide"
        model.encoder.filters = 11
        published.chats.accuracy = 0.5"#;
    let experiment = fixture.load(child, &[], &[]).unwrap();
    assert_eq!(get_values(&experiment, "size"), json!([4, 5, 50]));
    assert_eq!(get_values(&experiment, "encoder")[0]["filters"], 11);
    assert_eq!(experiment.variants[0].published["chats"].scores.len(), 2);
    assert!(!experiment.is_scratch);
    assert_eq!(experiment.variants[0].seeds, [1, 2]);
    let inputs = experiment.hash_inputs(&MockTrainer(1)).unwrap();
    let corpora: Vec<_> = inputs
        .iter()
        .map(|(_, hashes)| &hashes.shared["data.train"])
        .collect();
    assert_eq!(corpora, ["the parent's", "the parent's", "first"]);
}

#[test]
fn errors_in_an_extended_file_name_that_file() {
    let fixture = Fixture::new();
    let load = |parent: &str| {
        fixture.write("parent.toml", parent);
        let result = fixture.load("extends = 'parent.toml'", &[], &[]);
        format!("{:#}", result.unwrap_err())
    };
    assert!(load("extends = './study.toml'").contains("extends itself"));
    assert!(load("extends = 'absent.toml'").contains("parent.toml, line 1: cannot read"));
    let error = load(&BASE.replace("size = 3", "sise = 3"));
    assert_contains(&error, &["parent.toml, line 6: unknown key"]);
}

#[test]
fn errors_report_a_line_and_a_remedy_even_in_unselected_variants() {
    for (original, replacement, line, remedy) in [
        ("seeds", "seed", 1, "did you mean `seeds`?"),
        ("[1, 2]", "[1,\n1]", 2, "has 1 twice"),
        ("[1, 2]", "[]", 1, "such as [1, 2, 3]"),
        ("[1, 2]", "[-1]", 1, "not negative"),
        ("[model]", "[modle]", 5, "did you mean `model`?"),
        ("[model]", "[model", 5, "not valid TOML"),
        ("train =", "trian =", 3, "did you mean `train`?"),
        ("train = \"corpus.txt\"", "", 2, "`data.train` is missing"),
        (
            "size = 3",
            "size = 300",
            6,
            "`model.size`: must be under 100",
        ),
        ("size = 3", "size = 'big'", 6, "expected a whole number"),
        ("size = 3", "fault = 'eror'", 6, "did you mean `error`?"),
        ("size = 3", "fault = 3", 6, "cannot be `3`"),
        ("size = 3", "fault = 'a`b'", 6, "cannot be `a`b`"),
        ("size = 3", "'si`ze' = 3", 6, "did you mean `size`?"),
        ("size = 3", "size = -3", 6, "a whole number, not negative"),
        (
            "filters = 5",
            "filters = 0.5",
            7,
            "`model.encoder.filters`: invalid type",
        ),
        (
            "widths",
            "widhts",
            7,
            "`model.encoder.widhts`; did you mean `widths`?",
        ),
        ("kind = \"cnn\"", "knd = \"cnn\"", 7, "did you mean `kind`?"),
        ("\"average\"", "\"averge\"", 15, "did you mean `average`?"),
        (
            "encoder.filters",
            "encoder.filtres",
            10,
            "did you mean `filters`?",
        ),
        (
            "encoder.filters = 9",
            "encoder.widths = 5",
            10,
            "`model.encoder.widths`: invalid type",
        ),
        (
            "filters = 9",
            "inner = { kind = 'cnn', filter = 1 }",
            10,
            "`model.encoder.inner.filter`",
        ),
        (
            "filters = 9",
            "inner = { kind = 'cn' }",
            10,
            "did you mean `cnn`?",
        ),
        (
            "model.size = 4",
            "scratch = true",
            11,
            "at the top of the file",
        ),
        ("published.", "publshed.", 12, "did you mean `published`?"),
        (
            "published.chats",
            "published.chat",
            12,
            "did you mean `chats`?",
        ),
        ("mcc", "mc", 12, "did you mean `mcc`?"),
        ("0.25", "25", 12, "must be a fraction"),
        ("mcc =", "system = 3, mcc =", 12, "must be a name"),
        ("mcc =", "system = ' ', mcc =", 12, "must be a name"),
        ("mcc =", "sytem = 'KET', mcc =", 12, "only `system`"),
        ("mcc = 0.25", "system = 'KET'", 12, "METRIC = 0.5"),
        (
            "chats = { mcc = 0.25 }",
            "system = 'KET'",
            12,
            "METRIC = 0.5",
        ),
        (
            "name = \"Wide\"",
            "nmae = \"Wide\"",
            9,
            "did you mean `name`?",
        ),
        ("\"Wide\"", "\"Plain\"", 14, "a second variant"),
    ] {
        assert_error_at_line(
            &BASE.replacen(original, replacement, 1),
            &["Plain"],
            line,
            remedy,
        );
    }
}

#[test]
fn base_may_leave_required_keys_to_the_variants_and_is_still_checked() {
    let text =
        "data.test = []\nmodel.size = 1\n[[variant]]\nname = 'a'\ndata.train = 'x'\nmodel.size = 2";
    assert!(Fixture::new().load(text, &[], &[]).is_ok());
    assert!(load_error(&text.replace("= 1", "= true"), &[], &[]).contains("line 2: `model.size`"));
}

#[test]
fn misspelt_arguments_get_the_nearest_name() {
    assert!(load_error(BASE, &["wide"], &[]).contains("did you mean `Wide`?"));
    let error = load_error(BASE, &[], &["model.sze=1"]);
    let expected = "--set model.sze=1: unknown key `model.sze`; did you mean `size`?";
    assert!(error.starts_with(expected), "{error}");
}

#[test]
fn base_value_may_rely_on_what_every_variant_adds() {
    let base = "data.train = 'x'\nmodel.size = 300\n[[variant]]\nname = 'a'\n";
    assert!(load_error(base, &[], &[]).contains("line 2: `model.size`"));
    assert!(
        Fixture::new()
            .load(&format!("{base}model.fault = 'hang'"), &[], &[])
            .is_ok()
    );
}

#[test]
fn variant_seeds_override_the_file_but_not_set() {
    let text = format!("{BASE}seeds = [7]\n");
    let seeds = |set: &[&str]| {
        let experiment = load_valid(&text, set);
        experiment
            .variants
            .into_iter()
            .map(|variant| variant.seeds)
            .collect::<Vec<_>>()
    };
    assert_eq!(seeds(&[]), [vec![1, 2], vec![7]]);
    assert_eq!(seeds(&["seeds=[3]"]), [[3], [3]]);
}

const GRID: &str = r#"data.train = "corpus.txt"
[[variant]]
name = "A"
[[variant]]
name = "B"
[grid]
model.size = [1, 2]
model.head.width = [5, 6]
"model.head.kind" = ["linear", "nearest"]
zip = ["model.size", "model.head.width"]
exclude = [{ variant = "B", model.size = [1] }, { model.size = 2, model.head.kind = "linear" }]
[tables]
baseline = "A"
best_by = "mcc"
pivot = { rows = "model.size", columns = "model.encoder" }
[tolerances]
accuracy = 0.02
[slurm]
gpus = 1
flags = ["--constraint=a100"]
"#;

/// Returns each cell's name, followed by its values in the grid.
fn format_cells(experiment: &Experiment) -> Vec<String> {
    let format_cell = |variant: &Variant| {
        let values = variant.grid.iter().map(|(_, value)| format!(" {value}"));
        variant.name.clone() + &values.collect::<String>()
    };
    experiment.variants.iter().map(format_cell).collect()
}

#[test]
fn grid_crosses_zips_and_excludes() {
    let experiment = Fixture::new().load(GRID, &["B"], &[]).unwrap();
    assert_eq!(
        format_cells(&experiment),
        [
            "A 1 5 linear",
            "A 1 5 nearest",
            "A 2 6 nearest",
            "B 2 6 nearest"
        ]
    );
    assert_eq!(get_values(&experiment, "size"), json!([1, 1, 2, 2]));
    assert_eq!(
        get_values(&experiment, "head")[2],
        json!({ "kind": "nearest", "width": 6 })
    );
    assert_eq!(experiment.selected_variants().count(), 1);
    assert_eq!(
        experiment.variants[3].format_label(),
        "B (model.size=2, model.head.width=6, model.head.kind=nearest)"
    );
}

#[test]
fn set_pins_a_key_of_the_grid() {
    let experiment = load_valid(GRID, &["model.head.kind=nearest", "model.head.width=9"]);
    assert_eq!(
        format_cells(&experiment),
        ["A 1 9 nearest", "A 2 9 nearest", "B 2 9 nearest"]
    );
    assert!(experiment.is_overridden);
    let experiment = load_valid(GRID, &["slurm.time=5"]);
    assert!(!experiment.is_overridden);
}

#[test]
fn override_inside_a_grid_of_tables_keeps_its_cells() {
    let text = "data.train = 'x'\ngrid.model.encoder = [{ kind = 'cnn', filters = 1 }, { kind = 'cnn', filters = 2 }]";
    let encoders = |set| get_values(&load_valid(text, &[set]), "encoder");
    let cnn = |filters, widths: &[u8]| json!({ "kind": "cnn", "filters": filters, "widths": widths, "inner": null });
    assert_eq!(
        encoders("model.encoder.widths=[3]"),
        json!([cnn(1, &[3]), cnn(2, &[3])])
    );
    assert_eq!(encoders("model.encoder.filters=7"), json!([cnn(7, &[])]));
    assert_eq!(
        encoders("model.encoder.kind=average"),
        json!([{ "kind": "average" }])
    );
}

#[test]
fn override_may_change_the_tables_or_be_valid_for_only_some_variants() {
    let experiment = load_valid(GRID, &["tables.metric=accuracy"]);
    assert!(experiment.is_overridden && experiment.tables.baseline.is_some());
    assert_eq!(experiment.tables.metric, Some(Metric::Accuracy));

    let text =
        "data.train = 'x'\n[[variant]]\nname = 'A'\nmodel.fault = 'hang'\n[[variant]]\nname = 'B'";
    assert!(load_error(text, &[], &["model.size=100"]).contains("[variant B]; --only"));
    assert!(!load_error(text, &[], &["model.sise=1"]).contains("--only"));
}

#[test]
fn grid_tables_and_tolerances_are_inherited_key_by_key() {
    let fixture = Fixture::new();
    fixture.write("parent.toml", GRID);
    let child = "extends = 'parent.toml'\ntables.baseline = 'B'\ntolerances.mcc = 0\n\
                 [grid]\nmodel.head.kind = ['linear']\nexclude = []";
    let experiment = fixture.load(child, &["A"], &[]).unwrap();
    assert_eq!(
        format_cells(&experiment)[..3],
        ["A 1 5 linear", "A 2 6 linear", "B 1 5 linear"]
    );
    assert_eq!(experiment.tables.baseline.as_deref(), Some("B"));
    assert_eq!(experiment.tables.best_by, Some(Metric::Mcc));
    assert_eq!(
        experiment.tolerances,
        [(Metric::Accuracy, 0.02), (Metric::Mcc, 0.0)].into()
    );
}

#[test]
fn errors_in_the_grid_and_other_sections_report_a_line_and_a_remedy() {
    let long_list = format!("{:?}", Vec::from_iter(0..5001));
    for (original, replacement, line, remedy) in [
        ("[1, 2]", "1", 7, "a list of the values to try"),
        ("[1, 2]", "[]", 7, "a list of the values to try"),
        ("[5, 6]", "[5]", 8, "equally long"),
        ("[5, 6]", "[5,\n'x']", 9, "expected a whole number"),
        ("\"nearest\"", "\"neerest\"", 9, "did you mean `nearest`?"),
        (
            "zip =",
            "model.sise = [1]\nzip =",
            10,
            "did you mean `size`?",
        ),
        (
            "zip =",
            &format!("x = {long_list}\nzip ="),
            10,
            "more than 10000 cells",
        ),
        (
            "[\"model.size\"",
            "[\"model.sise\"",
            10,
            "did you mean `model.size`?",
        ),
        ("\"model.head.width\"", "\"model.size\"", 10, "twice"),
        (
            "variant = \"B\"",
            "variant = \"b\"",
            11,
            "did you mean `B`?",
        ),
        (
            "variant = \"B\"",
            "varient = \"B\"",
            11,
            "did you mean `variant`?",
        ),
        ("size = 2", "size = 3", 11, "is never `3`"),
        ("size = [1]", "size = [1, 2]", 11, "leaves no cell of `B`"),
        (
            "name = \"A\"",
            "name = \"A\"\ngrid.x = [1]",
            4,
            "at the top of the file",
        ),
        ("[tables]", "[tabels]", 12, "did you mean `tables`?"),
        ("baseline", "basline", 13, "did you mean `baseline`?"),
        (
            "baseline = \"A\"",
            "baseline = \"a\"",
            13,
            "did you mean `A`?",
        ),
        ("mcc", "mc", 14, "did you mean `mcc`?"),
        (
            "model.encoder",
            "model.encodr",
            15,
            "did you mean `model.encoder`?",
        ),
        ("model.encoder", "model.size", 15, "change one"),
        ("accuracy", "acuracy", 17, "did you mean `accuracy`?"),
        ("0.02", "2", 17, "a fraction"),
        ("gpus", "gpu", 19, "did you mean `gpus`?"),
        ("gpus = 1", "gpus = 2", 19, "one GPU"),
        ("gpus = 1", "gpus = 'a100:4'", 19, "one GPU"),
        ("gpus = 1", "gpus = true", 19, "a whole number, or text"),
        ("--constraint=", "-C ", 20, "long form"),
        ("--constraint", "--wrap", 20, "remove it"),
    ] {
        assert_error_at_line(&GRID.replacen(original, replacement, 1), &[], line, remedy);
    }
}

#[test]
fn table_without_a_kind_has_the_default_one() {
    let base = "data.train = 'x'";
    let experiment = load_valid(base, &["model.head.width=3"]);
    assert_eq!(
        get_values(&experiment, "head"),
        json!([{ "kind": "linear", "width": 3 }])
    );
    assert!(load_error(base, &[], &["model.head.widht=3"]).contains("did you mean `width`?"));
    assert!(load_error(base, &[], &["model.encoder.filters=3"]).contains("kind` is missing"));
}

#[test]
fn truncated_or_mutated_file_loads_or_reports_a_line() {
    const TOKENS: &str = "[ ] [] [[]] {} \" . = , \n # \0 é -1 0 1e999 99999999999999999999 \
                          true 1979-05-27 '' kind variant zip {kind=1} [{}]";
    let tokens: Vec<_> = TOKENS.split(' ').collect();
    let fixture = Fixture::new();
    let path = fixture.path("study.toml");
    let check = |text: &str| {
        fs::write(&path, text).unwrap();
        if let Err(error) = Experiment::load(&path, &Overrides::default(), &MockTrainer(1)) {
            assert!(error.to_string().contains("study.toml, line "), "{error}");
        }
    };
    for text in [BASE, GRID] {
        for offset in 0..text.len() {
            let (before, after) = text.split_at(offset);
            check(before);
            check(&[before, &after[1..]].concat());

            let mut hasher = DefaultHasher::new();
            offset.hash(&mut hasher);
            let token = tokens[hasher.finish() as usize % tokens.len()];
            // It replaces the rest of a word, or of a whole value after `=`.
            let is_end = |c| c == '\n' || (c == ' ' && !before.ends_with("= "));
            check(&[before, token, &after[after.find(is_end).unwrap()..]].concat());
        }
    }
}

#[test]
fn excessive_nesting_is_rejected() {
    let dotted = |depth| vec!["a"; depth].join(".");
    let nested = |open: &str, close: &str, depth| {
        format!("x = {}1{}", open.repeat(depth), close.repeat(depth))
    };
    let texts = [
        nested("[", "]", 70),
        nested("[", "]", 10_000),
        nested(&format!("{{ {} = ", dotted(78)), "}", 78),
        format!("{} = 1", dotted(10_000)),
        format!("grid.'{}' = [1]", dotted(100)),
        format!("grid.'{}' = [1]", dotted(100_000)),
    ];
    let check = move || {
        for text in texts {
            assert_error_at_line(&text, &[], 1, "");
            assert!(load_error(BASE, &[], &[&text]).starts_with("--set "));
        }
    };
    // The stack size of a main thread, where the program reads experiment files.
    let reader = thread::Builder::new().stack_size(8 << 20).spawn(check);
    reader.unwrap().join().unwrap();
}

#[test]
fn oversized_experiment_is_rejected_before_expansion() {
    let list = |length| format!("{:?}", Vec::from_iter(0..length));
    let lines = |count, line: fn(usize) -> String| (0..count).map(line).collect::<String>();
    let grid = format!("grid.model.size = {}", list(10_000));
    for (text, expected) in [
        (format!("seeds = {}\n{grid}", list(11)), "110000 runs"),
        (
            format!("data.train = '{}'\n{grid}", "x".repeat(50_000)),
            "fit in memory",
        ),
        (lines(101, |key| format!("grid.k{key} = [1]\n")), "100 keys"),
        ("[[variant]]\n".repeat(10_001), "10000 variants"),
        (" ".repeat(2 << 20), "split it"),
    ] {
        let error = load_error(&text, &[], &[]);
        assert_contains(&error, &["study.toml", expected]);
    }
}

#[test]
fn extends_rejects_long_chains_and_invalid_utf8() {
    let fixture = Fixture::new();
    for number in 0..20 {
        let text = format!("extends = '{}.toml'", number + 1);
        fs::write(fixture.path(format!("{number}.toml")), text).unwrap();
    }
    fs::write(fixture.path("20.toml"), b"\xff\xfe").unwrap();
    for (parent, expected) in [(0, "more than 16 files"), (20, "save it as UTF-8")] {
        let loaded = fixture.load(&format!("extends = '{parent}.toml'"), &[], &[]);
        let error = format!("{:#}", loaded.unwrap_err());
        assert_contains(&error, &["study.toml", expected]);
    }
}
