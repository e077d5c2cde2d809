//! Non-hierarchical networks: tori and distance matrices.

use gamap_io::{MAX_RANKS, check_count};
use serde::{Deserialize, Serialize};

use super::link::{Link, check_distance};
use crate::{Result, bail};

/// The network between the outermost groups of a machine.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Fabric {
    /// A torus.
    Torus(Torus),
    /// A distance matrix with no known structure.
    Matrix {
        /// The number of rows, and of columns.
        size: usize,
        /// The distances in row-major order. They need not be symmetric.
        distances: Vec<f64>,
    },
}

/// A torus of any dimension. The machine may occupy a subset of its positions.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Torus {
    /// The length of each dimension, fastest-varying first.
    pub sizes: Vec<u32>,
    /// The distance of one hop.
    pub hop_distance: f64,
    /// The speed of one hop.
    pub link: Link,
    /// The linear position of each outermost group: x + X * (y + Y * z).
    pub positions: Vec<u32>,
}

impl Torus {
    /// Returns the coordinate of a linear `position` in each dimension.
    pub fn get_coordinates(&self, position: u32) -> impl Iterator<Item = u32> {
        self.sizes.iter().scan(position, |quotient, size| {
            let coordinate = *quotient % size;
            *quotient /= size;
            Some(coordinate)
        })
    }

    /// Returns the length of the shortest path between two linear positions.
    pub fn count_hops(&self, from: u32, to: u32) -> u32 {
        let offsets = self.get_coordinates(from).zip(self.get_coordinates(to)).map(|(a, b)| a.abs_diff(b));
        offsets.zip(&self.sizes).map(|(offset, size)| offset.min(size - offset)).sum()
    }

    fn check_invariants(&self, group_count: usize) -> Result<()> {
        let size_product = self.sizes.iter().fold(1u64, |product, &size| product.saturating_mul(size.into()));
        let position_count = check_count("the product of the torus `sizes`", size_product, MAX_RANKS)?;
        if self.positions.len() != group_count {
            bail!(
                Inconsistent,
                "torus `positions` has length {}; expected {group_count}, one per outermost group",
                self.positions.len()
            );
        }
        if let Some(position) = self.positions.iter().find(|&&position| position as usize >= position_count) {
            bail!(InvalidValue, "torus position is {position}; expected a position below {position_count}");
        }
        check_distance(self.hop_distance)?;
        self.link.check_ranges()
    }
}

impl Fabric {
    /// Returns the distance from one outermost group to another.
    pub fn get_distance(&self, from: u32, to: u32) -> f64 {
        let (from, to) = (from as usize, to as usize);
        match self {
            Self::Torus(torus) => {
                torus.hop_distance * f64::from(torus.count_hops(torus.positions[from], torus.positions[to]))
            }
            Self::Matrix { size, distances } => distances[from * size + to],
        }
    }

    pub(super) fn check_invariants(&self, group_count: usize) -> Result<()> {
        match self {
            Self::Torus(torus) => torus.check_invariants(group_count),
            Self::Matrix { size, distances } => check_matrix(*size, distances, group_count),
        }
    }
}

fn check_matrix(size: usize, distances: &[f64], group_count: usize) -> Result<()> {
    if size != group_count || distances.len() != size * size {
        bail!(
            Inconsistent,
            "the matrix has size {size} and {} distances; expected {group_count} rows of {group_count} distances",
            distances.len()
        );
    }
    for (index, &distance) in distances.iter().enumerate() {
        check_distance(distance).map_err(|error| {
            error.with_context(format_args!("row {}, column {}", index / size + 1, index % size + 1))
        })?;
    }
    Ok(())
}
