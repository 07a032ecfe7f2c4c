//! A sharded Llama model, whose tokenizer adds no special token, through `train` and `predict`.

use std::fs;
use std::path::Path;

use erc_data::{Conversation, ResourceStore, Turn};
use erc_infer::ModelConfig;
use erc_infer::embeddings::{EmbeddingFiles, EmbeddingReader};
use erc_infer::tokens::tokenise_corpora;
use erc_models::{Compute, Precision};
use serde_json::json;

use crate::common::{Fixture, list_files};
use crate::toy_data::{compute_accuracy, create_toy_fixture};

const EXPERIMENT: &str = r#"
data.train = "chats.csv"
model = { embeddings = "encoder", context = { kind = "none" }, head = { kind = "linear" }, crf = false }

[[variant]]
name = "FineTuned"
model.utterance = { kind = "pretrained" }
train = { max_epochs = 4, learning_rate = 0.02, pretrained_learning_rate = 0.02 }

[[variant]]
name = "LoRA"
model.utterance = { kind = "pretrained", lora = { rank = 2 } }
train = { max_epochs = 4, learning_rate = 0.02 }

[[variant]]
name = "Table"
model.utterance = { kind = "average" }
train = { max_epochs = 4, learning_rate = 0.05 }
"#;
const INDEX: &str = "encoder/model.safetensors.index.json";

fn create_llama_fixture() -> Fixture {
    let fixture = create_toy_fixture();
    fixture.write("study.toml", EXPERIMENT);
    let encoder = fixture.get_path("encoder");
    fs::remove_file(encoder.join("model.safetensors")).unwrap();
    let checkpoint = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../erc-models/tests/fixtures/checkpoints/llama");
    for path in list_files(&checkpoint) {
        fs::copy(&path, encoder.join(path.file_name().unwrap())).unwrap();
    }
    fixture
}

#[test]
fn a_model_directory_of_a_sharded_encoder_works_without_the_original() {
    for variant in ["FineTuned", "LoRA", "Table"] {
        let fixture = create_llama_fixture();
        fixture.run_ok(&format!("train study.toml --only {variant} --out model"));
        fs::remove_dir_all(fixture.get_path("encoder")).unwrap();
        let output = fixture.run_ok("predict --model model chats.csv:test");
        let accuracy = compute_accuracy(&output.stdout);
        assert!(accuracy > 0.7, "{variant}: {accuracy}");
    }
}

#[test]
fn every_turn_gets_the_start_token_and_a_long_one_keeps_its_beginning() -> anyhow::Result<()> {
    let fixture = create_llama_fixture();
    let config =
        json!({ "embeddings": fixture.get_path("encoder"), "utterance": { "kind": "pretrained" } });
    let config: ModelConfig = serde_json::from_value(config)?;
    let files = EmbeddingFiles::locate(&config, &ResourceStore::new(fixture.get_path("data")))?;
    let reader = &mut EmbeddingReader::open(&files, &config, Compute::cpu(Precision::Fp32), None)?;
    let texts = [
        String::new(),
        "ravi merci".into(),
        "train ".repeat(143) + "merci",
    ];
    let chat = Conversation {
        turns: texts
            .map(|text| Turn {
                text,
                ..Turn::default()
            })
            .into(),
        ..Conversation::default()
    };
    let (_, corpora) = tokenise_corpora(&[&[chat]], reader, Default::default())?;
    let truncated = [vec![0], vec![4; 143]].concat();
    assert_eq!(corpora[0].get_turns(0), [vec![0], vec![0, 2, 7], truncated]);
    assert_eq!(corpora[0].truncated_turn_count, 1);
    Ok(())
}

#[test]
fn a_faulty_index_is_refused() {
    let fixture = create_llama_fixture();
    let index = fixture.read(INDEX);
    for (contents, expected) in [
        (index.replace("model-00002", "other-00002"), "other-00002"),
        (
            index.replace("model-00002", "../model-00002"),
            "beside the index",
        ),
        (r#"{"weight_map": {}}"#.to_owned(), "`weight_map` is empty"),
        (
            index[..index.len() / 2].to_owned(),
            "model.safetensors.index.json",
        ),
    ] {
        fixture.write(INDEX, contents);
        fixture.assert_error("train study.toml --only LoRA --out model", expected);
    }
}

#[test]
fn int8_is_used_only_on_request_and_is_kept_by_a_saved_model() {
    let fixture = create_llama_fixture();
    let predict = |options: &str| {
        fixture
            .run_ok(&format!("predict chats.csv:test {options}"))
            .stdout
    };
    let support = "--support chats.csv:train --encoder encoder";
    let in_int8 = predict(&format!("{support} --precision int8 --save model"));
    assert_ne!(predict(support), in_int8);
    if Precision::select_for_frozen_on_cpu() == Precision::Int8 {
        assert_eq!(predict("--model model"), in_int8);
    }
}
