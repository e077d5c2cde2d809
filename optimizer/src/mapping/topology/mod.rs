//! The machine as the search sees it: a hierarchy of slot ranges with integer distances, optionally over a network.

mod level;
mod network;
mod target;
mod torus;

pub(crate) use level::TopologyLevel;
pub(crate) use network::{Geometry, Network};
pub(crate) use target::TargetTopology;
pub(crate) use torus::{TorusGeometry, count_ring_hops};
