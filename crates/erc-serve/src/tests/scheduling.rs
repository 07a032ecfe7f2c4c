//! Batching, fairness, failures and shutdown.

use std::io::Read;
use std::net::Shutdown;
use std::thread;
use std::time::Duration;

use super::harness::{PendingReply, TestServer};
use crate::Limits;

/// Queues each request while the model is blocked, in order, and then releases the model.
fn queue_requests<const N: usize>(
    server: &TestServer,
    requests: [&[&str]; N],
) -> [PendingReply; N] {
    let (blocked, mut queue_length) = (server.block_model(), 1);
    let replies = requests.map(|texts| {
        let reply = server.post_texts(texts);
        queue_length += 1;
        server.wait_for_queue_length(queue_length);
        reply
    });
    server.release_model();
    blocked.read_labels();
    replies
}

#[test]
fn waiting_requests_share_a_batch_and_get_their_own_labels() {
    let server = TestServer::start(Limits::DEFAULT);
    let [first, second] = queue_requests(&server, [&["a", "b!"], &["c!", "d", "e"]]);
    assert_eq!(server.receive_batch(), [2, 3]);
    assert_eq!(first.read_labels(), ["neutral", "anger"]);
    assert_eq!(second.read_labels(), ["anger", "neutral", "neutral"]);
}

#[test]
fn a_request_whose_client_has_disconnected_is_skipped() {
    let server = TestServer::start(Limits::DEFAULT);
    let _blocked = server.block_model();
    let (mut abandoned, kept) = (server.post_texts(&["a"; 2]), server.post_texts(&["b"; 3]));
    server.wait_for_queue_length(3);
    abandoned.stream.shutdown(Shutdown::Write).unwrap();
    assert_eq!(abandoned.stream.read(&mut [0]).unwrap(), 0);
    server.release_model();
    assert_eq!(server.receive_batch(), [3]);
    assert_eq!(kept.read_labels().len(), 3);
    server.wait_for_queue_length(0);
}

#[test]
fn a_short_request_is_answered_between_the_slices_of_a_long_one() {
    let server = TestServer::start(Limits::DEFAULT);
    let [blocking, filler] = ["block", "a"].map(|start| format!("{start:.<1000}"));
    let mut texts = [&*filler; 10];
    texts[0] = &blocking;
    let long = server.post_texts(&texts);
    assert_eq!(server.receive_batch(), [2]);
    let short = server.post_texts(&["a!"]);
    server.wait_for_queue_length(2);
    // Longer than the scheduler's quantum.
    thread::sleep(Duration::from_millis(30));
    server.release_model();
    for expected in [[1], [2], [2], [2], [10]] {
        assert_eq!(server.receive_batch(), expected);
    }
    assert_eq!(short.read_labels(), ["anger"]);
    server.release_model();
    assert_eq!(long.read_labels().len(), 10);
}

#[test]
fn a_long_request_is_not_sliced_without_a_cache() {
    let server = TestServer::start_with_cache(Limits::DEFAULT, false);
    let reply = server.post_texts(&[&*"a".repeat(1000); 10]);
    assert_eq!(server.receive_batch(), [10]);
    assert_eq!(reply.read_labels().len(), 10);
}

#[test]
fn an_error_or_a_panic_fails_only_its_own_request() {
    let server = TestServer::start(Limits::DEFAULT);
    let long_text = "a".repeat(3000);
    let requests: [&[&str]; 5] = [
        &["a"],
        &["fail"],
        &["panic"],
        &["b!"],
        &["fail", &long_text],
    ];
    let [first, error, panic, last, long] = queue_requests(&server, requests);
    assert_eq!(first.read_labels(), ["neutral"]);
    assert_eq!(last.read_labels(), ["anger"]);
    for reply in [error, panic, long] {
        reply.assert_error(500, "inference failed");
    }
    assert_eq!(server.post_texts(&["c"]).read_labels(), ["neutral"]);
}

#[test]
fn a_model_that_keeps_panicking_stops_the_server() {
    let server = TestServer::start(Limits::DEFAULT);
    for reply in queue_requests(&server, [&["corrupt"], &["a"]]) {
        reply.assert_error(503, "the server is stopping");
    }
    let error = server.wait_for_exit().unwrap_err().to_string();
    assert!(error.contains("fails on every input"), "{error}");
}

#[test]
fn a_shutdown_answers_the_accepted_requests_and_closes_idle_connections() {
    let mut server = TestServer::start(Limits::DEFAULT);
    let mut idle = server.send_raw("");
    let accepted = [server.block_model(), server.post_texts(&["a"])];
    server.wait_for_queue_length(2);
    server.send_signal();
    assert_eq!(idle.read(&mut [0]).unwrap(), 0);
    server.release_model();
    assert_eq!(accepted.map(PendingReply::read_labels), [["neutral"]; 2]);
    server.wait_for_exit().unwrap();
}

#[test]
fn a_second_signal_drops_the_open_requests() {
    let mut server = TestServer::start(Limits::DEFAULT);
    let mut blocked = server.block_model();
    server.send_signal();
    server.send_signal();
    assert_eq!(blocked.stream.read(&mut [0]).unwrap(), 0);
    server.release_model();
    let error = server.wait_for_exit().unwrap_err().to_string();
    assert!(error.contains("second signal"), "{error}");
}
