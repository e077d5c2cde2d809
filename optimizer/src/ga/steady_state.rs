//! The steady-state engine: each child is inserted as soon as it is evaluated, with no barrier between generations.

use std::thread;

use parking_lot::Mutex;
use rand::RngExt;

use super::{
    Individual, OperatorContext, StopCondition, StopReason, generational::GenerationalEngine, individual::Population,
    selection::ParentSelector,
};

/// Runs worker threads on one shared population. A generation is only a number of started tasks here.
pub(super) struct SteadyStateEngine<'a> {
    engine: &'a GenerationalEngine<'a>,
    tasks_per_generation: usize,
    state: Mutex<SharedState<'a>>,
}

struct SharedState<'a> {
    population: &'a mut Population,
    started_task_count: usize,
    pending_migrants: Vec<Individual>,
}

struct Task<'a> {
    kind: TaskKind,
    context: OperatorContext<'a>,
    /// The population's best cost when the task started, or infinity for a migrant, which derives from another one.
    known_best_cost: f64,
}

enum TaskKind {
    CreateInitial { index: usize },
    CreateOffspring { parents: [Individual; 2] },
    InsertMigrant(Individual),
}

/// Stops every thread when the one that holds this guard returns or panics.
struct StopGuard<'a>(&'a StopCondition<'a>);

impl Drop for StopGuard<'_> {
    fn drop(&mut self) {
        self.0.request_stop();
    }
}

impl<'a> SteadyStateEngine<'a> {
    /// The islands divide `offspring_count` between them, so they advance as fast as that many threads would.
    pub fn new(engine: &'a GenerationalEngine, population: &'a mut Population, island_count: usize) -> Self {
        let thread_count = engine.thread_pool.current_num_threads();
        Self {
            engine,
            tasks_per_generation: engine.settings.offspring_count.div_ceil(island_count).max(thread_count),
            state: Mutex::new(SharedState { population, started_task_count: 0, pending_migrants: Vec::new() }),
        }
    }

    /// Runs the workers until `check_progress` returns a stop reason, and propagates a worker's panic.
    ///
    /// `check_progress` runs on the calling thread. It takes the best individual and the generation, and also returns
    /// the migrants to insert.
    pub fn run_until_stopped(
        &self,
        mut check_progress: impl FnMut(&Individual, u64) -> (Vec<Individual>, Option<StopReason>),
    ) -> StopReason {
        let stop_condition = &self.engine.stop_condition;
        let calling_thread = thread::current();
        self.engine.thread_pool.in_place_scope(|scope| {
            let _guard = StopGuard(stop_condition);
            scope.spawn_broadcast(|_, _| {
                let _guard = StopGuard(stop_condition);
                while !stop_condition.should_stop() {
                    self.run_task(self.take_next_task());
                    calling_thread.unpark();
                }
            });
            loop {
                thread::park_timeout(self.engine.settings.parameters.poll_interval);
                let mut state = self.state.lock();
                let (migrants, stop_reason) = check_progress(state.population.get_best(), state.population.generation);
                state.pending_migrants.extend(migrants);
                if let Some(stop_reason) = stop_reason {
                    return stop_reason;
                }
            }
        })
    }

    fn take_next_task(&self) -> Task<'a> {
        let settings = self.engine.settings;
        let SharedState { population, started_task_count, pending_migrants } = &mut *self.state.lock();
        let task_index = *started_task_count % self.tasks_per_generation;
        population.generation = (1 + *started_task_count / self.tasks_per_generation) as u64;
        let mut context = self.engine.create_context(population.generation, task_index);
        if let Some(migrant) = pending_migrants.pop() {
            return Task { kind: TaskKind::InsertMigrant(migrant), context, known_best_cost: f64::INFINITY };
        }
        let index = population.initial_individual_count;
        let kind = if started_task_count.is_multiple_of(2) && index < settings.population_size {
            population.initial_individual_count += 1;
            TaskKind::CreateInitial { index }
        } else {
            let selector = ParentSelector::new(settings.selection, settings.tournament_size, &population.members);
            let parents = selector.select_pair(&mut context.rng).map(|index| population.members[index].clone());
            TaskKind::CreateOffspring { parents }
        };
        *started_task_count += 1;
        Task { kind, context, known_best_cost: population.get_best().cost }
    }

    fn run_task(&self, Task { kind, mut context, known_best_cost }: Task) {
        let GenerationalEngine { problem, settings, stop_condition, .. } = self.engine;
        let mut offspring = match kind {
            TaskKind::CreateInitial { index } => vec![problem.create_initial_individual(index, &mut context)],
            TaskKind::CreateOffspring { parents } => self.engine.create_offspring(parents.each_ref(), 1, &mut context),
            TaskKind::InsertMigrant(migrant) => vec![migrant],
        };
        // Improvements that other threads made meanwhile would be lost if this child displaced their individual.
        if let Some(current_best) = self.clone_best_below(known_best_cost)
            && context.rng.random_bool(settings.crossover_probability)
        {
            offspring.extend(problem.merge_individuals(&offspring[0], &current_best));
        }
        let min_cost = offspring.iter().map(|individual| individual.cost).fold(f64::INFINITY, f64::min);
        self.engine.insert_offspring(self.state.lock().population, offspring);
        stop_condition.report_cost(min_cost);
    }

    /// Returns a copy of the best individual if it costs less than `cost`.
    fn clone_best_below(&self, cost: f64) -> Option<Individual> {
        let state = self.state.lock();
        let best = state.population.get_best();
        (best.cost < cost).then(|| best.clone())
    }
}

#[cfg(test)]
mod tests {
    use std::{
        panic::{AssertUnwindSafe, catch_unwind},
        sync::atomic::{AtomicBool, Ordering::Relaxed},
    };

    use crate::ga::{Individual, OperatorContext, Problem, Search, Settings, StopReason, run_genetic_algorithm};

    #[derive(Clone, Copy, Debug, PartialEq)]
    enum PanicSite {
        LocalSearch,
        /// The engine calls `Problem::distance` with the population locked.
        Distance,
    }

    /// Each child costs 1 less than its first parent. One worker panics once if `panic_site` is set.
    struct CountdownProblem {
        initial_cost: u32,
        panic_site: Option<PanicSite>,
        has_panicked: AtomicBool,
    }

    impl CountdownProblem {
        fn panic_once_at(&self, site: PanicSite) {
            if self.panic_site == Some(site) && !self.has_panicked.swap(true, Relaxed) {
                panic!("injected panic at {site:?}");
            }
        }

        /// Only the lower bound or a panic can stop this search.
        fn run_search(&self) -> (Individual, StopReason) {
            let settings = Settings { is_steady_state: true, max_stall_generations: u64::MAX, ..Settings::default() };
            let search = Search { threads: 3, ..Search::default() };
            let (best, statistics) = run_genetic_algorithm(self, &settings, search).unwrap();
            (best, statistics.stop_reason)
        }
    }

    impl Problem for CountdownProblem {
        fn create_initial_individual(&self, _: usize, _: &mut OperatorContext) -> Individual {
            Individual { genes: vec![self.initial_cost], cost: self.initial_cost.into() }
        }

        fn apply_crossover(&self, first: &Individual, _: &Individual, _: &mut OperatorContext) -> Vec<Vec<u32>> {
            vec![first.genes.clone()]
        }

        fn apply_mutation(&self, _: &mut Vec<u32>, _: &mut OperatorContext) {}

        fn improve_and_evaluate(&self, genes: Vec<u32>, _: &mut OperatorContext) -> Individual {
            self.panic_once_at(PanicSite::LocalSearch);
            let cost = genes[0].saturating_sub(1);
            Individual { genes: vec![cost], cost: cost.into() }
        }

        fn compute_distance(&self, first: &[u32], second: &[u32]) -> f64 {
            self.panic_once_at(PanicSite::Distance);
            f64::from(first != second)
        }
    }

    #[test]
    fn workers_improve_shared_population_to_lower_bound() {
        let problem = CountdownProblem { initial_cost: 200, panic_site: None, has_panicked: false.into() };
        assert_eq!(problem.run_search(), (Individual { genes: vec![0], cost: 0.0 }, StopReason::Optimal));
    }

    #[test]
    fn worker_panic_stops_search_and_propagates() {
        for site in [PanicSite::LocalSearch, PanicSite::Distance] {
            let problem =
                CountdownProblem { initial_cost: u32::MAX, panic_site: Some(site), has_panicked: false.into() };
            assert!(catch_unwind(AssertUnwindSafe(|| problem.run_search())).is_err(), "{site:?}");
            assert!(problem.has_panicked.into_inner(), "{site:?}");
        }
    }
}
