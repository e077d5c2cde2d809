//! Multilevel graph bisection at exact balance.

use rand::RngExt;

use super::{
    coarsening::CoarseLevel,
    fm_refinement::{Bipartition, BisectionProblem},
};
use crate::{ga::Rng, mapping::graph::Graph, parameters::mapping::BisectionParameters};

/// Returns a side, 0 or 1, for each vertex, with at most `capacities` vertices on each: the best of `attempt_count`.
///
/// `biases` has each vertex's cost on side 1 minus its cost on side 0.
pub(super) fn bisect_graph(
    graph: &Graph,
    biases: &[i64],
    capacities: [usize; 2],
    attempt_count: usize,
    parameters: &BisectionParameters,
    rng: &mut Rng,
) -> Vec<u8> {
    let vertex_count = graph.vertex_count();
    let vertex_sizes = vec![1; vertex_count];
    let problem = BisectionProblem { graph, vertex_sizes: &vertex_sizes, biases };
    let coarsest_vertex_count =
        (vertex_count / 8).max(parameters.min_coarsest_vertices).min(parameters.max_coarsest_vertices);
    let bisector = MultilevelBisector {
        parameters,
        capacities: capacities.map(|capacity| capacity as i64),
        coarsest_vertex_count,
        max_cluster_size: (2 * vertex_count / coarsest_vertex_count).max(2) as u32,
    };
    select_best((0..attempt_count).map(|_| bisector.bisect_level(problem, rng))).sides
}

fn select_best<'a>(attempts: impl Iterator<Item = Bipartition<'a>>) -> Bipartition<'a> {
    attempts.min_by_key(Bipartition::get_score).expect("validated parameters give at least one attempt")
}

struct MultilevelBisector<'a> {
    parameters: &'a BisectionParameters,
    capacities: [i64; 2],
    /// A graph of up to this many vertices is bisected directly.
    coarsest_vertex_count: usize,
    /// The limit on the ranks in a cluster.
    max_cluster_size: u32,
}

impl MultilevelBisector<'_> {
    /// Coarsens `problem`, bisects the result recursively, projects the sides back and refines them.
    fn bisect_level<'a>(&self, problem: BisectionProblem<'a>, rng: &mut Rng) -> Bipartition<'a> {
        let Some(coarse) = self.coarsen_level(problem, rng) else {
            let attempt_count = (problem.graph.vertex_count() / 6).clamp(2, self.parameters.max_growing_attempts);
            return select_best((0..attempt_count).map(|_| self.grow_bipartition(problem, rng)));
        };
        let coarse_sides = self.bisect_level(coarse.as_problem(), rng).sides;
        let sides = coarse.cluster_of_vertex.iter().map(|&cluster| coarse_sides[cluster as usize]).collect();
        drop(coarse);
        let mut bipartition = Bipartition::new(problem, self.capacities, sides);
        bipartition.refine_cut(self.parameters);
        bipartition
    }

    /// Returns `None` if the graph is small enough, or if coarsening removes no more than a tenth of the vertices.
    fn coarsen_level(&self, problem: BisectionProblem, rng: &mut Rng) -> Option<CoarseLevel> {
        let vertex_count = problem.graph.vertex_count();
        if vertex_count <= self.coarsest_vertex_count {
            return None;
        }
        let coarse = CoarseLevel::new(problem, self.max_cluster_size, self.parameters.shuffle_chunk_size, rng);
        (10 * coarse.as_problem().graph.vertex_count() < 9 * vertex_count).then_some(coarse)
    }

    /// Greedy graph growing: one side starts with a single vertex, and FM rebalancing grows it.
    fn grow_bipartition<'a>(&self, problem: BisectionProblem<'a>, rng: &mut Rng) -> Bipartition<'a> {
        let sides = vec![u8::from(rng.random::<bool>()); problem.graph.vertex_count()];
        let mut bipartition = Bipartition::new(problem, self.capacities, sides);
        bipartition.move_vertex::<false>(rng.random_range(problem.graph.iter_vertices()));
        bipartition.refine_cut(self.parameters);
        bipartition
    }
}
