//! Verified HTTP downloads, and files from the Hugging Face hub.

mod download;
mod http;
mod hub;
mod hub_cache;
mod hub_format;
mod hub_settings;
#[cfg(test)]
mod hub_tests;
mod partial;
mod retry;
mod shards;

pub use download::{
    Download, DownloadProgress, Downloader, NotDownloaded, ProgressCallback, Verification,
};
pub use hub::HubModel;
pub use hub_settings::HubSettings;
pub use shards::WeightPaths;
