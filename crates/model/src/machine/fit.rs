//! The goodness of fit of an inferred hierarchy.

use std::fmt;

use gamap_io::quantity::format_noun_count;
use serde::{Deserialize, Serialize};

/// How closely an inferred hierarchy reproduces the measured distances.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Fit {
    /// The number of pairs that were compared with the hierarchy.
    #[serde(rename = "pairs")]
    pub pair_count: usize,
    /// The median relative error of those pairs.
    pub median_error: f64,
    /// The number of pairs that are much slower than their level, including the pairs of a slow member.
    #[serde(rename = "slow_pairs")]
    pub slow_pair_count: usize,
    /// The outliers with the highest slowdown.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub outliers: Vec<Outlier>,
}

/// A node or link that is much slower than the others at its level.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outlier {
    /// A description such as `host n7` or `the link between unit 3 and unit 9`.
    #[serde(rename = "place")]
    pub component: String,
    /// The slowdown factor.
    pub factor: f64,
}

impl Outlier {
    /// The slowdown factor from which a component is an outlier.
    pub const MIN_SLOWDOWN_FACTOR: f64 = 2.0;
}

impl fmt::Display for Fit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pairs = format_noun_count(self.pair_count, "pair", "pairs");
        write!(f, "fit: median error {:.1}% over {pairs}", 100.0 * self.median_error)?;
        if self.slow_pair_count > 0 {
            write!(
                f,
                ", of which {}",
                format_noun_count(self.slow_pair_count, "is a slow outlier", "are slow outliers")
            )?;
        }
        for Outlier { component, factor } in &self.outliers {
            write!(f, "\nslow: {component}, by {factor:.1} times")?;
        }
        Ok(())
    }
}
