//! The native half of the Python package. `landql/` wraps it.

mod calls;
mod capsule;
mod cluster;
mod cursor;
mod explorer;
mod handle;
mod search;

use std::ffi::OsString;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

/// The same as the command's, in `src/main.rs`.
#[cfg(target_os = "linux")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Runs the `landql` command on its arguments, and gives its exit status. `interpreter` is the
/// start of a command line that would run it again.
#[pyfunction]
fn command(py: Python, arguments: Vec<OsString>, interpreter: Vec<OsString>) -> u8 {
    py.detach(|| landql::cli::main(arguments, &interpreter))
}

/// A figure's SVG as the file with that ending, and any note on it.
#[pyfunction]
fn print_figure(py: Python, svg: &str, ending: &str) -> PyResult<(Vec<u8>, Option<String>)> {
    let format = landql::PrintFormat::with_ending(ending)
        .ok_or_else(|| PyValueError::new_err("a figure is printed as png or pdf"))?;
    let printed = py.detach(|| format.print(svg)).map_err(|error| calls::raised(py, &error, ""))?;
    Ok((printed.bytes, printed.note))
}

#[pymodule]
mod _landql {
    use pyo3::prelude::*;

    #[pymodule_export]
    use super::calls::note_fork;
    #[pymodule_export]
    use super::cluster::serve;
    #[pymodule_export]
    use super::command;
    #[pymodule_export]
    use super::cursor::{Batches, Cursor};
    #[pymodule_export]
    use super::explorer::Server;
    #[pymodule_export]
    use super::handle::Handle;
    #[pymodule_export]
    use super::print_figure;
    #[pymodule_export]
    use super::search::Table;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_init]
    fn init(_module: &Bound<PyModule>) -> PyResult<()> {
        landql::trace::print_spans_if_asked();
        Ok(())
    }
}
