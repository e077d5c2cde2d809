//! The interface between the probe and a transport.

use std::time::Duration;

use gamap_model::{Result, UnitId, bail};

/// The unit that starts an exchange, and its peer.
pub type UnitPair = (UnitId, UnitId);

/// Times messages between units. The pairs of one call are disjoint, and run concurrently.
pub trait Timer {
    /// Returns, for each pair, the minimum one-way time in seconds over a few ping-pongs of `message_bytes`.
    fn measure_ping_pong(&mut self, pairs: &[UnitPair], message_bytes: usize) -> Result<Vec<f64>>;

    /// Returns, for each pair, the bytes per second delivered from its first unit to its second during `duration`.
    ///
    /// The probe does not call it if [`minimize_traffic`](crate::ProbeSettings::minimize_traffic) is set.
    fn measure_stream(&mut self, _pairs: &[UnitPair], _message_bytes: usize, _duration: Duration) -> Result<Vec<f64>> {
        bail!(Unsupported, "this timer does not implement measure_stream; set minimize_traffic")
    }
}
