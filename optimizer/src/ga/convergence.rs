//! The history of the best cost, and stall detection.

use gamap_model::mapping::ConvergencePoint;

use super::Settings;

/// Records the best cost over the generations.
pub(super) struct ConvergenceTracker<'a> {
    settings: &'a Settings,
    pub history: Vec<ConvergencePoint>,
    /// The last point at which the cost fell by more than `min_relative_improvement`.
    last_improvement: ConvergencePoint,
}

impl<'a> ConvergenceTracker<'a> {
    pub fn new(settings: &'a Settings, initial: ConvergencePoint) -> Self {
        Self { settings, history: Vec::new(), last_improvement: initial }
    }

    /// Records the current best cost. The history keeps one point per generation after generation 0.
    pub fn record_point(&mut self, point: ConvergencePoint) {
        if self.history.last().is_none_or(|last| point.value < last.value) {
            self.history.pop_if(|last| last.generation == point.generation && point.generation > 0);
            self.history.push(point);
        }
        if point.value < self.last_improvement.value * (1.0 - self.settings.parameters.min_relative_improvement) {
            self.last_improvement = point;
        }
    }

    /// Returns whether the search has stalled for `max_stall_generations`, and for as long as it had been improving.
    pub fn is_stalled(&self, generation: u64) -> bool {
        let stall_limit = self.settings.max_stall_generations.max(self.last_improvement.generation);
        generation - self.last_improvement.generation >= stall_limit
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stall_limit_grows_with_last_significant_improvement() {
        let settings = Settings { max_stall_generations: 5, ..Settings::default() };
        let mut tracker = ConvergenceTracker::new(&settings, ConvergencePoint { generation: 0, value: 100.0 });
        tracker.record_point(ConvergencePoint { generation: 3, value: 99.99 });
        assert_eq!([4, 5].map(|generation| tracker.is_stalled(generation)), [false, true]);
        tracker.record_point(ConvergencePoint { generation: 8, value: 99.9 });
        assert_eq!([15, 16].map(|generation| tracker.is_stalled(generation)), [false, true]);
    }
}
