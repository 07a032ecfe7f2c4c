//! The mock model, a server that runs it, and an HTTP client.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use erc_data::{Conversation, RoleMap};
use serde_json::{Value, json};
use tokio::sync::oneshot;

use super::schema::assert_documented;
use crate::model::{Model, Predictions};
use crate::{Limits, Server};

pub const LABELS: [&str; 2] = ["neutral", "anger"];
/// No reply may contain it.
pub const SECRET: &str = "4242424242";
const TIMEOUT: Duration = Duration::from_secs(30);

/// Labels a text as anger if it has a `!`, and excludes the speaker `agent`. A text that starts with
/// `block` waits for a release, and `fail`, `panic` and `corrupt` fail in their ways.
struct MockModel {
    labels: Vec<String>,
    caches_turns: bool,
    is_corrupt: bool,
    batch_sender: Sender<Vec<usize>>,
    releases: Receiver<()>,
}

impl Model for MockModel {
    fn get_labels(&self) -> &[String] {
        &self.labels
    }

    fn caches_turns(&self) -> bool {
        self.caches_turns
    }

    fn label_batch(&mut self, conversations: &[&Conversation]) -> Result<Vec<Predictions>> {
        let turn_counts = conversations.iter().map(|chat| chat.turns.len());
        self.batch_sender.send(turn_counts.collect()).ok();
        let mut label_conversation = |conversation: &&Conversation| {
            let mut predictions = Predictions::default();
            for turn in &conversation.turns {
                if turn.text.starts_with("block") {
                    self.releases.recv().ok();
                }
                self.is_corrupt |= turn.text == "corrupt";
                assert!(!self.is_corrupt && turn.text != "panic", "mock panic");
                ensure!(turn.text != "fail", "mock error");
                let label = usize::from(turn.text.contains('!'));
                (predictions.predicted).push((turn.speaker != "agent").then_some(label));
                (predictions.probabilities).extend([[0.876_543, 0.123_457], [0.25, 0.75]][label]);
            }
            Ok(predictions)
        };
        conversations.iter().map(&mut label_conversation).collect()
    }
}

pub struct TestServer {
    pub address: SocketAddr,
    /// The turn count of each conversation of each call to the model, after the warm-up.
    batches: Receiver<Vec<usize>>,
    release_sender: Sender<()>,
    stop_sender: Option<oneshot::Sender<()>>,
    abort_sender: Option<oneshot::Sender<()>>,
    thread: JoinHandle<Result<()>>,
}

impl TestServer {
    pub fn start(limits: Limits) -> Self {
        Self::start_with_cache(limits, true)
    }

    pub fn start_with_cache(limits: Limits, caches_turns: bool) -> Self {
        let (batch_sender, batches) = mpsc::channel();
        let (release_sender, releases) = mpsc::channel();
        let (address_sender, addresses) = mpsc::channel();
        let (stop_sender, stop) = oneshot::channel();
        let (abort_sender, abort) = oneshot::channel();
        let thread = thread::spawn(move || {
            let model = &mut MockModel {
                labels: LABELS.map(String::from).into(),
                caches_turns,
                is_corrupt: false,
                batch_sender,
                releases,
            };
            let on_ready = |address| Ok(address_sender.send(address)?);
            let server = Server::bind("127.0.0.1", 0, limits)?;
            server.serve_model(model, RoleMap::default(), on_ready, stop, abort)
        });
        let address = addresses.recv().unwrap();
        assert_eq!(batches.try_recv(), Ok(vec![1]), "the warm-up comes first");
        Self {
            address,
            batches,
            release_sender,
            stop_sender: Some(stop_sender),
            abort_sender: Some(abort_sender),
            thread,
        }
    }

    /// Opens a connection, and sends `bytes` on it.
    pub fn send_raw(&self, bytes: impl AsRef<[u8]>) -> TcpStream {
        let mut stream = TcpStream::connect(self.address).unwrap();
        stream.set_read_timeout(Some(TIMEOUT)).unwrap();
        stream.write_all(bytes.as_ref()).unwrap();
        stream
    }

    /// `route` is a method and a path, and each of `headers` ends with CRLF.
    pub fn send_request(&self, route: &str, headers: &str, body: &str) -> PendingReply {
        let head = format!("{route} HTTP/1.1\r\nConnection: close\r\n{headers}");
        let stream = self.send_raw(format!(
            "{head}Content-Length: {}\r\n\r\n{body}",
            body.len()
        ));
        PendingReply::new(route, stream)
    }

    pub fn post_body(&self, body: &str) -> PendingReply {
        self.send_request("POST /label", "Content-Type: application/json\r\n", body)
    }

    pub fn post_texts(&self, texts: &[&str]) -> PendingReply {
        let messages = Vec::from_iter(texts.iter().map(|text| json!({ "text": text })));
        self.post_body(&json!({ "messages": messages }).to_string())
    }

    pub fn get_health(&self) -> Reply {
        self.send_request("GET /health", "", "").read()
    }

    pub fn wait_for_queue_length(&self, expected: usize) {
        wait_until(|| self.get_health().body["queue_length"] == expected);
    }

    /// Sends a request that occupies the model until [`Self::release_model`].
    pub fn block_model(&self) -> PendingReply {
        let reply = self.post_texts(&["block"]);
        assert_eq!(self.receive_batch(), [1]);
        reply
    }

    pub fn release_model(&self) {
        self.release_sender.send(()).unwrap();
    }

    pub fn receive_batch(&self) -> Vec<usize> {
        self.batches.recv_timeout(TIMEOUT).unwrap()
    }

    /// As a first signal does, and then as a second.
    pub fn send_signal(&mut self) {
        let sender = self.stop_sender.take().or_else(|| self.abort_sender.take());
        sender.unwrap().send(()).unwrap();
    }

    pub fn wait_for_exit(self) -> Result<()> {
        wait_until(|| self.thread.is_finished());
        self.thread.join().unwrap()
    }
}

pub struct PendingReply {
    route: String,
    pub stream: TcpStream,
}

pub struct Reply {
    pub status: u16,
    /// In lower case.
    pub head: String,
    pub body: Value,
}

impl PendingReply {
    pub fn new(route: &str, stream: TcpStream) -> Self {
        let route = route.to_owned();
        Self { route, stream }
    }

    /// Also checks the reply against the OpenAPI description, and that it quotes no [`SECRET`].
    pub fn read(mut self) -> Reply {
        let mut text = String::new();
        self.stream.read_to_string(&mut text).unwrap();
        assert!(!text.contains(SECRET), "{text}");
        let (head, body) = text.split_once("\r\n\r\n").unwrap();
        let reply = Reply {
            status: head[9..12].parse().unwrap(),
            head: head.to_lowercase(),
            body: serde_json::from_str(body).unwrap(),
        };
        assert_documented(&self.route, &reply);
        reply
    }

    #[track_caller]
    pub fn assert_error(self, status: u16, expected: &str) {
        let reply = self.read();
        assert_eq!(reply.status, status, "{}", reply.body);
        let error = reply.body["error"].as_str().unwrap();
        assert!(error.contains(expected), "no {expected:?} in {error:?}");
    }

    /// The label of each message.
    pub fn read_labels(self) -> Vec<String> {
        let reply = self.read();
        assert_eq!(reply.status, 200, "{}", reply.body);
        let messages = reply.body["messages"].as_array().unwrap().iter();
        Vec::from_iter(messages.map(|message| message["predicted"].as_str().unwrap().into()))
    }
}

#[track_caller]
pub fn wait_until(mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + TIMEOUT;
    while !condition() {
        assert!(Instant::now() < deadline, "timed out after {TIMEOUT:?}");
        thread::sleep(Duration::from_millis(2));
    }
}
