//! The exception `erc.Error`.

use pyo3::PyErr;
use pyo3::exceptions::PyException;

pyo3::create_exception!(
    erc,
    Error,
    PyException,
    "A failure, with the message that the command line prints."
);

pub fn convert_error(error: anyhow::Error) -> PyErr {
    Error::new_err(format!("{error:#}"))
}
