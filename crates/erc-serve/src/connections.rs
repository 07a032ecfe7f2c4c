//! Accepts connections within a limit, closes those that stall, and drains them at shutdown.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::http::StatusCode;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Semaphore, watch};
use tokio::time::{sleep, timeout};

use crate::error::ApiError;
use crate::limits::Limits;

/// How many connections past the limit are told so at a time. Others wait in the listener's backlog.
const MAX_REFUSED_CONNECTIONS: usize = 64;
/// How long a connection that is refused or closing may take to send the rest of its request.
const LINGER_TIMEOUT: Duration = Duration::from_secs(2);
/// A closing connection that sends nothing for this long has nothing left to send.
const LINGER_IDLE_TIMEOUT: Duration = Duration::from_millis(250);
/// The pause after `accept` fails, as it does while the process has no free file descriptor.
const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(50);
/// Also the limit on a request's headers.
const MAX_BUFFER_BYTES: usize = 64 << 10;

/// Serves `router` until `shutdown` completes, and then until each request in progress is answered.
pub(crate) async fn serve_connections(
    listener: TcpListener,
    router: Router,
    limits: Limits,
    shutdown: impl Future<Output = ()>,
) {
    let max_count = limits.max_connection_count;
    let refusal_router = Router::new().fallback(move || async move {
        let message = format!(
            "the server is at its limit of {max_count} connections; retry later, or raise \
             --max-connections"
        );
        ApiError::new(StatusCode::SERVICE_UNAVAILABLE, message)
    });
    let [served_permits, open_permits] = [max_count, max_count + MAX_REFUSED_CONNECTIONS]
        .map(|count| Arc::new(Semaphore::new(count)));
    let is_stopping = watch::Sender::new(false);
    let accept_connections = async {
        while let Ok(open_permit) = open_permits.clone().acquire_owned().await {
            let Ok((stream, _)) = listener.accept().await else {
                sleep(ACCEPT_RETRY_DELAY).await;
                continue;
            };
            let served_permit = served_permits.clone().try_acquire_owned();
            let (router, stall_timeout) = match served_permit {
                Ok(_) => (router.clone(), limits.client_timeout),
                Err(_) => (refusal_router.clone(), LINGER_TIMEOUT),
            };
            let is_stopping = is_stopping.subscribe();
            tokio::spawn(async move {
                serve_connection(stream, router, stall_timeout, is_stopping).await;
                drop((served_permit, open_permit));
            });
        }
    };
    tokio::select! {
        () = accept_connections => {}
        () = shutdown => {}
    }
    drop(listener);
    is_stopping.send_replace(true);
    is_stopping.closed().await;
}

async fn serve_connection(
    mut stream: TcpStream,
    router: Router,
    stall_timeout: Duration,
    mut is_stopping: watch::Receiver<bool>,
) {
    stream.set_nodelay(true).ok();
    let (router, is_handling) = (TowerToHyperService::new(router), watch::Sender::new(false));
    let service = service_fn(|request| {
        is_handling.send_replace(true);
        let (response, is_handling) = (router.call(request), is_handling.clone());
        async move {
            let response = response.await;
            is_handling.send_replace(false);
            response
        }
    });
    let serve_requests = async {
        let mut builder = http1::Builder::new();
        builder.max_buf_size(MAX_BUFFER_BYTES);
        let mut connection = pin!(builder.serve_connection(TokioIo::new(&mut stream), service));
        // An error here is the client's, and hyper has replied to it if that was possible.
        tokio::select! {
            _ = &mut connection => return,
            _ = is_stopping.changed() => connection.as_mut().graceful_shutdown(),
        }
        tokio::select! {
            _ = connection => {}
            () = wait_for_stall(is_handling.subscribe(), LINGER_TIMEOUT) => {}
        }
    };
    tokio::select! {
        () = serve_requests => {}
        () = wait_for_stall(is_handling.subscribe(), stall_timeout) => return,
    }
    timeout(LINGER_TIMEOUT, discard_input(&stream)).await.ok();
}

/// Completes once no handler has run for `stall_timeout`: the client is idle, or is slow to send
/// its headers or to read a reply.
async fn wait_for_stall(mut is_handling: watch::Receiver<bool>, stall_timeout: Duration) {
    while is_handling.wait_for(|&value| !value).await.is_ok()
        && timeout(stall_timeout, is_handling.changed()).await.is_ok()
    {}
}

/// Closing a socket with unread input resets it, and the client would lose an early reply.
async fn discard_input(stream: &TcpStream) {
    let mut buffer = vec![0; MAX_BUFFER_BYTES];
    while let Ok(Ok(())) = timeout(LINGER_IDLE_TIMEOUT, stream.readable()).await {
        match stream.try_read(&mut buffer) {
            Ok(1..) => tokio::task::yield_now().await,
            Err(error) if error.kind() == std::io::ErrorKind::WouldBlock => {}
            _ => return,
        }
    }
}
