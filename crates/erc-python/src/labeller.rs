//! The class `erc._native.Labeller`, which passes each call to its worker thread.

use std::path::PathBuf;

use erc_data::{Columns, CorpusSpec, ResourceStore, RoleMap, RowPrediction};
use erc_infer::TableLabeller;
use pyo3::prelude::*;

use crate::opening::open_labeller;
use crate::settings::Settings;
use crate::worker::Worker;

#[pyclass(frozen, module = "erc._native")]
pub struct Labeller {
    worker: Worker<TableLabeller>,
    #[pyo3(get)]
    labels: Vec<String>,
    #[pyo3(get)]
    cross_validation: Option<String>,
}

#[pymethods]
impl Labeller {
    #[new]
    fn new(python: Python<'_>, settings: Settings) -> PyResult<Self> {
        let (worker, (labels, cross_validation)) = Worker::start(python, move |cancellation| {
            let (labeller, cross_validation) = open_labeller(&settings, cancellation)?;
            let labels = labeller.labeller().labels().to_vec();
            Ok((labeller, (labels, cross_validation)))
        })?;
        Ok(Self {
            worker,
            labels,
            cross_validation,
        })
    }

    /// Labels the rows of the JSON `content`, which errors call `name`.
    fn predict(
        &self,
        python: Python<'_>,
        name: &str,
        content: &[u8],
        columns: Vec<String>,
        roles: Vec<String>,
    ) -> PyResult<Vec<RowPrediction>> {
        let input = CorpusSpec::from_json(name, content);
        self.worker.run(python, move |labeller, cancellation| {
            let (columns, roles) = (Columns::parse(&columns)?, RoleMap::parse(&roles)?);
            let store = ResourceStore::from_env();
            labeller.label_table(&input, columns, roles, &store, || cancellation.check())
        })
    }

    fn save(&self, python: Python<'_>, directory: PathBuf, force: bool) -> PyResult<()> {
        (self.worker).run(python, move |labeller, _| labeller.save(&directory, force))
    }
}
