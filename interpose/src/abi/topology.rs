//! Queries of virtual topologies, for the neighborhood collectives.

use std::ffi::c_int;

use super::{
    arguments::{Handle, LocalRank},
    constants::Abi,
    pmpi::{QueryError, pmpi_call, pmpi_query},
};

impl Abi {
    /// Returns the destinations of a neighborhood collective on `comm`, in the order of the send buffer.
    ///
    /// # Safety
    ///
    /// `comm` is a valid communicator of this ABI that has a topology, and `rank` is this process's rank in it.
    pub unsafe fn list_neighbors(self, comm: Handle, rank: LocalRank) -> Result<Vec<LocalRank>, QueryError> {
        let constants = self.get_constants();
        // SAFETY: `comm` is valid, and each function is called only for its own kind of topology. `MPI_GRAPH` is the
        // only remaining kind.
        let neighbors = unsafe {
            match pmpi_query!(Topo_test(comm => Handle) -> c_int)? {
                topology if topology == constants.cart => list_cartesian_neighbors(comm),
                topology if topology == constants.dist_graph => list_distributed_graph_neighbors(comm),
                _ => list_graph_neighbors(comm, rank),
            }
        }?;
        Ok(neighbors.into_iter().map(LocalRank).collect())
    }
}

/// # Safety
///
/// `comm` is a valid communicator with an `MPI_CART` topology.
unsafe fn list_cartesian_neighbors(comm: Handle) -> Result<Vec<c_int>, QueryError> {
    // SAFETY: `comm` is Cartesian.
    let dimension_count = unsafe { pmpi_query!(Cartdim_get(comm => Handle) -> c_int) }?;
    let mut neighbors = Vec::new();
    for dimension in 0..dimension_count {
        let mut source = 0;
        // SAFETY: `comm` is Cartesian, and `dimension` is less than its number of dimensions.
        let destination = unsafe {
            pmpi_query!(Cart_shift(comm => Handle, dimension => c_int, 1 => c_int, &raw mut source => *mut c_int)
                -> c_int)
        }?;
        neighbors.extend([source, destination]);
    }
    Ok(neighbors)
}

/// # Safety
///
/// `comm` is a valid communicator with an `MPI_DIST_GRAPH` topology.
unsafe fn list_distributed_graph_neighbors(comm: Handle) -> Result<Vec<c_int>, QueryError> {
    let (mut in_degree, mut out_degree) = (0, 0);
    // SAFETY: `comm` is a distributed graph.
    unsafe {
        pmpi_query!(Dist_graph_neighbors_count(comm => Handle, &raw mut in_degree => *mut c_int,
            &raw mut out_degree => *mut c_int) -> c_int)
    }?;
    let [mut sources, mut source_weights, mut destinations, mut destination_weights] =
        [in_degree, in_degree, out_degree, out_degree].map(allocate_padded_array);
    // SAFETY: `comm` is a distributed graph, and each array is longer than the degree that is passed with it.
    unsafe {
        pmpi_call!(Dist_graph_neighbors(comm => Handle,
            in_degree => c_int, sources.as_mut_ptr() => *mut c_int, source_weights.as_mut_ptr() => *mut c_int,
            out_degree => c_int, destinations.as_mut_ptr() => *mut c_int,
            destination_weights.as_mut_ptr() => *mut c_int))
    }?;
    destinations.truncate(out_degree as usize);
    Ok(destinations)
}

/// # Safety
///
/// `comm` is a valid communicator with an `MPI_GRAPH` topology, and `rank` is one of its ranks.
unsafe fn list_graph_neighbors(comm: Handle, rank: LocalRank) -> Result<Vec<c_int>, QueryError> {
    // SAFETY: `comm` is a graph that contains `rank`.
    let degree = unsafe { pmpi_query!(Graph_neighbors_count(comm => Handle, rank => LocalRank) -> c_int) }?;
    let mut neighbors = allocate_padded_array(degree);
    // SAFETY: `comm` is a graph that contains `rank`, and the array is longer than `degree`.
    unsafe {
        pmpi_call!(Graph_neighbors(comm => Handle, rank => LocalRank, degree => c_int,
            neighbors.as_mut_ptr() => *mut c_int))
    }?;
    neighbors.truncate(degree as usize);
    Ok(neighbors)
}

/// Allocates one element more than `length`: the dangling pointer of an empty `Vec` could equal `MPI_UNWEIGHTED`.
fn allocate_padded_array(length: c_int) -> Vec<c_int> {
    vec![0; length as usize + 1]
}
