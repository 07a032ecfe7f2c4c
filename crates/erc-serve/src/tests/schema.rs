//! Keeps the OpenAPI description true. The client passes every reply to [`assert_documented`].

use serde_json::{Value, json};

use super::harness::{LABELS, Reply, TestServer};
use crate::Limits;
use crate::openapi::build_description;
use crate::routes::list_routes;

fn get_description() -> Value {
    build_description(&LABELS.map(String::from), &Limits::DEFAULT)
}

fn resolve_reference<'a>(value: &'a Value, description: &'a Value) -> &'a Value {
    let reference = value["$ref"].as_str();
    reference.map_or(value, |path| description.pointer(&path[1..]).unwrap())
}

/// Implements the keywords of JSON Schema that the description uses, and panics on any other.
fn matches_schema(value: &Value, schema: &Value, description: &Value) -> bool {
    let schema = resolve_reference(schema, description);
    let Some(keywords) = schema.as_object() else {
        return schema != false;
    };
    let matches = |value: &Value, schema: &Value| matches_schema(value, schema, description);
    let has_type = |name: &Value| match name.as_str().unwrap() {
        "object" => value.is_object(),
        "array" => value.is_array(),
        "string" => value.is_string(),
        "number" => value.is_number(),
        "integer" => value.is_u64(),
        name => name == "null" && value.is_null(),
    };
    let fields = || value.as_object().into_iter().flatten();
    let items = || value.as_array().into_iter().flatten();
    keywords.iter().all(|(keyword, argument)| {
        let mut arguments = argument.as_array().into_iter().flatten();
        match keyword.as_str() {
            "description" => true,
            "type" if argument.is_string() => has_type(argument),
            "type" => arguments.any(has_type),
            "enum" => arguments.any(|member| member == value),
            "anyOf" => arguments.any(|schema| matches(value, schema)),
            "minimum" => value.as_f64() >= argument.as_f64(),
            "maximum" => value.as_f64() <= argument.as_f64(),
            "items" => items().all(|item| matches(item, argument)),
            "maxItems" => Some(items().count() as u64) <= argument.as_u64(),
            "required" => arguments.all(|key| fields().any(|field| key == field.0)),
            "properties" => fields().all(|(key, field)| matches(field, &argument[key])),
            "additionalProperties" => fields().all(|(key, field)| {
                !schema["properties"][key].is_null() || matches(field, argument)
            }),
            _ => panic!("unknown keyword {keyword}"),
        }
    })
}

pub fn is_valid_request(body: &Value) -> bool {
    let description = get_description();
    let content = &description["paths"]["/label"]["post"]["requestBody"]["content"];
    matches_schema(body, &content["application/json"]["schema"], &description)
}

/// A route that the description lacks must be refused.
pub fn assert_documented(route: &str, reply: &Reply) {
    let (description, (method, path)) = (get_description(), route.split_once(' ').unwrap());
    let (status, operations) = (reply.status, &description["paths"][path]);
    let operation = &operations[method.to_lowercase()];
    if operation.is_null() {
        let expected = if operations.is_null() { 404 } else { 405 };
        return assert_eq!(status, expected, "{route}");
    }
    let response = resolve_reference(&operation["responses"][status.to_string()], &description);
    let schema = &response["content"]["application/json"]["schema"];
    assert!(schema.is_object(), "{route} does not document {status}");
    assert!(reply.head.contains("content-type: application/json"));
    let body = &reply.body;
    assert!(
        matches_schema(body, schema, &description),
        "{route}: {body}"
    );
    for (name, _) in response["headers"].as_object().into_iter().flatten() {
        assert!(reply.head.contains(&name.to_lowercase()), "no {name}");
    }
}

#[test]
fn the_description_has_exactly_the_routes_of_the_server() {
    let server = TestServer::start(Limits::DEFAULT);
    let description = server.send_request("GET /openapi.json", "", "").read().body;
    assert_eq!(description, get_description());
    let paths = list_routes().map(|(path, _)| path);
    assert!(description["paths"].as_object().unwrap().keys().eq(paths));
    for path in paths.into_iter().chain(["/other"]) {
        for method in ["GET", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"] {
            let reply = server.send_request(&format!("{method} {path}"), "", "");
            let is_documented = description["paths"][path][method.to_lowercase()].is_object();
            assert_eq!(matches!(reply.read().status, 404 | 405), !is_documented);
        }
    }
    let content = &description["paths"]["/label"]["post"]["requestBody"]["content"];
    let example = content["application/json"]["example"].to_string();
    assert_eq!(server.post_body(&example).read_labels(), ["anger"]);
}

#[test]
fn the_validator_rejects_replies_of_other_shapes() {
    let description = get_description();
    let schema = &description["components"]["schemas"]["MessageLabel"];
    for message in [
        json!({ "predicted": null }),
        json!({ "predicted": "joy", "probabilities": null }),
        json!({ "predicted": null, "probabilities": null, "text": "" }),
        json!({ "predicted": "anger", "probabilities": { "anger": 1 } }),
        json!({ "predicted": "anger", "probabilities": { "anger": 2, "neutral": 0 } }),
    ] {
        assert!(!matches_schema(&message, schema, &description), "{message}");
    }
}
