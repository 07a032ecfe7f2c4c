//! Replies, validation and limits.

use std::io::Read;
use std::time::Duration;

use serde_json::json;

use super::harness::{PendingReply, SECRET, TestServer, wait_until};
use super::schema::is_valid_request;
use crate::Limits;

const JSON_HEAD: &str = "POST /label HTTP/1.1\r\nContent-Type: application/json\r\n";

#[test]
fn a_reply_has_rounded_probabilities_and_nulls_for_excluded_roles() {
    let server = TestServer::start(Limits::DEFAULT);
    let request = json!({ "id": 7, "messages": [
        { "speaker": 12, "role": "customer", "text": "No!", "sent_at": "noon" },
        { "speaker": "agent", "text": "Sorry" },
        { "speaker": null, "text": "" },
    ] });
    assert!(is_valid_request(&request));
    let expected = json!({ "messages": [
        { "predicted": "anger", "probabilities": { "neutral": 0.25, "anger": 0.75 } },
        { "predicted": null, "probabilities": null },
        { "predicted": "neutral", "probabilities": { "neutral": 0.8765, "anger": 0.1235 } },
    ] });
    assert_eq!(server.post_body(&request.to_string()).read().body, expected);
    assert!(server.post_texts(&[]).read_labels().is_empty());
}

#[test]
fn an_invalid_body_gets_an_error_that_names_the_field_and_quotes_nothing() {
    let server = TestServer::start(Limits::DEFAULT);
    let number: u64 = SECRET.parse().unwrap();
    let too_many = vec![json!({ "text": "" }); 1001];
    for (request, expected) in [
        (json!(SECRET), "an array `messages`"),
        (json!({ SECRET: [] }), "an array `messages`"),
        (json!({ "messages": SECRET }), "an array `messages`"),
        (json!({ "messages": [SECRET] }), "`messages[0]` must be"),
        (
            json!({ "messages": [{ "text": "" }, { "text": number }] }),
            "`messages[1]` must be",
        ),
        (
            json!({ "messages": [{ "text": "", "role": [SECRET] }] }),
            "`messages[0].role` must be",
        ),
        (
            json!({ "messages": too_many }),
            "1001 items, and the limit is 1000",
        ),
    ] {
        assert!(!is_valid_request(&request), "{request}");
        (server.post_body(&request.to_string())).assert_error(422, expected);
    }
    for body in [
        "",
        &format!("{{\"{SECRET}"),
        "\"\\ud800\"",
        &"[".repeat(100_000),
    ] {
        (server.post_body(body)).assert_error(400, "not valid UTF-8 JSON at line 1");
    }
}

#[test]
fn a_foreign_host_and_other_content_types_are_refused() {
    let server = TestServer::start(Limits::DEFAULT);
    let get_health = |host| server.send_request("GET /health", &format!("Host: {host}\r\n"), "");
    for host in ["localhost", "LOCALHOST:80", "127.0.0.1:8080", "[::1]:8080"] {
        assert_eq!(get_health(host).read().status, 200, "{host}");
    }
    for host in [
        "example.test",
        "localhost.example.test",
        "127.0.0.1.example.test:80",
        "",
    ] {
        get_health(host).assert_error(403, "the Host header");
    }
    let post = |headers| server.send_request("POST /label", headers, r#"{"messages": []}"#);
    for headers in ["", "Content-Type: text/plain; application/json\r\n"] {
        post(headers).assert_error(415, "must be application/json");
    }
    let reply = post("Content-Type: Application/JSON; charset=utf-8\r\n").read();
    assert_eq!(reply.status, 200);
}

#[test]
fn a_large_body_is_refused_with_a_length_or_in_chunks() {
    let server = TestServer::start(Limits {
        max_body_bytes: 16,
        ..Limits::DEFAULT
    });
    assert_eq!(server.post_body(r#"{"messages": []}"#).read().status, 200);
    // The client is still sending the second when the reply is written.
    for length in [17, 8 << 20] {
        (server.post_body(&" ".repeat(length))).assert_error(413, "limit of 16 bytes");
    }
    let chunks = "9\r\n         \r\n".repeat(2);
    let stream = server.send_raw(format!(
        "{JSON_HEAD}Transfer-Encoding: chunked\r\n\r\n{chunks}"
    ));
    PendingReply::new("POST /label", stream).assert_error(413, "limit of 16 bytes");
}

#[test]
fn a_stalled_client_is_disconnected_and_slow_inference_is_not() {
    let server = TestServer::start(Limits {
        client_timeout: Duration::from_millis(500),
        ..Limits::DEFAULT
    });
    let blocked = server.block_model();
    let stalled = ["", JSON_HEAD].map(|bytes| server.send_raw(bytes));
    let kept_alive = server.send_raw("GET /health HTTP/1.1\r\n\r\n");
    let partial_body = server.send_raw(format!("{JSON_HEAD}Content-Length: 9\r\n\r\n{{"));
    PendingReply::new("POST /label", partial_body).assert_error(408, "within 500ms");
    assert_eq!(
        PendingReply::new("GET /health", kept_alive).read().status,
        200
    );
    for mut stream in stalled {
        assert_eq!(stream.read(&mut [0]).unwrap(), 0);
    }
    server.release_model();
    assert_eq!(blocked.read_labels(), ["neutral"]);
}

#[test]
fn a_connection_past_the_limit_gets_503_until_another_closes() {
    let server = TestServer::start(Limits {
        max_connection_count: 2,
        ..Limits::DEFAULT
    });
    let idle = [server.send_raw(""), server.send_raw("")];
    (server.post_texts(&["a"])).assert_error(503, "limit of 2 connections");
    drop(idle);
    wait_until(|| server.get_health().status == 200);
}

#[test]
fn a_request_past_the_queue_limit_gets_503_and_the_others_are_answered() {
    let server = TestServer::start(Limits {
        max_queue_length: 2,
        ..Limits::DEFAULT
    });
    let accepted = [server.block_model(), server.post_texts(&["a"])];
    server.wait_for_queue_length(2);
    (server.post_texts(&["b"])).assert_error(503, "limit of 2 requests");
    server.release_model();
    assert_eq!(accepted.map(PendingReply::read_labels), [["neutral"]; 2]);
    assert_eq!(server.post_texts(&["b!"]).read_labels(), ["anger"]);
}
