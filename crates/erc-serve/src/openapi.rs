//! The OpenAPI description of a running server.

use serde_json::{Value, json};

use crate::limits::Limits;

/// `openapi.json`, completed with the version, the model's labels and the limit on messages.
pub(crate) fn build_description(labels: &[String], limits: &Limits) -> Value {
    let mut description: Value =
        serde_json::from_str(include_str!("openapi.json")).expect("openapi.json is valid");
    description["info"]["version"] = json!(env!("CARGO_PKG_VERSION"));
    let schemas = &mut description["components"]["schemas"];
    schemas["Label"]["enum"] = json!(labels);
    schemas["Probabilities"]["required"] = json!(labels);
    schemas["LabelRequest"]["properties"]["messages"]["maxItems"] = json!(limits.max_message_count);
    description
}
