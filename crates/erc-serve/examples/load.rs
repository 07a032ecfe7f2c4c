//! Starts a server, and measures its latency and memory under concurrent clients.
//!
//! ```text
//! load CLIENTS SECONDS erc serve --model MODEL --port 0
//! ```
//!
//! Each client sends the last 20 messages of an endless chat, adds a new message, and sends again as
//! soon as it has the reply. It fails if any request does.

use std::collections::VecDeque;
use std::error::Error;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const USAGE: &str = "usage: load CLIENTS SECONDS erc serve --model MODEL --port 0";
const SAMPLE_DIRECTORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../erc-data/samples/emotions");
const TURN_COUNT: usize = 20;
const REPORT_COUNT: u32 = 10;
const REPLY_TIMEOUT: Duration = Duration::from_secs(60);

static REQUEST_COUNT: AtomicUsize = AtomicUsize::new(0);
static FAILURE_COUNT: AtomicUsize = AtomicUsize::new(0);

fn main() -> Result<()> {
    let arguments = Vec::from_iter(env::args().skip(1));
    let [client_count, seconds, program, program_arguments @ ..] = &arguments[..] else {
        return Err(USAGE.into());
    };
    let (client_count, duration) = (client_count.parse()?, Duration::from_secs(seconds.parse()?));
    let samples = read_samples()?;
    let mut server = (Command::new(program).args(program_arguments))
        .stdout(Stdio::piped())
        .spawn()?;
    let mut line = String::new();
    BufReader::new(server.stdout.take().ok_or(USAGE)?).read_line(&mut line)?;
    let (_, address) = (line.trim().split_once("http://")).ok_or("the server did not start")?;

    let start = Instant::now();
    let mut latencies: Vec<Duration> = thread::scope(|scope| {
        let (samples, deadline) = (&samples, start + duration);
        let spawn_client =
            |index| scope.spawn(move || run_client(address, index, samples, deadline));
        let clients = Vec::from_iter((0..client_count).map(spawn_client));
        println!("seconds  requests  failures  RSS (MiB)");
        for time in (0..=REPORT_COUNT).map(|index| duration * index / REPORT_COUNT) {
            thread::sleep(time.saturating_sub(start.elapsed()));
            let [requests, failures] =
                [&REQUEST_COUNT, &FAILURE_COUNT].map(|count| count.load(Ordering::Relaxed));
            let (seconds, rss) = (
                time.as_secs(),
                read_rss_mib(server.id()).unwrap_or(f64::NAN),
            );
            println!("{seconds:7}  {requests:8}  {failures:8}  {rss:9.1}");
        }
        let results = clients.into_iter().map(|client| client.join().unwrap());
        results.flatten().collect()
    });
    let rate = latencies.len() as f64 / start.elapsed().as_secs_f64();
    server.kill()?;
    server.wait()?;

    latencies.sort();
    let last_index = latencies
        .len()
        .checked_sub(1)
        .ok_or("no request succeeded")?;
    println!(
        "{} requests with one new message, {rate:.1} per second",
        latencies.len()
    );
    for percentile in [50, 95, 99, 100] {
        println!(
            "p{percentile}: {:.1?}",
            latencies[last_index * percentile / 100]
        );
    }
    match FAILURE_COUNT.load(Ordering::Relaxed) {
        0 => Ok(()),
        count => Err(format!("{count} requests failed").into()),
    }
}

/// The words of each sample message of the support chats, in several languages.
fn read_samples() -> Result<Vec<Vec<String>>> {
    let mut samples = Vec::new();
    for name in ["support-en", "support-fr-es", "support-pt"] {
        let table = fs::read_to_string(format!("{SAMPLE_DIRECTORY}/{name}.tsv"))?;
        let texts = table.lines().filter_map(|line| line.split('\t').nth(1));
        samples.extend(texts.map(|text| text.split(' ').map(String::from).collect()));
    }
    Ok(samples)
}

/// The first half of one sample and the second half of another, which the server has not cached.
fn create_message(samples: &[Vec<String>], client_index: usize, turn_index: usize) -> String {
    let [first, second] = [0, 1].map(|half| {
        let hasher = BuildHasherDefault::<DefaultHasher>::default();
        &samples[hasher.hash_one((client_index, turn_index, half)) as usize % samples.len()]
    });
    let words = [&first[..=first.len() / 2], &second[second.len() / 2..]].concat();
    let text = words.join(" ").replace('\\', "\\\\").replace('"', "\\\"");
    let speaker = ["customer", "agent"][turn_index % 2];
    format!(r#"{{"speaker":"{speaker}","text":"{text}"}}"#)
}

/// The latency of each successful request but the first, whose messages are all new.
fn run_client(
    address: &str,
    client_index: usize,
    samples: &[Vec<String>],
    deadline: Instant,
) -> Vec<Duration> {
    let mut messages = (0..).map(|turn_index| create_message(samples, client_index, turn_index));
    let mut chat = VecDeque::from_iter(messages.by_ref().take(TURN_COUNT));
    let (mut connection, mut latencies) = (None, Vec::new());
    while Instant::now() < deadline {
        let body = format!(r#"{{"messages":[{}]}}"#, chat.make_contiguous().join(","));
        let start = Instant::now();
        match post_body(&mut connection, address, &body) {
            Ok(()) => latencies.push(start.elapsed()),
            Err(error) => {
                eprintln!("client {client_index}: {error}");
                FAILURE_COUNT.fetch_add(1, Ordering::Relaxed);
                thread::sleep(Duration::from_secs(1));
            }
        }
        REQUEST_COUNT.fetch_add(1, Ordering::Relaxed);
        chat.pop_front();
        chat.extend(messages.next());
    }
    latencies.into_iter().skip(1).collect()
}

/// Reuses `connection`, or opens one. It is kept only if the request succeeds.
fn post_body(connection: &mut Option<TcpStream>, address: &str, body: &str) -> Result<()> {
    let mut stream = (connection.take()).map_or_else(|| TcpStream::connect(address), Ok)?;
    stream.set_read_timeout(Some(REPLY_TIMEOUT))?;
    let request = format!(
        "POST /label HTTP/1.1\r\nHost: {address}\r\nContent-Type: application/json\r\n\
         Content-Length: {}\r\n\r\n{body}",
        body.len()
    );
    stream.write_all(request.as_bytes())?;
    let (mut reader, mut head, mut reply) = (BufReader::new(&stream), String::new(), String::new());
    while reader.read_line(&mut head)? > "\r\n".len() {}
    let length = (head.lines()).find_map(|line| line.strip_prefix("content-length: "));
    let length = length
        .ok_or("the connection closed without a reply")?
        .parse()?;
    reader.take(length).read_to_string(&mut reply)?;
    if !head.starts_with("HTTP/1.1 200") || reply.matches("\"predicted\"").count() != TURN_COUNT {
        return Err(format!("{}: {reply}", head.lines().next().unwrap_or_default()).into());
    }
    *connection = Some(stream);
    Ok(())
}

fn read_rss_mib(process_id: u32) -> Option<f64> {
    let status = fs::read_to_string(format!("/proc/{process_id}/status")).ok()?;
    let value = status.split_once("VmRSS:")?.1.split_whitespace().next()?;
    Some(value.parse::<f64>().ok()? / 1024.0)
}
