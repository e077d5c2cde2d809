//! The best infeasible mappings of a search, which show whether a constraint restricted its result.

use std::{
    collections::BTreeMap,
    sync::{Mutex, MutexGuard, PoisonError},
};

use gamap_model::mapping::ConstraintKind;

use crate::mapping::{indices::SlotId, instance::Instance};

/// A mapping with its integer cost. Ties in cost are ordered too, so the minimum does not depend on thread timing.
type RankedMapping = (i64, Vec<SlotId>);

/// For each kind of constraint, the mapping with the lowest Z that violated it.
#[derive(Default)]
pub(super) struct ViolationLog(Mutex<BTreeMap<ConstraintKind, RankedMapping>>);

impl ViolationLog {
    pub fn record_mapping(&self, kind: ConstraintKind, instance: &Instance, slots: &[SlotId]) {
        let cost = instance.compute_integer_cost(slots);
        let mut entries = self.lock_entries();
        if entries.get(&kind).is_none_or(|(best_cost, best_slots)| (cost, slots) < (*best_cost, best_slots)) {
            entries.insert(kind, (cost, slots.to_vec()));
        }
    }

    /// Returns the kinds whose mapping satisfies `predicate`.
    pub fn filter_kinds(&self, predicate: impl Fn(&[SlotId]) -> bool) -> Vec<ConstraintKind> {
        self.lock_entries().iter().filter(|(_, (_, slots))| predicate(slots)).map(|(&kind, _)| kind).collect()
    }

    fn lock_entries(&self) -> MutexGuard<'_, BTreeMap<ConstraintKind, RankedMapping>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
