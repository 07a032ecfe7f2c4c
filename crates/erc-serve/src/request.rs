//! The body of `POST /label`, as a conversation.

use std::borrow::Cow;

use axum::http::StatusCode;
use erc_data::{Conversation, RoleMap};
use serde_json::Value;

use crate::error::ApiError;

/// Checks the fields by hand, since serde's errors quote the values that they reject.
pub(crate) fn parse_conversation(
    body: &[u8],
    max_message_count: usize,
    role_map: &RoleMap,
) -> Result<Conversation, ApiError> {
    let json: Value = serde_json::from_slice(body).map_err(|error| {
        let (line, column) = (error.line(), error.column());
        let message = format!("the body is not valid UTF-8 JSON at line {line}, column {column}");
        ApiError::new(StatusCode::BAD_REQUEST, message)
    })?;
    let Some(messages) = json["messages"].as_array() else {
        return Err(reject_field(
            "the body",
            "an object with an array `messages`",
        ));
    };
    if messages.len() > max_message_count {
        let message = format!(
            "`messages` has {} items, and the limit is {max_message_count}; send only the latest \
             messages, or raise --max-messages",
            messages.len()
        );
        return Err(ApiError::new(StatusCode::UNPROCESSABLE_ENTITY, message));
    }
    let messages = messages.iter().enumerate().map(parse_message);
    let messages = messages.collect::<Result<Vec<_>, _>>()?;
    let cells = (messages.iter()).map(|cells| cells.each_ref().map(|cell| &**cell));
    Ok(Conversation::from_messages(cells, role_map))
}

/// The speaker, the role and the text.
fn parse_message((index, message): (usize, &Value)) -> Result<[Cow<'_, str>; 3], ApiError> {
    let Some(text) = message["text"].as_str() else {
        let field = format!("`messages[{index}]`");
        return Err(reject_field(&field, "an object with a string `text`"));
    };
    let parse_name = |key: &str| match &message[key] {
        Value::Null => Ok("".into()),
        Value::String(name) => Ok(name.into()),
        Value::Number(id) => Ok(id.to_string().into()),
        _ => {
            let field = format!("`messages[{index}].{key}`");
            Err(reject_field(&field, "a string, a number or null"))
        }
    };
    Ok([parse_name("speaker")?, parse_name("role")?, text.into()])
}

fn reject_field(field: &str, expected: &str) -> ApiError {
    let message = format!("{field} must be {expected}");
    ApiError::new(StatusCode::UNPROCESSABLE_ENTITY, message)
}
