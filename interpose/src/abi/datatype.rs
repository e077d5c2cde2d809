//! Queries of datatypes and of the reduction operators on them.

use std::ffi::c_int;

use gamap_dump::Operator;

use super::{
    arguments::Handle,
    constants::Abi,
    pmpi::{QueryError, pmpi_invoke, pmpi_query},
};

/// Returns the number of bytes of data in `datatype`.
///
/// # Safety
///
/// `datatype` is a valid datatype.
pub unsafe fn get_type_size(datatype: Handle) -> Result<u64, QueryError> {
    // SAFETY: `datatype` is valid, and `MPI_Count` is 64 bits wide in every supported ABI.
    let size = unsafe { pmpi_query!(Type_size_x(datatype => Handle) -> i64) }?;
    u64::try_from(size).map_err(|_| QueryError)
}

impl Abi {
    /// Returns whether `op` is predefined, commutative or neither.
    ///
    /// # Safety
    ///
    /// `op` is a valid operator of this ABI.
    pub unsafe fn classify_operator(self, op: Handle) -> Result<Operator, QueryError> {
        // SAFETY: `op` is valid.
        let object_id = unsafe { self.get_operator_id(op) }?;
        if self.get_constants().predefined_operators.contains(&object_id) {
            return Ok(Operator::Predefined);
        }
        // SAFETY: `op` is valid.
        let is_commutative = unsafe { pmpi_query!(Op_commutative(op => Handle) -> c_int) }? != 0;
        Ok(if is_commutative { Operator::Commutative } else { Operator::NonCommutative })
    }

    /// Returns whether `op` is `MPI_NO_OP`.
    ///
    /// # Safety
    ///
    /// `op` is a valid operator of this ABI.
    pub unsafe fn is_no_op(self, op: Handle) -> bool {
        // SAFETY: `op` is valid.
        let object_id = unsafe { self.get_operator_id(op) };
        object_id == Ok(self.get_constants().no_op)
    }

    /// # Safety
    ///
    /// `op` is a valid operator of this ABI.
    unsafe fn get_operator_id(self, op: Handle) -> Result<usize, QueryError> {
        if self != Self::OpenMpi {
            return Ok(self.normalize_handle(op));
        }
        // SAFETY: `op` is valid, and Open MPI defines `PMPI_Op_c2f` as a function.
        let fortran_handle = unsafe { pmpi_invoke!(Op_c2f(op => Handle) -> c_int) }?;
        Ok(fortran_handle as usize)
    }
}
