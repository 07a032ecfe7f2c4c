//! Which files of a model are requested from a mock hub on loopback.

use std::path::Path;

use anyhow::Result;
use erc_data::ResourceStore;
use erc_infer::embeddings::EmbeddingFiles;
use erc_io::fetch::HubSettings;
use erc_io::testing::{Server, assert_fails, build_response};
use serde_json::json;

const COMMIT: &str = "1111111111111111111111111111111111111111";
const BERT_CONFIG: &str =
    include_str!("../../erc-models/tests/fixtures/checkpoints/bert/config.json");

fn start_hub(config: &'static str, tensor_name: &str) -> Server {
    let index = json!({ tensor_name: { "dtype": "F32", "shape": [1, 1], "data_offsets": [0, 4] } })
        .to_string();
    let weights = [
        &(index.len() as u64).to_le_bytes(),
        index.as_bytes(),
        &[0; 4],
    ]
    .concat();
    Server::start(move |path| {
        let body = if path.ends_with(".json") {
            config.as_bytes()
        } else {
            &weights
        };
        build_response(200, &format!("x-repo-commit: {COMMIT}\r\n"), body)
    })
}

fn locate_files(hub: &Server, encoder_kind: &str) -> Result<EmbeddingFiles> {
    locate_with_cache(hub, encoder_kind, tempfile::tempdir()?.path())
}

fn locate_with_cache(hub: &Server, encoder_kind: &str, directory: &Path) -> Result<EmbeddingFiles> {
    let store = ResourceStore::new(directory).with_hub(HubSettings {
        endpoint: hub.url.clone(),
        token: None,
        directory: directory.to_owned(),
        client_cache: None,
        offline: false,
        read_timeout: None,
    });
    let config = json!({ "embeddings": "hf:org/model@v1", "utterance": { "kind": encoder_kind } });
    EmbeddingFiles::locate(&serde_json::from_value(config)?, &store)
}

#[test]
fn the_files_keep_the_commit_of_the_revision() {
    let hub = start_hub(BERT_CONFIG, "bert.embeddings.word_embeddings.weight");
    for kind in ["frozen", "average"] {
        assert_eq!(
            locate_files(&hub, kind).unwrap().get_hub_commit(),
            Some(COMMIT)
        );
    }
}

#[test]
fn an_unsupported_architecture_is_refused_before_the_weights_are_downloaded() {
    for (kind, expected) in [
        ("frozen", "\"gpt2\" is not supported"),
        ("pretrained", "\"gpt2\" is not supported"),
        ("average", "BERT or RoBERTa family"),
    ] {
        let hub = start_hub(r#"{"model_type": "gpt2"}"#, "wte.weight");
        assert_fails(locate_files(&hub, kind), expected);
        let is_download =
            |head: &String| head.contains("model.safetensors") && !head.contains("range: bytes=0-");
        assert!(!hub.requests().iter().any(is_download), "{kind}");
    }
}

/// Serves the sharded fixture of Llama, without the files whose names contain `missing`.
fn start_sharded_hub(missing: &'static str) -> Server {
    Server::start(move |path| {
        let name = path.rsplit('/').next().unwrap();
        let contents = match name {
            "tokenizer.json" => Ok(b"{}".to_vec()),
            _ => std::fs::read(format!(
                "../erc-models/tests/fixtures/checkpoints/llama/{name}"
            )),
        };
        match contents.ok().filter(|_| !name.contains(missing)) {
            Some(body) => build_response(200, &format!("x-repo-commit: {COMMIT}\r\n"), &body),
            None => build_response(404, "", b""),
        }
    })
}

#[test]
fn shards_are_downloaded_once_and_then_need_no_request() -> Result<()> {
    let (hub, cache) = (start_sharded_hub("nothing"), tempfile::tempdir()?);
    let files = locate_with_cache(&hub, "frozen", cache.path())?;
    assert!(
        files
            .open_pretrained()?
            .is_some_and(|model| model.get_dimensions().is_causal)
    );
    let request_count = hub.requests().len();
    assert_eq!(locate_with_cache(&hub, "frozen", cache.path())?, files);
    locate_with_cache(&hub, "average", cache.path())?;
    assert_eq!(hub.requests().len(), request_count);
    Ok(())
}

#[test]
fn a_missing_shard_or_index_is_named() {
    assert_fails(
        locate_files(&start_sharded_hub("00002-of"), "frozen"),
        "with a file model-00002-of",
    );
    assert_fails(
        locate_files(&start_sharded_hub("index"), "frozen"),
        "with a file model.safetensors at",
    );
}
