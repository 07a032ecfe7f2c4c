//! `erc train`, `predict` and `inspect`, end to end.

mod backbones;
mod causal;
#[path = "../common/mod.rs"]
mod common;
mod defaults;
mod emotion_encoder;
mod guide;
mod helpdesk;
mod inspect;
mod interruption;
mod kept_columns;
mod label_sources;
mod models;
mod precision;
mod saving;
mod serve;
mod stored_settings;
mod suggest;
mod summary;
mod summary_page;
mod support;
mod toy_data;
