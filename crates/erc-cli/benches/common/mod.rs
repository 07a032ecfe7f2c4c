//! The models and the synthetic inputs that the benchmarks share.

pub mod synthetic;

use serde_json::{Value, json};

/// Each model's `[model]` table, on the files that [`synthetic`] writes.
pub fn list_models() -> Vec<(&'static str, Value)> {
    let windows = json!({ "kind": "pretrained", "pooling": "mean", "window": 512 });
    let kind = |name: &str| json!({ "kind": name });
    let rows = [
        ("ProtoSeq", kind("cnn"), "bilstm", "prototypes", true),
        ("ProtoSeq-CNN", kind("cnn"), "none", "prototypes", true),
        ("ProtoSeq-AVG", kind("average"), "none", "prototypes", true),
        (
            "ProtoSeq-Tr",
            kind("transformer"),
            "none",
            "prototypes",
            true,
        ),
        ("WarmProto-CRF", kind("bilstm"), "none", "prototypes", true),
        (
            "Frozen-ProtoSeq",
            kind("frozen"),
            "bilstm",
            "prototypes",
            true,
        ),
        ("Support-only", kind("frozen"), "none", "logistic", false),
        ("CNN", kind("cnn"), "none", "linear", false),
        ("cLSTM", kind("bilstm"), "bilstm", "linear", false),
        ("DialogueRNN", kind("cnn"), "dialoguernn", "linear", false),
        ("CESTa", kind("cnn"), "cesta", "linear", true),
        ("KET", kind("ket"), "none", "linear", false),
        ("RoBERTa-GRU", kind("pretrained"), "bigru", "linear", false),
        ("RoBERTa-windows", windows, "bigru", "linear", false),
    ];
    let build_model = |(name, utterance, context, head, crf): (_, Value, _, _, _)| {
        let mut model = json!({
            "embeddings": "words.vec", "utterance": utterance,
            "context": kind(context), "head": kind(head), "crf": crf,
        });
        match utterance["kind"].as_str() {
            Some("frozen" | "pretrained") => model["embeddings"] = json!("encoder"),
            Some("ket") => model["knowledge"] = json!({ "graph": "edges.tsv" }),
            _ => {}
        }
        (name, model)
    };
    rows.map(build_model).into()
}
