//! The arguments of `erc.Labeller`, and their conversion to the libraries' options.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use erc_data::{CorpusSpec, LabelMap, LoadOptions, RoleMap};
use erc_infer::{BlankLabels, LabelDefinition, LabellerOptions, SupportOptions};
use erc_io::read::TableLayout;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

/// `_labeller.py` documents the fields. Mappings arrive as the command line's `KEY=VALUE` strings.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Settings {
    model: Option<PathBuf>,
    support: Vec<SupportSource>,
    labels: Vec<(String, String)>,
    pub columns: Vec<String>,
    header: Option<Vec<String>>,
    sheet: Option<String>,
    roles: Vec<String>,
    label_map: Vec<String>,
    background: Vec<String>,
    no_background: bool,
    blanks: Option<String>,
    pub ignore_roles: bool,
    causal: bool,
    encoder: Option<String>,
    precision: Option<String>,
    gpu_index: Option<usize>,
    pub offline: bool,
    pub configures_threads: bool,
}

/// A name with its JSON, or else a path or a corpus's name. It holds no Python object, since the
/// worker thread drops it.
struct SupportSource(String, Option<Vec<u8>>);

impl FromPyObject<'_, '_> for SupportSource {
    type Error = PyErr;

    fn extract(value: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let (name, json): (String, Option<PyBackedBytes>) = value.extract()?;
        Ok(Self(name, json.map(|json| json.to_vec())))
    }
}

impl Settings {
    /// Whether the labels come from the arguments, and not from the model.
    pub fn has_own_labels(&self) -> bool {
        !self.support.is_empty() || !self.labels.is_empty()
    }

    /// Rejects the arguments that would be ignored.
    pub fn check(&self) -> Result<()> {
        ensure!(
            self.model.is_some() || self.has_own_labels(),
            "a labeller needs `model`, `support` or `labels`"
        );
        let (has_background, has_blanks) = (!self.background.is_empty(), self.blanks.is_some());
        for (name, is_set) in [
            ("columns", !self.columns.is_empty()),
            ("header", self.header.is_some()),
            ("sheet", self.sheet.is_some()),
            ("blanks", has_blanks),
        ] {
            ensure!(
                !is_set || !self.support.is_empty(),
                "`{name}` requires `support`, which it describes"
            );
        }
        for (name, is_set) in [
            ("background", has_background),
            ("no_background", self.no_background),
            ("label_map", !self.label_map.is_empty()),
        ] {
            ensure!(
                !is_set || self.has_own_labels(),
                "`{name}` requires `support` or `labels`"
            );
        }
        ensure!(
            !self.no_background || !(has_background || has_blanks),
            "`no_background` cannot be used with `background` or `blanks`"
        );
        ensure!(
            !self.ignore_roles || self.roles.is_empty(),
            "`ignore_roles` cannot be used with `roles`"
        );
        Ok(())
    }

    pub fn to_labeller_options(&self) -> Result<LabellerOptions> {
        let parse_precision = |name: &str| {
            let precision = serde_json::from_value(name.into()).ok();
            precision.with_context(|| {
                format!("`precision` is `{name}`; expected auto, fp32, bf16 or int8")
            })
        };
        Ok(LabellerOptions {
            model_directory: self.model.clone(),
            encoder: self.encoder.clone().map(Into::into),
            precision: self.precision.as_deref().map(parse_precision).transpose()?,
            gpu_index: self.gpu_index,
            causal: self.causal,
        })
    }

    /// Returns the model's `options` with these arguments, apart from `columns`.
    pub fn apply_to(&self, mut options: LoadOptions) -> Result<LoadOptions> {
        options.read_options.explicit = TableLayout {
            header: self.header.clone(),
            sheet: self.sheet.clone(),
        };
        options.label_map = LabelMap::parse(&self.label_map)?;
        options.role_map = options.role_map.override_with(RoleMap::parse(&self.roles)?);
        Ok(options)
    }

    pub fn to_support_options(&self) -> Result<SupportOptions> {
        let to_definition = |(name, description)| LabelDefinition { name, description };
        Ok(SupportOptions {
            background: self.background.clone(),
            no_background: self.no_background,
            blank_labels: match self.blanks.as_deref() {
                None => None,
                Some("background") => Some(BlankLabels::Background),
                Some("unlabelled") => Some(BlankLabels::Unlabelled),
                Some(other) => bail!("`blanks` is `{other}`; expected background or unlabelled"),
            },
            ignore_roles: self.ignore_roles,
            label_map: LabelMap::parse(&self.label_map)?,
            labels: self.labels.iter().cloned().map(to_definition).collect(),
        })
    }

    pub fn list_support_specs(&self) -> Result<Vec<CorpusSpec>> {
        let to_spec = |SupportSource(name, json): &SupportSource| match json {
            Some(json) => Ok(CorpusSpec::from_json(name, json)),
            None => name.parse(),
        };
        self.support.iter().map(to_spec).collect()
    }
}
