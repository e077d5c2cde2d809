//! The operators of the published method. Gene k is the rank on slot k; a number past the last rank leaves it empty.

use rand::{RngExt, seq::SliceRandom};

use super::{
    crossover::apply_one_point_crossover, indices::SlotId, objective::ObjectiveFunction, repair::MappingRepairer,
};
use crate::ga::{Individual, OperatorContext, Problem, Replacement, Selection, Settings};

/// The generation limit of a search for which the caller sets no limit.
pub(super) const DEFAULT_GENERATIONS: u64 = 1000;

pub(super) fn create_settings() -> Settings {
    Settings {
        population_size: 64,
        selection: Selection::Roulette,
        crossover_probability: 0.8,
        mutation_probability: 0.3,
        replacement: Replacement::Annealing,
        migration_interval: 10,
        ..Settings::default()
    }
}

pub(super) struct ClassicMapping<'a> {
    objective: &'a dyn ObjectiveFunction,
    repairer: Option<&'a MappingRepairer<'a>>,
    rank_count: usize,
    slot_count: usize,
}

impl<'a> ClassicMapping<'a> {
    pub fn new(objective: &'a dyn ObjectiveFunction, repairer: Option<&'a MappingRepairer<'a>>) -> Self {
        let instance = objective.get_instance();
        Self {
            objective,
            repairer,
            rank_count: instance.graph.vertex_count(),
            slot_count: instance.topology.slot_count(),
        }
    }

    /// Returns each rank's slot, by inverting the permutation and repairing any violated constraint.
    pub fn decode_genes(&self, genes: &[u32]) -> Vec<SlotId> {
        let mut slots = vec![SlotId::default(); genes.len()];
        for (slot, &rank) in SlotId::iter_range(genes.len()).zip(genes) {
            slots[rank as usize] = slot;
        }
        slots.truncate(self.rank_count);
        match self.repairer {
            Some(repairer) => repairer.repair_mapping(slots),
            None => slots,
        }
    }
}

impl Problem for ClassicMapping<'_> {
    fn create_initial_individual(&self, _: usize, context: &mut OperatorContext) -> Individual {
        let mut genes: Vec<u32> = (0..self.slot_count as u32).collect();
        genes.shuffle(&mut context.rng);
        self.improve_and_evaluate(genes, context)
    }

    fn apply_crossover(&self, first: &Individual, second: &Individual, context: &mut OperatorContext) -> Vec<Vec<u32>> {
        let cut_point = context.rng.random_range(0..first.genes.len());
        vec![
            apply_one_point_crossover(&first.genes, &second.genes, cut_point),
            apply_one_point_crossover(&second.genes, &first.genes, cut_point),
        ]
    }

    fn apply_mutation(&self, genes: &mut Vec<u32>, context: &mut OperatorContext) {
        let gene_count = genes.len();
        genes.swap(context.rng.random_range(0..gene_count), context.rng.random_range(0..gene_count));
    }

    fn improve_and_evaluate(&self, genes: Vec<u32>, _: &mut OperatorContext) -> Individual {
        Individual { cost: self.objective.evaluate_objective(&self.decode_genes(&genes)), genes }
    }
}
