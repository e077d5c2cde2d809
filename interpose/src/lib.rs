//! libcommtrace.so: records the traffic of an MPI program by PMPI interposition.
//!
//! The library is preloaded into launchers, shells and programs of any MPI, so it references no MPI symbol at link
//! time. It sends no messages, and passes a call's arguments to MPI queries only after the MPI has accepted them.
//!
//! Each module imports only modules that are listed before it:
//!
//! | Module | Responsibility |
//! |---|---|
//! | [`runtime`] | Services that need no MPI: settings, warnings, the run identifier, the initial affinity, symbol lookup and panic handling. |
//! | [`preload`] | The library constructor, which propagates `LD_PRELOAD` through a launcher. |
//! | [`abi`] | The constants of each MPI ABI, and local queries of the program's MPI. |
//! | [`recording`] | The traffic of each kind of call, the per-thread counters and their caches. |
//! | [`output`] | The thread that writes the dump. |
//! | [`wrappers`] | The exported `MPI_` and `PMPI_` functions, which are generated from one table. |

mod abi;
mod output;
mod preload;
mod recording;
mod runtime;
mod wrappers;
