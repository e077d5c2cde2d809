//! The genetic operators for the layered cost.
//!
//! The genes are the assignment. Until it is annealed, a child of a crossover also holds its second parent's assignment.

use gamap_model::taskgraph::{Processors, Workload};
use rand::RngExt;

use super::{
    annealing::{CoolingSchedule, MultilevelAnnealer},
    clusters::ClusterGraph,
    spectral_bisection::partition_tasks,
};
use crate::{
    ga::{Individual, OperatorContext, Rng},
    parameters::scheduling::{Bounds, SchedulingParameters},
    taskgraph::{
        Plan,
        budget::{RunBudget, SearchBudget},
        makespan::schedule_fixed_assignment,
        objective::{ObjectiveOperators, compute_mean_task_duration},
        sampling::{sample_element, sample_log_uniform},
    },
};

/// The annealer stores one load per layer and processor. If that exceeds both of these limits, the graph is too narrow
/// to use every processor, and the search uses only those nearest to the fastest.
const MAX_LOAD_COUNT: usize = 1 << 22;
const MAX_LOADS_PER_TASK: usize = 64;

/// The operators that minimize the layered cost.
pub struct LayeredOperators<'a> {
    workload: Workload<'a>,
    budget: SearchBudget,
    parameters: &'a SchedulingParameters,
    /// The finest level: one cluster per task.
    task_clusters: ClusterGraph,
    /// The processors that the search uses, unless it uses all.
    subset: Option<ProcessorSubset>,
}

struct ProcessorSubset {
    /// The index of each member among all processors.
    global_indices: Vec<u32>,
    processors: Processors,
}

impl<'a> LayeredOperators<'a> {
    pub fn new(workload: Workload<'a>, budget: SearchBudget, parameters: &'a SchedulingParameters) -> Self {
        let Workload { graph, processors, .. } = workload;
        let max_processor_count = MAX_LOAD_COUNT.max(MAX_LOADS_PER_TASK * graph.task_count()) / graph.layer_count();
        let subset = (max_processor_count < processors.processor_count()).then(|| {
            let fastest = processors.get_fastest_processor();
            let global_indices = find_nearest_processors(processors, fastest, max_processor_count);
            ProcessorSubset { processors: processors.select_processors(&global_indices), global_indices }
        });
        Self { workload, budget, parameters, task_clusters: ClusterGraph::from_tasks(graph), subset }
    }

    /// Returns the workload on the processors that the search uses.
    fn get_subset_workload(&self) -> Workload<'_> {
        match &self.subset {
            Some(subset) => Workload::new(self.workload.graph, &subset.processors),
            None => self.workload,
        }
    }

    /// Converts global processor indices to indices in the subset. A processor outside it becomes the fastest.
    fn convert_to_subset_indices(&self, genes: &mut [u32]) {
        let Some(subset) = &self.subset else { return };
        let mut subset_indices = vec![0; self.workload.processors.processor_count()];
        for (subset_index, &global_index) in (0..).zip(&subset.global_indices) {
            subset_indices[global_index as usize] = subset_index;
        }
        for gene in genes {
            *gene = subset_indices[*gene as usize];
        }
    }

    fn convert_to_global_indices(&self, genes: &mut [u32]) {
        let Some(subset) = &self.subset else { return };
        for gene in genes {
            *gene = subset.global_indices[*gene as usize];
        }
    }

    /// Returns the number of passes over the graph that `step_budget` allows.
    fn count_passes(&self, step_budget: usize) -> usize {
        step_budget / (self.task_clusters.cluster_count() + self.task_clusters.edges.edge_count())
    }

    /// Chooses the processors of the `index`-th initial individual, for `index` >= 1. Their number varies, because
    /// transfers can cost more than additional processors save.
    fn sample_processors(&self, index: usize, rng: &mut Rng) -> Vec<u32> {
        let parameters = &self.parameters.partitioning;
        let Workload { graph, processors, .. } = self.get_subset_workload();
        let max_layer_width = graph.iter_layers().map(<[u32]>::len).max().unwrap_or(1);
        let max_count = processors.processor_count().min(max_layer_width) as f64;
        let series_length = parameters.geometric_individual_count;
        let count = if index <= series_length {
            max_count.powf((series_length + 1 - index) as f64 / series_length as f64)
        } else if rng.random() {
            // These bounds round to 2 and to `max_count`.
            sample_log_uniform(rng, Bounds { min: 1.5, max: max_count + 0.5 })
        } else {
            max_count * (parameters.max_processor_fraction - parameters.processor_fraction_spread * rng.random::<f64>())
        };
        let fastest_processors: Vec<u32> = (0..processors.processor_count() as u32)
            .filter(|&processor| processors.get_speeds()[processor as usize] == processors.get_max_speed())
            .collect();
        find_nearest_processors(processors, sample_element(rng, &fastest_processors), count.round().max(1.0) as usize)
    }

    /// Chooses the cooling schedule and the length of one annealing run.
    fn configure_run<'run>(&self, context: &mut OperatorContext<'run>) -> (CoolingSchedule, RunBudget<'run>) {
        let parameters = &self.parameters.layered_annealing;
        let mean_duration = compute_mean_task_duration(self.workload);
        if context.generation == 0 {
            let cooling = CoolingSchedule {
                softness: parameters.initial_softness * mean_duration,
                temperature: parameters.initial_temperature * mean_duration,
                load_weight: 1.0,
                passes_per_level: parameters.initial_passes_per_level,
            };
            let cycle_count = self.count_passes(parameters.initial_step_budget).min(parameters.max_initial_cycle_count);
            return (cooling, RunBudget::from_iteration_count(cycle_count, context.stop_condition));
        }
        let rng = &mut context.rng;
        let cooling = CoolingSchedule {
            softness: mean_duration * sample_log_uniform(rng, parameters.softness),
            temperature: mean_duration * sample_log_uniform(rng, parameters.temperature),
            load_weight: sample_log_uniform(rng, parameters.load_weight).max(1.0),
            passes_per_level: parameters.passes_per_level,
        };
        let cycle_count = parameters.cycle_count.clamp_count(self.count_passes(parameters.step_budget))
            * self.parameters.effort.get_length_multiplier(context.generation);
        (cooling, self.budget.start_run(parameters.time_fraction, cycle_count, context.stop_condition))
    }

    fn create_annealer<'run>(
        &'run self,
        assignment: &[u32],
        context: &'run mut OperatorContext,
    ) -> MultilevelAnnealer<'run> {
        let OperatorContext { rng, stop_condition, .. } = context;
        let workload = self.get_subset_workload();
        MultilevelAnnealer::new(workload, &self.task_clusters, assignment, self.parameters, rng, stop_condition)
    }
}

impl ObjectiveOperators for LayeredOperators<'_> {
    fn create_baseline_individual(&self) -> Option<Individual> {
        None
    }

    fn construct_genes(&self, index: usize, context: &mut OperatorContext) -> Vec<u32> {
        if index == 0 {
            return Plan::new_serial(self.workload).assignment;
        }
        let parameters = &self.parameters.partitioning;
        let mut processors = self.sample_processors(index, &mut context.rng);
        let step_budget = if context.generation == 0 { parameters.initial_step_budget } else { parameters.step_budget };
        let iteration_limit = parameters.iteration_count.clamp_count(self.count_passes(step_budget));
        let (workload, edges) = (self.get_subset_workload(), &self.task_clusters.edges);
        let mut assignment = partition_tasks(workload, edges, &mut processors, iteration_limit, parameters, context);
        let annealer = self.create_annealer(&assignment, context);
        annealer.reassign_parts(&mut assignment, step_budget / parameters.assignment_budget_divisor);
        self.convert_to_global_indices(&mut assignment);
        assignment
    }

    fn recombine_genes(&self, first: &[u32], second: &[u32], _: &mut OperatorContext) -> Vec<u32> {
        [first, second].concat()
    }

    fn evaluate_genes(&self, mut genes: Vec<u32>) -> Individual {
        genes.truncate(self.workload.graph.task_count());
        Individual { cost: self.workload.compute_layered_cost(&genes), genes }
    }

    fn improve_and_evaluate(&self, mut genes: Vec<u32>, context: &mut OperatorContext) -> Individual {
        let original = self.evaluate_genes(genes.clone());
        let (cooling, budget) = self.configure_run(context);
        self.convert_to_subset_indices(&mut genes);
        let second_parent = genes.split_off(self.workload.graph.task_count());
        let annealer = self.create_annealer(&genes, context);
        let mut assignment = annealer.anneal_assignment(genes, &second_parent, cooling, &budget);
        self.convert_to_global_indices(&mut assignment);
        let annealed = self.evaluate_genes(assignment);
        if original.cost < annealed.cost { original } else { annealed }
    }

    fn compute_lower_bound(&self) -> f64 {
        self.workload.compute_layered_bound()
    }

    fn decode_plan(&self, genes: Vec<u32>) -> Plan {
        schedule_fixed_assignment(self.workload, &genes)
    }
}

/// Returns up to `count` processors, by ascending distance from `center` and then by descending speed.
fn find_nearest_processors(processors: &Processors, center: u32, count: usize) -> Vec<u32> {
    let mut indices: Vec<u32> = (0..processors.processor_count() as u32).collect();
    let (distances, speeds) = (processors.get_distances(center), processors.get_speeds());
    // Nonnegative floats sort as their bits do.
    indices.sort_by_key(|&index| (distances[index as usize].to_bits(), !speeds[index as usize].to_bits()));
    indices.truncate(count);
    indices
}
