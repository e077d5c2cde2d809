//! The continuation that a wrapper passes to its body.

use std::ffi::c_int;

/// Calls the next definition of the wrapped function with the program's arguments, and returns its error code. It
/// must be called exactly once, before the wrapper returns.
pub type Forward<'a> = &'a mut dyn FnMut() -> c_int;
