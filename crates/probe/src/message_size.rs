//! Selects the message size for bandwidth measurements.

use gamap_hierarchy::{ItemId, ItemPair};
use gamap_model::Result;
use rand::seq::SliceRandom;

use crate::session::{MessageSize, Session};

/// The size under `minimize_traffic`. It still exceeds the burst that a rate limiter passes at full speed.
const REDUCED_MESSAGE_BYTES: usize = 32 << 10;
const MIN_MESSAGE_BYTES: usize = 64 << 10;
const MAX_MESSAGE_BYTES: usize = 1 << 20;
/// A transfer of this duration is dominated by bandwidth, even after a rendezvous handshake.
const TARGET_TRANSFER_SECONDS: f64 = 100e-6;
/// Enlarging the message for a fast link must not make a transfer on a slow link longer than this.
const MAX_TRANSFER_SECONDS: f64 = 2e-3;
const CALIBRATION_PAIR_COUNT: usize = 6;

/// Sets the smallest sufficient size of large messages, by measuring a few pairs of the first `item_count` items.
pub(crate) fn calibrate_large_message_size(session: &mut Session, item_count: usize) -> Result<()> {
    let minimize_traffic = session.settings.minimize_traffic;
    session.set_large_message_bytes(if minimize_traffic { REDUCED_MESSAGE_BYTES } else { MIN_MESSAGE_BYTES });
    let mut items: Vec<ItemId> = ItemId::iter_range(item_count).collect();
    // The first two items are the most likely to be near each other, and random ones to be far apart.
    items[item_count.min(2)..].shuffle(&mut session.rng);
    let pairs: Vec<ItemPair> = items.array_windows().take(CALIBRATION_PAIR_COUNT).map(|&[a, b]| (a, b)).collect();
    session.begin_stage("calibrating message size", pairs.len());
    let (mut min_transfer_time, mut max_time) = (f64::INFINITY, 0.0f64);
    for pair in pairs {
        if minimize_traffic || session.has_discovery_timed_out() {
            break;
        }
        let small_time = session.measure_in_isolation(pair, MessageSize::Small)?;
        let large_time = session.measure_in_isolation(pair, MessageSize::Large)?;
        min_transfer_time = min_transfer_time.min((large_time - small_time).max(large_time / 8.0));
        max_time = max_time.max(large_time);
        session.advance_progress(1);
    }
    let scale_factor = (TARGET_TRANSFER_SECONDS / min_transfer_time)
        .min(MAX_TRANSFER_SECONDS / max_time)
        .clamp(1.0, (MAX_MESSAGE_BYTES / MIN_MESSAGE_BYTES) as f64);
    if scale_factor >= 2.0 {
        session.set_large_message_bytes(MIN_MESSAGE_BYTES * (scale_factor as usize).next_power_of_two());
    }
    Ok(())
}
