//! The command `serve`.

use anyhow::Result;
use clap::Args;
use clap::builder::RangedU64ValueParser;
use erc_data::ResourceStore;
use erc_serve::{Limits, Server};

use crate::console;
use crate::labeller::LabellerArguments;

/// A server runs for long enough to benefit from a GPU.
const EXPECTED_MESSAGE_COUNT: usize = 1_000_000;

#[derive(Args)]
pub struct Serve {
    #[command(flatten)]
    labeller: LabellerArguments,
    /// Listen on this address. The server has no authentication, so any other address than loopback needs a trusted network.
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1")]
    host: String,
    /// Listen on this port. With 0, the system chooses a free one.
    #[arg(long, value_name = "PORT", default_value_t = 8080)]
    port: u16,
    /// Refuse a request whose body is larger than this.
    #[arg(long, value_name = "N", value_parser = create_limit_parser(), default_value_t = Limits::DEFAULT.max_body_bytes)]
    max_body_bytes: usize,
    /// Refuse a request that has more messages than this.
    #[arg(long, value_name = "N", value_parser = create_limit_parser(), default_value_t = Limits::DEFAULT.max_message_count)]
    max_messages: usize,
    /// Refuse a request while this many are waiting or being labelled.
    #[arg(long, value_name = "N", value_parser = create_limit_parser(), default_value_t = Limits::DEFAULT.max_queue_length)]
    max_queue: usize,
    /// Refuse a connection while this many are open.
    #[arg(long, value_name = "N", value_parser = create_limit_parser(), default_value_t = Limits::DEFAULT.max_connection_count)]
    max_connections: usize,
    /// Keep this many MiB of a pretrained encoder's vectors, for the messages that were sent most recently.
    #[arg(long, value_name = "N", value_parser = create_limit_parser(), default_value_t = 16)]
    cache_mib: usize,
}

fn create_limit_parser() -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(1..=1 << 30)
}

pub fn run_serve(arguments: &Serve, resources: &ResourceStore) -> Result<()> {
    let plan = arguments.labeller.prepare(None, resources)?;
    let limits = Limits {
        max_body_bytes: arguments.max_body_bytes,
        max_message_count: arguments.max_messages,
        max_queue_length: arguments.max_queue,
        max_connection_count: arguments.max_connections,
        ..Limits::DEFAULT
    };
    let server = Server::bind(&arguments.host, arguments.port, limits)?;
    let role_map = plan.load_options.role_map.clone();
    let mut labeller = plan.open_labeller(EXPECTED_MESSAGE_COUNT, resources)?;
    labeller.prepare_live_use(arguments.cache_mib << 20, &role_map)?;
    server.run(&mut labeller, role_map, |address| {
        console::stop_heartbeat();
        console::write_stdout(&format!("listening on http://{address}\n"))
    })
}
