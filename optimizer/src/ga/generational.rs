//! The generational engine: the tasks of a generation run in parallel, and replacement waits for all of them.

use std::{mem, time::Instant};

use gamap_model::{Error, ErrorKind, Result};
use rand::{RngExt, SeedableRng};
use rayon::{ThreadPool, ThreadPoolBuilder, prelude::*};

use super::{
    Individual, Limits, OperatorContext, Problem, Replacement, Rng, Search, Settings, StopCondition,
    individual::{Population, sort_by_cost},
    replacement::{compute_temperature, passes_metropolis_test, select_diverse_survivors},
    selection::ParentSelector,
};

/// Applies a problem's operators to a population, on a thread pool.
pub(super) struct GenerationalEngine<'a> {
    pub problem: &'a dyn Problem,
    pub settings: &'a Settings,
    pub limits: Limits,
    pub thread_pool: ThreadPool,
    pub stop_condition: StopCondition<'a>,
    island_seed: u64,
    start_time: Instant,
}

impl<'a> GenerationalEngine<'a> {
    pub fn new<'search: 'a>(
        problem: &'a dyn Problem,
        settings: &'a Settings,
        search: &Search<'search>,
    ) -> Result<Self> {
        let thread_pool = ThreadPoolBuilder::new().num_threads(search.threads).build().map_err(|source| {
            let message = format!("cannot start the thread pool with `threads` = {}; request fewer", search.threads);
            Error::new(ErrorKind::Io, message).with_source(source)
        })?;
        let island_index = search.islands.as_ref().map_or(0, |islands| islands.get_island_index());
        Ok(Self {
            problem,
            settings,
            limits: search.limits,
            thread_pool,
            stop_condition: StopCondition::new(&search.limits, search.interrupt),
            island_seed: derive_seed(search.seed, island_index as u64),
            start_time: Instant::now(),
        })
    }

    /// Creates the context of one task. Its random stream depends only on the seed, the island and the arguments.
    pub fn create_context(&self, generation: u64, task_index: usize) -> OperatorContext<'_> {
        let task_seed = derive_seed(derive_seed(self.island_seed, generation), task_index as u64);
        OperatorContext { rng: Rng::seed_from_u64(task_seed), generation, stop_condition: &self.stop_condition }
    }

    /// Runs the tasks of one generation. Once the stop condition is met, every task but the first is skipped.
    fn run_tasks(
        &self,
        generation: u64,
        task_count: usize,
        task: impl Fn(usize, &mut OperatorContext) -> Vec<Individual> + Sync,
    ) -> Vec<Individual> {
        let run_task = |task_index: usize| {
            if task_index > 0 && self.stop_condition.should_stop() {
                return Vec::new();
            }
            let individuals = task(task_index, &mut self.create_context(generation, task_index));
            for individual in &individuals {
                self.stop_condition.report_cost(individual.cost);
            }
            individuals
        };
        self.thread_pool.install(|| (0..task_count).into_par_iter().with_max_len(1).flat_map_iter(run_task).collect())
    }

    pub fn create_initial_population(&self) -> Population {
        let initial_individual_count = match self.settings.replacement {
            Replacement::Diverse => self.settings.initial_population_size,
            Replacement::Annealing | Replacement::Family => self.settings.population_size,
        };
        let members = sort_by_cost(self.run_tasks(0, initial_individual_count, |index, context| {
            vec![self.problem.create_initial_individual(index, context)]
        }));
        Population { initial_best_cost: members[0].cost, members, generation: 0, initial_individual_count }
    }

    /// Returns the fraction of the generation limit, or else of the time limit, that is used.
    pub fn get_budget_fraction(&self, generation: u64) -> Option<f64> {
        let fraction = match self.limits.generations {
            Some(limit) => generation as f64 / limit.max(1) as f64,
            None => {
                let time_limit = self.limits.get_end_time()?.saturating_duration_since(self.start_time);
                self.start_time.elapsed().div_duration_f64(time_limit)
            }
        };
        Some(fraction.min(1.0))
    }

    pub fn advance_generation(&self, population: &mut Population) {
        let selector = ParentSelector::new(self.settings.selection, self.settings.tournament_size, &population.members);
        population.generation += 1;
        match self.settings.replacement {
            Replacement::Diverse => self.extend_population(population, &selector),
            Replacement::Annealing | Replacement::Family => self.replace_population(population, &selector),
        }
    }

    /// Runs one (mu + lambda) generation. Up to half of its tasks create initial individuals that are still missing.
    fn extend_population(&self, population: &mut Population, selector: &ParentSelector) {
        // A reproducible search cannot round its task count to the thread count.
        let thread_count = if self.limits.generations.is_some() { 1 } else { self.thread_pool.current_num_threads() };
        let task_count = self.settings.offspring_count.next_multiple_of(thread_count);
        let missing_count = self.settings.population_size.saturating_sub(population.initial_individual_count);
        let initial_task_count = missing_count.min(task_count.div_ceil(2));
        let offspring = self.run_tasks(population.generation, task_count, |task_index, context| {
            if task_index < initial_task_count {
                let index = population.initial_individual_count + task_index;
                return vec![self.problem.create_initial_individual(index, context)];
            }
            let parents = selector.select_pair(&mut context.rng).map(|index| &population.members[index]);
            self.create_offspring(parents, 1, context)
        });
        population.initial_individual_count += initial_task_count;
        self.insert_offspring(population, offspring);
    }

    /// Replaces the whole population, with elitism: the previous best individual replaces the worst new one.
    fn replace_population(&self, population: &mut Population, selector: &ParentSelector) {
        let members = &population.members;
        let temperature = self.get_temperature(population);
        let next_members = self.run_tasks(population.generation, members.len().div_ceil(2), |pair_index, context| {
            if !context.rng.random_bool(self.settings.selection_probability) {
                return members.iter().skip(2 * pair_index).take(2).cloned().collect();
            }
            let [first, second] = selector.select_pair(&mut context.rng);
            let parents = [&members[first], &members[second]];
            let children = self.create_offspring(parents, 2, context);
            if self.settings.replacement == Replacement::Family {
                return vec![members[first.min(second)].clone(), sort_by_cost(children).swap_remove(0)];
            }
            let mut children = children.into_iter();
            let survivors = parents.map(|parent| match children.next() {
                Some(child) if passes_metropolis_test(child.cost - members[0].cost, temperature, &mut context.rng) => {
                    child
                }
                _ => parent.clone(),
            });
            survivors.into()
        });
        let elite = mem::replace(&mut population.members, sort_by_cost(next_members)).swap_remove(0);
        self.insert_offspring(population, vec![elite]);
    }

    /// Returns the current temperature of [`Replacement::Annealing`].
    fn get_temperature(&self, population: &Population) -> f64 {
        let Settings { start_temperature, end_temperature, parameters, .. } = self.settings;
        let start = start_temperature.unwrap_or(parameters.start_temperature_fraction * population.initial_best_cost);
        let end = end_temperature.unwrap_or(parameters.end_temperature_fraction * start).min(start);
        compute_temperature(start, end, self.get_budget_fraction(population.generation).unwrap_or(0.0))
    }

    /// Applies crossover, mutation and local search. Without crossover, the first `copy_count` parents are copied.
    pub fn create_offspring(
        &self,
        parents: [&Individual; 2],
        copy_count: usize,
        context: &mut OperatorContext,
    ) -> Vec<Individual> {
        let children = if context.rng.random_bool(self.settings.crossover_probability) {
            self.problem.apply_crossover(parents[0], parents[1], context)
        } else {
            parents[..copy_count].iter().map(|parent| parent.genes.clone()).collect()
        };
        let mutate_and_evaluate = |mut genes| {
            if context.rng.random_bool(self.settings.mutation_probability) {
                self.problem.apply_mutation(&mut genes, context);
            }
            self.problem.improve_and_evaluate(genes, context)
        };
        children.into_iter().map(mutate_and_evaluate).collect()
    }

    /// Inserts children, migrants or the elite, which displace the worst or the most similar members.
    pub fn insert_offspring(&self, population: &mut Population, mut offspring: Vec<Individual>) {
        if offspring.is_empty() {
            return;
        }
        let population_size = self.settings.population_size;
        if self.settings.replacement == Replacement::Diverse {
            // Offspring win ties, so that the search can drift across a plateau.
            offspring.append(&mut population.members);
            let budget_fraction = self.get_budget_fraction(population.generation).unwrap_or(1.0);
            let radius = self.settings.diversity * (1.0 - budget_fraction);
            let distance = |a: &Individual, b: &Individual| self.problem.compute_distance(&a.genes, &b.genes);
            population.members = select_diverse_survivors(sort_by_cost(offspring), population_size, radius, distance);
        } else {
            population.members.truncate(population_size.saturating_sub(offspring.len()).max(1));
            population.members.append(&mut offspring);
            population.members = sort_by_cost(mem::take(&mut population.members));
            population.members.truncate(population_size);
        }
    }
}

/// Derives the seed of one of the independent random streams of `seed`.
fn derive_seed(seed: u64, stream_index: u64) -> u64 {
    Rng::seed_from_u64(seed).random::<u64>() ^ stream_index
}
