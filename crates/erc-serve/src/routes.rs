//! The routes and their handlers.

use std::net::IpAddr;
use std::sync::Arc;
use std::sync::mpsc::Sender;

use axum::body::{Bytes, HttpBody};
use axum::extract::{DefaultBodyLimit, FromRequest, Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::middleware::map_request;
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, get, post};
use axum::{Json, Router};
use erc_data::{Conversation, RoleMap};
use serde_json::{Value, json};
use tokio::sync::Semaphore;
use tokio::time::timeout;

use crate::error::ApiError;
use crate::limits::Limits;
use crate::model::Predictions;
use crate::openapi::build_description;
use crate::request::parse_conversation;
use crate::response::LabelResponse;
use crate::scheduler::Job;

/// What the handlers share.
pub(crate) struct AppState {
    pub(crate) labels: Vec<String>,
    pub(crate) role_map: RoleMap,
    pub(crate) limits: Limits,
    pub(crate) jobs: Sender<Job>,
    /// One permit for each free slot of the queue.
    pub(crate) queue_permits: Arc<Semaphore>,
}

type SharedState = Arc<AppState>;

pub(crate) fn list_routes() -> [(&'static str, MethodRouter<SharedState>); 3] {
    [
        ("/health", get(get_health)),
        ("/label", post(label_messages)),
        ("/openapi.json", get(get_description)),
    ]
}

pub(crate) fn build_router(state: AppState, is_loopback: bool) -> Router {
    let mut router = Router::new();
    for (path, handler) in list_routes() {
        router = router.route(path, handler);
    }
    let routes = "the routes are POST /label, GET /health and GET /openapi.json";
    router = router
        .fallback(move || async move {
            ApiError::new(StatusCode::NOT_FOUND, format!("unknown path; {routes}"))
        })
        .method_not_allowed_fallback(move || async move {
            let message = format!("wrong method; {routes}");
            ApiError::new(StatusCode::METHOD_NOT_ALLOWED, message)
        })
        .layer(DefaultBodyLimit::max(state.limits.max_body_bytes));
    if is_loopback {
        router = router.layer(map_request(check_host));
    }
    router.with_state(Arc::new(state))
}

/// Stops DNS rebinding, in which a web page reaches a loopback server under the page's own domain.
async fn check_host(request: Request) -> Result<Request, ApiError> {
    if (request.headers().get_all(header::HOST).iter()).all(is_loopback_host) {
        return Ok(request);
    }
    let message = "the Host header must be localhost or a loopback address, since the server \
                   listens on loopback; a proxy must rewrite it";
    Err(ApiError::new(StatusCode::FORBIDDEN, message))
}

fn is_loopback_host(value: &HeaderValue) -> bool {
    Authority::try_from(value.as_bytes()).is_ok_and(|authority| {
        let host = authority.host().trim_matches(['[', ']']);
        let is_loopback = |address: IpAddr| address.to_canonical().is_loopback();
        host.eq_ignore_ascii_case("localhost") || host.parse().is_ok_and(is_loopback)
    })
}

async fn get_health(State(state): State<SharedState>) -> Json<Value> {
    let queue_length = state.limits.max_queue_length - state.queue_permits.available_permits();
    Json(json!({ "status": "ok", "labels": state.labels, "queue_length": queue_length }))
}

async fn get_description(State(state): State<SharedState>) -> Json<Value> {
    Json(build_description(&state.labels, &state.limits))
}

async fn label_messages(
    State(state): State<SharedState>,
    request: Request,
) -> Result<Response, ApiError> {
    check_content_type(request.headers())?;
    let conversation = {
        let body = read_body(request, &state.limits).await?;
        parse_conversation(&body, state.limits.max_message_count, &state.role_map)?
    };
    let predictions = if conversation.turns.is_empty() {
        Predictions::default()
    } else {
        submit_job(conversation, &state).await?
    };
    Ok(Json(LabelResponse::new(&state.labels, &predictions)).into_response())
}

/// A web page cannot send this type to another origin without a CORS preflight, which is refused.
fn check_content_type(headers: &HeaderMap) -> Result<(), ApiError> {
    let value = headers.get(header::CONTENT_TYPE);
    let media_type = value.and_then(|value| value.to_str().ok()?.split(';').next());
    if media_type.is_some_and(|name| name.trim().eq_ignore_ascii_case("application/json")) {
        return Ok(());
    }
    let message = "the Content-Type header must be application/json";
    Err(ApiError::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, message))
}

async fn read_body(request: Request, limits: &Limits) -> Result<Bytes, ApiError> {
    let reject_size = || {
        let message = format!(
            "the body exceeds the limit of {} bytes; send only the latest messages, or raise \
             --max-body-bytes",
            limits.max_body_bytes
        );
        ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, message)
    };
    if request.body().size_hint().lower() > limits.max_body_bytes as u64 {
        return Err(reject_size());
    }
    match timeout(limits.client_timeout, Bytes::from_request(request, &())).await {
        Ok(Ok(body)) => Ok(body),
        Ok(Err(error)) if error.status() == StatusCode::PAYLOAD_TOO_LARGE => Err(reject_size()),
        Ok(Err(_)) => {
            let message = "the body is incomplete, or its chunked encoding is invalid";
            Err(ApiError::new(StatusCode::BAD_REQUEST, message))
        }
        Err(_) => {
            let message = format!("the body did not arrive within {:?}", limits.client_timeout);
            Err(ApiError::new(StatusCode::REQUEST_TIMEOUT, message))
        }
    }
}

/// If the client disconnects, this future is dropped, and the scheduler then skips the job.
async fn submit_job(conversation: Conversation, state: &AppState) -> Result<Predictions, ApiError> {
    let Ok(permit) = state.queue_permits.clone().try_acquire_owned() else {
        let message = format!(
            "the queue is at its limit of {} requests; retry later, or raise --max-queue",
            state.limits.max_queue_length
        );
        return Err(ApiError::new(StatusCode::SERVICE_UNAVAILABLE, message));
    };
    let (job, reply_receiver) = Job::new(conversation, permit);
    // If the scheduler has stopped, the job is dropped, which the receiver reports.
    state.jobs.send(job).ok();
    match reply_receiver.await {
        Ok(Some(predictions)) => Ok(predictions),
        Ok(None) => {
            let message = "inference failed on this conversation; the server's log has the cause";
            Err(ApiError::new(StatusCode::INTERNAL_SERVER_ERROR, message))
        }
        Err(_) => {
            let message = "the model failed, so the server is stopping; retry after its restart";
            Err(ApiError::new(StatusCode::SERVICE_UNAVAILABLE, message))
        }
    }
}
