//! Where int8 applies, and what records it.

use erc_models::Precision;
use serde_json::Value;

use crate::common::Fixture;
use crate::toy_data::create_toy_fixture;

const EXPERIMENT: &str = r#"
data.train = "chats.csv"
seeds = [1]
model = { embeddings = "encoder", utterance.kind = "frozen", context.kind = "none", head.kind = "logistic", crf = false }
"#;

fn create_fixture() -> Fixture {
    let fixture = create_toy_fixture();
    fixture.write("study.toml", EXPERIMENT);
    fixture
}

#[test]
fn a_frozen_encoder_has_one_default_precision_in_predict_and_in_a_sweep() {
    let (fixture, default) = (
        create_fixture(),
        Precision::select_for_frozen_on_cpu().name(),
    );
    #[cfg(target_arch = "x86_64")]
    assert_eq!(default == "int8", is_x86_feature_detected!("avx2"));
    let run_predict = |options: &str| {
        let command =
            "predict chats.csv:test --support chats.csv:dev --encoder encoder --devices cpu";
        fixture.run_ok(&format!("{command} {options}")).stdout
    };
    assert_eq!(
        run_predict(""),
        run_predict(&format!("--precision {default}"))
    );
    assert_ne!(
        run_predict("--precision int8"),
        run_predict("--precision fp32")
    );
    fixture.run_ok("sweep study.toml --devices cpu");
    assert_eq!(
        fixture.read_column("results/study/runs.csv", "precision"),
        [default]
    );
}

#[test]
fn a_model_records_its_precision_and_reuses_it() {
    for (requested, recorded, reused) in [
        ("auto", "fp32", "fp32"),
        ("int8", "int8", Precision::select_for_frozen_on_cpu().name()),
    ] {
        let fixture = create_fixture();
        fixture.run_ok(&format!(
            "train study.toml --out model --set train.precision={requested}"
        ));
        for file in ["model/model.json", "model/scores.json"] {
            assert_eq!(
                fixture.read_json::<Value>(file)["precision"],
                recorded,
                "{file}"
            );
        }
        let command = "predict chats.csv:test --model model --devices cpu";
        let expected = fixture
            .run_ok(&format!("{command} --precision {reused}"))
            .stdout;
        assert_eq!(fixture.run_ok(command).stdout, expected);
    }
}

#[test]
fn int8_without_a_frozen_encoder_is_an_error() {
    let fixture = create_fixture();
    let train = "train study.toml --out model --set model.utterance.kind=average";
    fixture.assert_error(&format!("{train} --set train.precision=int8"), "int8 needs");
    fixture.run_ok(train);
    fixture.assert_error(
        "predict chats.csv --model model --precision int8",
        "only to a frozen encoder",
    );
}
