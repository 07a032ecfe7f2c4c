//! The extension module `erc._native`, over erc-infer. The package in `python/erc` is its public API.

mod errors;
mod labeller;
mod logging;
mod opening;
mod settings;
mod worker;

use pyo3::prelude::*;

#[pymodule]
#[pyo3(name = "_native")]
fn initialise_module(module: &Bound<'_, PyModule>) -> PyResult<()> {
    let python = module.py();
    // This library has its own copy of std, so the hook is not that of the host process.
    erc_io::install_panic_hook();
    let exit_handler = wrap_pyfunction!(worker::wait_for_workers, module)?;
    (python.import("atexit")?).call_method1("register", (exit_handler,))?;
    module.add("Error", python.get_type::<errors::Error>())?;
    module.add_class::<labeller::Labeller>()?;
    module.add("__version__", env!("CARGO_PKG_VERSION"))
}
