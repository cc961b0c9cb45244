//! Arrow's C stream interface, by which batches cross to and from Python without a copy.

#![allow(unsafe_code, reason = "this is the FFI module")]

use std::ffi::CStr;

use landql::arrow::array::RecordBatchReader;
use landql::arrow::ffi_stream::{FFI_ArrowArrayStream, RecordBatchStreamReader};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

const NAME: &CStr = c"arrow_array_stream";

pub fn export(
    py: Python<'_>,
    batches: impl RecordBatchReader + Send + 'static,
) -> PyResult<Bound<'_, PyCapsule>> {
    PyCapsule::new_with_value(py, FFI_ArrowArrayStream::new(Box::new(batches)), NAME)
}

/// The batches of any object that has `__arrow_c_stream__`.
pub fn import(source: &Bound<PyAny>) -> PyResult<RecordBatchStreamReader> {
    let capsule = source.call_method0("__arrow_c_stream__")?.cast_into::<PyCapsule>()?;
    let stream = capsule.pointer_checked(Some(NAME))?;
    // SAFETY: a capsule of this name holds a stream, which is ours to take. Taking it leaves one
    // that is marked as released, for the capsule's destructor to find.
    unsafe { RecordBatchStreamReader::from_raw(stream.as_ptr().cast()) }
        .map_err(|error| PyValueError::new_err(error.to_string()))
}
