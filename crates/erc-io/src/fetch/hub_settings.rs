//! The environment variables of the Hugging Face hub, with the precedence of `huggingface_hub`.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// A model hub and the local caches of its files.
#[derive(Clone)]
pub struct HubSettings {
    /// The base URL.
    pub endpoint: String,
    /// The access token for private and gated models.
    pub token: Option<String>,
    /// Receives downloads, in one `OWNER--MODEL` directory per model.
    pub directory: PathBuf,
    /// The cache of the official client, which is only read.
    pub client_cache: Option<PathBuf>,
    /// If set, no request is sent to the hub.
    pub offline: bool,
    /// Replaces the downloader's read timeout.
    pub read_timeout: Option<Duration>,
}

impl HubSettings {
    /// Reads the `HF_*` variables and the token file.
    pub fn from_env(directory: PathBuf) -> Self {
        let home = std::env::home_dir();
        Self::from_variables(directory, home.as_deref(), |name| std::env::var(name).ok())
    }

    pub(super) fn from_variables(
        directory: PathBuf,
        home: Option<&Path>,
        get_variable: impl Fn(&str) -> Option<String>,
    ) -> Self {
        let get_first = |names: &[&str]| {
            names
                .iter()
                .find_map(|name| trim_value(get_variable(name)?))
        };
        let get_flag = |names: &[&str]| {
            get_first(names)
                .is_some_and(|value| matches!(&*value.to_uppercase(), "1" | "ON" | "YES" | "TRUE"))
        };
        let get_path = |names: &[&str]| {
            let path = PathBuf::from(get_first(names)?);
            Some(match (path.strip_prefix("~"), home) {
                (Ok(relative), Some(home)) => home.join(relative),
                _ => path,
            })
        };
        let user_cache = get_path(&["XDG_CACHE_HOME"]).or_else(|| Some(home?.join(".cache")));
        let client_home = get_path(&["HF_HOME"]).or_else(|| Some(user_cache?.join("huggingface")));
        let get_client_path = |names: &[&str], default_name: &str| {
            get_path(names).or_else(|| Some(client_home.as_ref()?.join(default_name)))
        };
        let read_token_file =
            || trim_value(fs::read_to_string(get_client_path(&["HF_TOKEN_PATH"], "token")?).ok()?);
        let timeout_seconds =
            get_first(&["HF_HUB_DOWNLOAD_TIMEOUT"]).and_then(|value| value.parse::<u32>().ok());
        Self {
            endpoint: get_first(&["HF_ENDPOINT"])
                .unwrap_or_else(|| "https://huggingface.co".into()),
            token: get_first(&["HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"])
                .or_else(read_token_file)
                .filter(|_| !get_flag(&["HF_HUB_DISABLE_IMPLICIT_TOKEN"])),
            directory,
            client_cache: get_client_path(&["HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"], "hub"),
            offline: get_flag(&["HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"]),
            read_timeout: timeout_seconds
                .filter(|&seconds| seconds > 0)
                .map(|seconds| Duration::from_secs(seconds.into())),
        }
    }
}

fn trim_value(value: String) -> Option<String> {
    Some(value.trim().to_owned()).filter(|value| !value.is_empty())
}
