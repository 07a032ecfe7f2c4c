//! The frozen encoder in int8.

use std::collections::BTreeMap;
use std::path::Path;

use erc_models::{Compute, FrozenConfig, FrozenEncoder, Precision};
use serde::Deserialize;
use tch::Tensor;

use crate::episode::{MODEL_DIRECTORY, assert_close, open_pretrained};

#[derive(Deserialize)]
struct Fixture {
    texts: Vec<Vec<u32>>,
    pooled: BTreeMap<String, Vec<Vec<f32>>>,
}

fn load_fixture() -> Fixture {
    serde_json::from_str(include_str!("../fixtures/frozen.json")).unwrap()
}

fn open_encoder(family: &str, precision: Precision) -> FrozenEncoder {
    let config = FrozenConfig {
        layers: Some(vec![1, 2]),
        window: None,
    };
    let model = open_pretrained(&Path::new(MODEL_DIRECTORY).join(family)).unwrap();
    FrozenEncoder::new(&config, model, Compute::cpu(precision)).unwrap()
}

#[test]
fn int8_vectors_are_close_to_those_of_transformers() {
    let Fixture { texts, pooled } = load_fixture();
    let texts = Vec::from_iter(texts.iter().map(Vec::as_slice));
    for (family, expected) in &pooled {
        let [int8, fp32] = [Precision::Int8, Precision::Fp32]
            .map(|precision| open_encoder(family, precision).encode(&texts).unwrap());
        assert_ne!(int8, fp32, "{family} is not quantised");
        let [actual, expected] = [int8, expected.concat()].map(|x| Tensor::from_slice(&x));
        assert_close(&actual, &expected, 2e-2, family);
    }
}

#[test]
fn an_int8_vector_has_the_same_bits_in_any_batch() {
    const COPIES: usize = 100;
    let (texts, encoder) = (
        load_fixture().texts,
        open_encoder("xlm-roberta", Precision::Int8),
    );
    // Every prefix, so that texts start at every row of a tile, over several passes.
    let prefixes = texts
        .iter()
        .flat_map(|text| (1..=text.len()).map(|length| &text[..length]));
    let prefixes = Vec::from_iter(prefixes);
    let expected = prefixes
        .iter()
        .flat_map(|&text| encoder.encode(&[text]).unwrap());
    let expected = Vec::from_iter(expected).repeat(COPIES);
    assert!(encoder.encode(&prefixes.repeat(COPIES)).unwrap() == expected);
}
