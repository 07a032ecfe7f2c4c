//! `erc serve` with real models. `erc-serve` tests the limits and the scheduling with a mock.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::thread;

use serde_json::{Value, json};

use crate::common::{Fixture, assert_contains, parse_rows};

/// Every word is in the vocabulary of the released models, except the markup.
const CHATS: &str = "conversation,speaker,role,text
a,Ann,customer,what is this !
a,Bob,agent,so sorry
a,ANN,customer,<b>thank</b> you
b,Cy,buyer-2,it is not my order
b,Bob,agent,so sorry
b,Cy,buyer-2,
c,Di,customer,can you please ?
";

struct ServerProcess {
    child: Child,
    address: String,
}

impl ServerProcess {
    fn start(fixture: &Fixture, arguments: &str) -> Self {
        let mut command = fixture.create_command(&format!("serve --port 0 {arguments}"));
        let command = command.stdout(Stdio::piped()).stderr(Stdio::piped());
        let (mut child, mut line) = (command.spawn().unwrap(), String::new());
        let mut stdout = BufReader::new(child.stdout.take().unwrap());
        stdout.read_line(&mut line).unwrap();
        let address = line.trim().replace("listening on http://", "");
        let mut server = Self { child, address };
        assert!(!line.is_empty(), "{}", server.read_log());
        assert!(server.address.starts_with("127.0.0.1:"), "{line}");
        server
    }

    fn label_messages(&self, messages: &[Value]) -> Vec<Value> {
        let body = json!({ "messages": messages }).to_string();
        let head = "POST /label HTTP/1.0\r\nContent-Type: application/json\r\n";
        let (mut stream, mut reply) = (TcpStream::connect(&self.address).unwrap(), String::new());
        write!(stream, "{head}Content-Length: {}\r\n\r\n{body}", body.len()).unwrap();
        stream.read_to_string(&mut reply).unwrap();
        let json: Value = serde_json::from_str(reply.split_once("\r\n\r\n").unwrap().1).unwrap();
        json["messages"].as_array().expect(&reply).clone()
    }

    fn read_log(&mut self) -> String {
        std::io::read_to_string(self.child.stderr.take().unwrap()).unwrap()
    }

    /// Asserts that `signal` makes it exit with status 0, and returns its log.
    fn stop_with(mut self, signal: &str) -> String {
        let script = format!("kill -s {signal} {}", self.child.id());
        Command::new("sh").args(["-c", &script]).status().unwrap();
        let log = self.read_log();
        assert_eq!(self.child.wait().unwrap().code(), Some(0), "{log}");
        log
    }
}

impl Drop for ServerProcess {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

fn create_fixture() -> Fixture {
    let fixture = Fixture::with_file("chats.csv", CHATS);
    let released = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/afcbe2b");
    for name in ["models", "encoder"] {
        symlink(released.join(name), fixture.get_path(name)).unwrap();
    }
    fixture
}

fn assert_same_prediction(result: &Value, row: &HashMap<String, String>) {
    if row["predicted"].is_empty() {
        return assert_eq!(*result, json!({ "predicted": null, "probabilities": null }));
    }
    assert_eq!(result["predicted"], row["predicted"]);
    for (column, expected) in row {
        if let Some(label) = column.strip_prefix("p_") {
            let actual = result["probabilities"][label].as_f64().unwrap();
            // Another batch may round the last decimal the other way.
            let difference = (actual - expected.parse::<f64>().unwrap()).abs();
            assert!(difference < 1.5e-4, "{result} differs from {row:?}");
        }
    }
}

/// Sends each conversation from a client of its own, one more message at a time. Returns the labels
/// of `predict`, and the server's log.
fn compare_with_predict(fixture: &Fixture, arguments: &str, signal: &str) -> (Vec<String>, String) {
    let arguments = format!("{arguments} --role buyer-2=customer");
    let server = ServerProcess::start(fixture, &arguments);
    let rows = parse_rows(
        &fixture
            .run_ok(&format!("predict chats.csv {arguments}"))
            .stdout,
    );
    thread::scope(|scope| {
        for rows in rows.chunk_by(|a, b| a["conversation"] == b["conversation"]) {
            scope.spawn(|| {
                let (mut messages, mut results) = (Vec::new(), Vec::new());
                for row in rows.iter() {
                    let [speaker, role, text] = ["speaker", "role", "text"].map(|key| &row[key]);
                    messages.push(json!({ "speaker": speaker, "role": role, "text": text }));
                    results = server.label_messages(&messages);
                }
                assert_eq!(results.len(), rows.len());
                for (result, row) in results.iter().zip(rows.iter()) {
                    assert_same_prediction(result, row);
                }
            });
        }
    });
    let log = server.stop_with(signal);
    for private in ["Ann", "Bob", "sorry", "my order"] {
        assert!(!log.contains(private), "{log}");
    }
    (
        Vec::from_iter(rows.iter().map(|row| row["predicted"].clone())),
        log,
    )
}

#[test]
fn pretrained_encoders_match_predict_and_encode_each_text_once() {
    for model in ["logistic", "fine-tuned"] {
        let arguments = format!("--model models/{model}");
        let (_, log) = compare_with_predict(&create_fixture(), &arguments, "TERM");
        // The 13 messages that were sent have 6 distinct texts, and the warm-up has one.
        assert_contains(&log, "not in the cache: 7\n");
    }
}

#[test]
fn a_model_over_word_vectors_matches_predict() {
    compare_with_predict(&create_fixture(), "--model models/prototypes", "INT");
}

#[test]
fn a_role_that_the_support_does_not_label_gets_null() {
    // The support has agents' turns without labels, or none at all.
    for agent_row in ["ID,agent,sorry,\n", ""] {
        let chat = format!("ID,customer,what !,anger\n{agent_row}ID,customer,my order,neutral\n");
        let chats = ["1", "2", "3", "4"]
            .map(|id| chat.replace("ID", id))
            .concat();
        let fixture = create_fixture();
        fixture.write(
            "support.csv",
            format!("conversation,role,text,label\n{chats}"),
        );
        let arguments = "--support support.csv --encoder encoder --causal --precision fp32";
        let (predicted, _) = compare_with_predict(&fixture, arguments, "TERM");
        let excluded = (0..predicted.len()).filter(|&index| predicted[index].is_empty());
        assert_eq!(Vec::from_iter(excluded), [1, 4]);
    }
}

#[test]
fn a_busy_port_is_an_error() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let arguments = format!("serve --model models/linear --port {port}");
    create_fixture().assert_error(&arguments, "change --port");
}
