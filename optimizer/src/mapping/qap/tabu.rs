//! Tabu search: each step makes the best swap, and swapping the same pair of ranks again is then tabu for a while.

use pulp::{Simd, WithSimd};
use rand::RngExt;

use super::{matrices::QapMatrices, swap_table::SwapTable};
use crate::{ga::OperatorContext, mapping::indices::SlotId};

const STEPS_PER_CLOCK_CHECK: usize = 64;

/// Leaves in `slots` the best permutation visited in `step_count` swaps.
///
/// The tenure of each swap is drawn uniformly from half of `max_tenure` to all of it, which prevents cycles.
pub(super) fn run_tabu_search(
    matrices: &QapMatrices,
    slots: &mut [SlotId],
    step_count: usize,
    max_tenure: usize,
    context: &mut OperatorContext,
) {
    pulp::Arch::new().dispatch(TabuSearch { matrices, slots, step_count, max_tenure, context });
}

/// The arguments of [`run_tabu_search`], for dispatch on the CPU's SIMD instruction set.
struct TabuSearch<'a, 'c> {
    matrices: &'a QapMatrices,
    slots: &'a mut [SlotId],
    step_count: usize,
    max_tenure: usize,
    context: &'a mut OperatorContext<'c>,
}

#[derive(Clone, Copy)]
struct TabuEntry {
    ranks: (usize, usize),
    expiry_step: usize,
}

impl WithSimd for TabuSearch<'_, '_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { matrices, slots, step_count, max_tenure, context } = self;
        let mut table = SwapTable::new(simd, matrices, slots.to_vec());
        let mut tabu_list: Vec<TabuEntry> = Vec::new();
        // Both are relative to the initial permutation.
        let (mut cost, mut best_cost) = (0.0, 0.0);
        for step in 0..step_count {
            if step.is_multiple_of(STEPS_PER_CLOCK_CHECK) && context.stop_condition.should_stop() {
                break;
            }
            if let Some((a, b, delta)) = table.find_best_swap(simd) {
                table.apply_swap(simd, a, b);
                let tenure = context.rng.random_range(max_tenure / 2..=max_tenure);
                tabu_list.push(TabuEntry { ranks: (a, b), expiry_step: step + 1 + tenure });
                cost += f64::from(delta);
            }
            if cost < best_cost {
                best_cost = cost;
                slots.copy_from_slice(&table.slots);
            }
            // A swap recomputes the deltas of both its ranks, so every active entry is marked again.
            let mut index = 0;
            while let Some(&TabuEntry { ranks: (a, b), expiry_step }) = tabu_list.get(index) {
                if expiry_step > step {
                    table.mark_tabu(a, b);
                    index += 1;
                } else {
                    table.clear_tabu(a, b);
                    tabu_list.swap_remove(index);
                }
            }
        }
    }
}
