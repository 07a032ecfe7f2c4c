//! Labels any number of tables with one loaded encoder, each as `erc predict` would label it.

use std::path::Path;

use anyhow::Result;
use erc_data::{
    Columns, CorpusSpec, Export, LoadOptions, ResourceStore, RoleCounts, RoleMap, RowPrediction,
};
use tracing::info;

use super::columns::resolve_columns;
use super::options::ModelInfo;
use super::output::FitReport;
use super::pipeline::Labeller;
use super::saving::SaveOptions;
use super::support_set::SupportSet;

/// How a [`TableLabeller`] reads its inputs.
pub struct TableOptions {
    /// The model's load options, with the user's apart from `columns`.
    pub load_options: LoadOptions,
    /// The mapping of the support. Like a model's, it applies where an input has its columns.
    pub columns: Option<Columns>,
    /// Whether every turn is labelled, and without its role.
    pub ignore_roles: bool,
}

/// A [`Labeller`], with what it needs to match each input's columns and roles.
pub struct TableLabeller {
    labeller: Labeller,
    model: ModelInfo,
    options: TableOptions,
    support: Option<SupportSet>,
    /// The support's own roles. An input without roles removes them from `support`.
    support_roles: Option<RoleCounts>,
    /// Whether the classifier was fitted with roles. `None` unless the last fit succeeded.
    has_fitted_roles: Option<bool>,
}

impl TableLabeller {
    /// Fits `labeller` to `support`, if there is one. `model` describes the labeller's model.
    pub fn new(
        mut labeller: Labeller,
        model: ModelInfo,
        support: Option<SupportSet>,
        mut options: TableOptions,
    ) -> Result<(Self, Option<FitReport>)> {
        // A header or a sheet describes the support, so it is no error for an input.
        options.load_options.read_options.is_shared = true;
        if options.ignore_roles {
            labeller.ignore_roles();
        }
        let mut this = Self {
            support_roles: support.as_ref().and_then(|support| support.roles.clone()),
            has_fitted_roles: None,
            labeller,
            model,
            options,
            support,
        };
        let report = this.update_fit()?;
        Ok((this, report))
    }

    /// The labeller, for its labels.
    pub fn labeller(&self) -> &Labeller {
        &self.labeller
    }

    /// Returns a prediction for each message of `input`, in row order. `columns` and `roles` take
    /// precedence over the labeller's. An error from `check_cancelled` stops it between batches.
    pub fn label_table(
        &mut self,
        input: &CorpusSpec,
        mut columns: Option<Columns>,
        roles: RoleMap,
        store: &ResourceStore,
        check_cancelled: impl Fn() -> Result<()>,
    ) -> Result<Vec<RowPrediction>> {
        if self.options.columns.is_some() {
            columns = Some(resolve_columns(input, &self.merge_load_options(), columns).columns);
        }
        let mut options = resolve_columns(input, &self.options.load_options, columns);
        options.role_map = options.role_map.override_with(roles);
        let mut export =
            Export::open_without_output(store, input, &options, self.labeller.labels())?;
        export.notes().iter().for_each(|note| info!("note: {note}"));
        self.restore_support_roles();
        match &mut self.support {
            Some(support) => support.match_roles(&mut export)?,
            None if self.options.ignore_roles => {}
            None => self.model.match_roles(&mut export, &options)?,
        }
        self.update_fit()?;
        let summary = (self.labeller)
            .label_export_with_vectors(&mut export, |_, _, _, _| check_cancelled())?;
        log_truncation(summary.truncated_turn_count, "the input");
        export.into_predictions()
    }

    /// As [`Labeller::save`]. The model does not depend on what has been labelled.
    pub fn save(&mut self, directory: &Path, force: bool) -> Result<()> {
        self.restore_support_roles();
        self.update_fit()?;
        let load_options = Some(self.merge_load_options());
        let options = SaveOptions {
            force,
            load_options,
        };
        self.labeller.save(directory, &options)
    }

    fn merge_load_options(&self) -> LoadOptions {
        let mut options = self.options.load_options.clone();
        options.columns = self.options.columns.clone().unwrap_or(options.columns);
        options
    }

    fn restore_support_roles(&mut self) {
        if let Some(support) = &mut self.support {
            support.roles.clone_from(&self.support_roles);
        }
    }

    /// Fits the support, unless the classifier already has or lacks roles as the support does.
    fn update_fit(&mut self) -> Result<Option<FitReport>> {
        let is_stale =
            |support: &&SupportSet| self.has_fitted_roles != Some(support.roles.is_some());
        let Some(support) = self.support.as_ref().filter(is_stale) else {
            return Ok(None);
        };
        self.has_fitted_roles = None;
        let report = self.labeller.fit_support(support)?;
        self.has_fitted_roles = Some(support.roles.is_some());
        log_truncation(report.truncated_turn_count, "the support");
        Ok(Some(report))
    }
}

/// Notes that `count` messages of `source` were truncated, if any were.
pub fn log_truncation(count: usize, source: &str) {
    if count > 0 {
        info!(
            "note: {count} messages of {source} exceed the encoder's token limit, and were truncated"
        );
    }
}
