//! Real hub models, from text to utterance vectors, against `hub.py` and `hub_backbones.py` in `tests/fixtures`.

use std::collections::BTreeMap;

use anyhow::Result;
use erc_data::{Conversation, ResourceStore, Turn};
use erc_infer::ModelConfig;
use erc_infer::embeddings::{EmbeddingFiles, EmbeddingReader};
use erc_infer::tokens::tokenise_corpora;
use erc_models::{Compute, Labels, Mode, Model, Precision};
use serde_json::json;
use tch::Tensor;

#[derive(serde::Deserialize)]
struct Fixture {
    texts: Vec<String>,
    /// By model and encoder, the start of each text's vector.
    models: BTreeMap<String, BTreeMap<String, Vec<Vec<f32>>>>,
}

#[test]
#[ignore = "downloads three models from the hub, 1.7 GB"]
fn hub_models_match_transformers() -> Result<()> {
    compare_with_fixture(include_str!("fixtures/hub.json"), 1)
}

#[test]
#[ignore = "downloads four models from the hub, 1.6 GB"]
fn real_backbones_match_transformers() -> Result<()> {
    compare_with_fixture(include_str!("fixtures/hub_backbones.json"), 0)
}

/// `truncated_count` of the fixture's texts are too long for a pretrained encoder.
fn compare_with_fixture(json: &str, truncated_count: usize) -> Result<()> {
    let fixture: Fixture = serde_json::from_str(json)?;
    let build_turn = |text| Turn {
        text,
        ..Turn::default()
    };
    let chat = Conversation {
        turns: fixture.texts.into_iter().map(build_turn).collect(),
        ..Conversation::default()
    };
    let (chats, compute) = ([chat], Compute::cpu(Precision::Fp32));
    for (name, by_encoder) in &fixture.models {
        for (kind, expected) in by_encoder {
            let config =
                json!({ "embeddings": format!("hf:{name}"), "utterance": { "kind": kind } });
            let config: ModelConfig = serde_json::from_value(config)?;
            let files = EmbeddingFiles::locate(&config, &ResourceStore::from_env())?;
            let reader = &mut EmbeddingReader::open(&files, &config, compute, None)?;
            let (source, tokens) = tokenise_corpora(&[&chats], reader, Default::default())?;
            assert_eq!(
                tokens[0].truncated_turn_count,
                truncated_count * usize::from(config.is_pretrained())
            );

            let labels = Labels {
                count: 2,
                background: &[],
            };
            let model = Model::new(&config.to_architecture(), &source, labels, compute, 0)?;
            let batch = tokens[0].build_batch(&[0], || None);
            let actual = model.encode(&batch, Mode::Evaluate).utterances;
            let expected = Tensor::from_slice2(expected);
            let difference = actual.narrow(1, 0, expected.size()[1]) - expected;
            let error = difference.abs().max().double_value(&[]);
            println!("{name}, {kind}: maximum error {error:.1e}");
            assert!(error < 1e-4, "{name}, {kind}: maximum error {error}");
        }
    }
    Ok(())
}
