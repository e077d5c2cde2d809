//! The latency, bandwidth and distance of a connection.

use serde::{Deserialize, Serialize};

use crate::{Result, bail};

/// The maximum number of parallel links in an [`Uplink`].
pub const MAX_LINKS_PER_UPLINK: u32 = 4096;

/// The speed of a connection.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Link {
    /// The one-way time of an empty message, in seconds.
    pub latency: f64,
    /// Bytes per second in each direction.
    pub bandwidth: f64,
}

impl Link {
    pub(super) fn check_ranges(&self) -> Result<()> {
        let Self { latency, bandwidth } = *self;
        if !(latency.is_finite() && latency >= 0.0 && is_valid_bandwidth(bandwidth)) {
            bail!(
                InvalidValue,
                "invalid link: latency is {latency} s and bandwidth is {bandwidth} B/s; expected latency >= 0 and \
                 bandwidth > 0"
            );
        }
        Ok(())
    }
}

/// The parallel links from a group to the next level.
///
/// Routing is destination-mod-k: a message takes link number (address of the destination node) mod `link_count`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Uplink {
    /// The number of links.
    #[serde(rename = "lanes")]
    pub link_count: u32,
    /// Bytes per second of each link, in each direction.
    pub bandwidth: f64,
}

impl Uplink {
    pub(super) fn check_ranges(&self) -> Result<()> {
        let Self { link_count, bandwidth } = *self;
        if !((1..=MAX_LINKS_PER_UPLINK).contains(&link_count) && is_valid_bandwidth(bandwidth)) {
            bail!(
                InvalidValue,
                "invalid uplink: `lanes` is {link_count} and bandwidth is {bandwidth} B/s; expected 1 to \
                 {MAX_LINKS_PER_UPLINK} lanes and bandwidth > 0"
            );
        }
        Ok(())
    }
}

/// Rounds to three significant digits, which is the precision of a measurement and keeps machine.json readable.
pub fn round_measurement(value: f64) -> f64 {
    format!("{value:.2e}").parse().unwrap_or(value)
}

fn is_valid_bandwidth(bandwidth: f64) -> bool {
    bandwidth.is_finite() && bandwidth > 0.0
}

pub(super) fn check_distance(distance: f64) -> Result<()> {
    if !(distance.is_finite() && distance >= 0.0) {
        bail!(InvalidValue, "distance is {distance}; expected a finite number >= 0");
    }
    Ok(())
}
