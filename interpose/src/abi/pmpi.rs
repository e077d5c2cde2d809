//! Macros that call `PMPI_` functions by name. Each argument is written `value => type`.
//!
//! Every use needs an `unsafe` block, which asserts that the types are those of the MPI standard's C binding and that
//! the values are valid arguments.

use std::ffi::c_int;

use super::constants::MPI_SUCCESS;

/// The MPI does not define a function, or the function returned an error.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct QueryError;

/// Converts an MPI error code to a `Result`.
pub fn check_status(status: c_int) -> Result<(), QueryError> {
    if status == MPI_SUCCESS { Ok(()) } else { Err(QueryError) }
}

/// Calls a function, and returns its return value.
macro_rules! pmpi_invoke {
    ($name:ident($($value:expr => $type:ty),*) -> $return_type:ty) => {{
        type Function = unsafe extern "C-unwind" fn($($type),*) -> $return_type;
        static SYMBOL: $crate::abi::symbols::NextSymbol<Function> =
            // SAFETY: the `unsafe` block around each use of this macro asserts the signature.
            unsafe { $crate::abi::symbols::NextSymbol::new(concat!("PMPI_", stringify!($name), "\0")) };
        match SYMBOL.resolve_function() {
            Some(function) => Ok(function($($value),*)),
            None => Err($crate::abi::pmpi::QueryError),
        }
    }};
}

/// Calls a function that returns an MPI error code.
macro_rules! pmpi_call {
    ($name:ident($($value:expr => $type:ty),*)) => {
        $crate::abi::pmpi::pmpi_invoke!($name($($value => $type),*) -> std::ffi::c_int)
            .and_then($crate::abi::pmpi::check_status)
    };
}

/// Calls a function whose last parameter is an output, and returns that output. An `int` handle is written to the low
/// half of a zeroed word.
macro_rules! pmpi_query {
    ($name:ident($($value:expr => $type:ty),*) -> $output_type:ty) => {{
        let mut output: $output_type = 0;
        $crate::abi::pmpi::pmpi_call!($name($($value => $type,)* &raw mut output => *mut $output_type))
            .map(|()| output)
    }};
}

pub(super) use pmpi_call;
pub(super) use pmpi_invoke;
pub(super) use pmpi_query;
