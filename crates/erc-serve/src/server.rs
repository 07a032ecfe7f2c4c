//! A server's lifecycle: bind, warm up, listen, and shut down.

use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::{Arc, mpsc};
use std::thread;

use anyhow::{Context, Result, anyhow};
use erc_data::RoleMap;
use erc_infer::Labeller;
use tokio::net::TcpSocket;
use tokio::runtime::{self, Runtime};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{Semaphore, oneshot};
use tracing::{info, warn};

use crate::connections::serve_connections;
use crate::limits::Limits;
use crate::model::Model;
use crate::routes::{AppState, build_router};
use crate::scheduler::Scheduler;

const LISTEN_BACKLOG: u32 = 1024;

/// A bound socket, which refuses connections until [`Server::run`] has warmed its labeller up.
pub struct Server {
    socket: TcpSocket,
    limits: Limits,
    runtime: Runtime,
}

impl Server {
    /// Binds `host` and `port`, so that a busy port is reported before a model is loaded. With port
    /// 0 the system chooses one.
    pub fn bind(host: &str, port: u16, limits: Limits) -> Result<Self> {
        let bind_socket = || {
            let addresses = (host.trim_matches(['[', ']']), port).to_socket_addrs()?;
            let address = addresses.min().context("the host has no address")?;
            let socket = match address {
                SocketAddr::V4(_) => TcpSocket::new_v4()?,
                SocketAddr::V6(_) => TcpSocket::new_v6()?,
            };
            // A restarted server need not wait for its old connections to expire.
            socket.set_reuseaddr(true)?;
            socket.bind(address)?;
            anyhow::Ok(socket)
        };
        let socket = bind_socket().map_err(|error| {
            anyhow!("cannot listen on port {port} of {host}: {error}; change --port or --host")
        })?;
        Ok(Self {
            socket,
            limits,
            runtime: runtime::Builder::new_current_thread()
                .enable_all()
                .build()?,
        })
    }

    /// Serves `labeller` on the calling thread, and calls `on_ready` once it accepts connections.
    /// `role_map` applies to every message.
    ///
    /// It installs the process's handlers of SIGINT and SIGTERM, so only `main` should call it. The
    /// first signal makes it return once the accepted requests are answered, and a second drops them.
    pub fn run(
        self,
        labeller: &mut Labeller,
        role_map: RoleMap,
        on_ready: impl FnOnce(SocketAddr) -> Result<()>,
    ) -> Result<()> {
        let (mut interrupts, mut terminations) = {
            let _context = self.runtime.enter();
            let interrupts = signal(SignalKind::interrupt())?;
            (interrupts, signal(SignalKind::terminate())?)
        };
        let (stop_sender, stop_receiver) = oneshot::channel();
        let (abort_sender, abort_receiver) = oneshot::channel();
        self.runtime.spawn(async move {
            for sender in [stop_sender, abort_sender] {
                tokio::select! {
                    _ = interrupts.recv() => {}
                    _ = terminations.recv() => {}
                }
                sender.send(()).ok();
            }
        });
        self.serve_model(labeller, role_map, on_ready, stop_receiver, abort_receiver)?;
        let count = labeller.count_cache_misses();
        if count > 0 {
            info!("texts that were not in the cache: {count}");
        }
        Ok(())
    }

    pub(crate) fn serve_model(
        self,
        model: &mut dyn Model,
        role_map: RoleMap,
        on_ready: impl FnOnce(SocketAddr) -> Result<()>,
        stop_receiver: oneshot::Receiver<()>,
        abort_receiver: oneshot::Receiver<()>,
    ) -> Result<()> {
        let (limits, runtime) = (self.limits, self.runtime);
        let (job_sender, job_receiver) = mpsc::channel();
        let state = AppState {
            labels: model.get_labels().to_vec(),
            role_map,
            limits,
            jobs: job_sender,
            queue_permits: Arc::new(Semaphore::new(limits.max_queue_length)),
        };
        let scheduler = Scheduler::warm_up(model)?;

        let address = self.socket.local_addr()?;
        let listener = runtime.block_on(async { self.socket.listen(LISTEN_BACKLOG) });
        let listener = listener.with_context(|| format!("cannot listen on {address}"))?;
        let is_loopback = address.ip().to_canonical().is_loopback();
        if !is_loopback {
            warn!(
                "{address} is not a loopback address, and the server has no authentication or TLS"
            );
        }
        let router = build_router(state, is_loopback);
        on_ready(address)?;

        let (scheduler_guard, scheduler_exit) = oneshot::channel::<()>();
        let shutdown = async {
            tokio::select! {
                _ = stop_receiver => info!("stopping once the accepted requests are answered"),
                _ = scheduler_exit => {}
            }
        };
        let serve_http = async move {
            tokio::select! {
                () = serve_connections(listener, router, limits, shutdown) => Ok(()),
                Ok(()) = abort_receiver => Err(anyhow!("a second signal dropped the open requests")),
            }
        };
        // Dropping the runtime drops the last sender of jobs, which ends the scheduler.
        let http_thread = thread::Builder::new()
            .spawn(move || runtime.block_on(serve_http))
            .context("cannot start the HTTP thread")?;
        let scheduler_result = scheduler.run(job_receiver);
        drop(scheduler_guard);
        let http_result = http_thread.join().ok();
        scheduler_result.and(http_result.context("the HTTP thread panicked")?)
    }
}
