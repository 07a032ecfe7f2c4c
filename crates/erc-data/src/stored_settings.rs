//! The settings for reading a user's file that a model or a run may store.

use erc_io::read::TableLayout;
use serde::{Deserialize, Serialize};

use crate::{LoadOptions, RoleMap};

/// The header, the sheet and the role map of a training file, without any speaker's name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct StoredReadSettings {
    #[serde(flatten)]
    layout: TableLayout,
    #[serde(skip_serializing_if = "RoleMap::is_empty")]
    roles: RoleMap,
}

impl StoredReadSettings {
    /// Whether no setting was given.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

impl LoadOptions {
    /// The settings to store with a model or with predictions.
    pub fn to_stored_settings(&self) -> StoredReadSettings {
        StoredReadSettings {
            layout: self.read_options.merge_layouts(),
            roles: self.role_map.redact_speakers(),
        }
    }

    /// Applies `stored` where these options have no value of their own.
    #[must_use]
    pub fn with_stored_settings(mut self, stored: StoredReadSettings) -> Self {
        self.read_options.stored = stored.layout;
        self.role_map = stored.roles.override_with(self.role_map);
        self
    }
}
