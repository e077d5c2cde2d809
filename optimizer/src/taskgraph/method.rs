//! The objective, operators and settings of a task-graph search, and their presets.

use gamap_model::{Result, bail, taskgraph::Objective};
use serde::Deserialize;

use crate::{
    ga::{Preset, Replacement, Selection, Settings},
    parameters::scheduling::SchedulingParameters,
};

/// The construction of initial individuals.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Start {
    /// List scheduling for the makespan, and spectral bisection for the layered cost.
    Seeded,
    /// Each task's processor is sampled uniformly.
    Random,
    /// Each task's processor is sampled with a probability proportional to its speed.
    Weighted,
}

/// The crossover operator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Crossover {
    /// For the makespan, a prefix of one parent's schedule, completed from the other's. For the layered cost,
    /// annealing on the clusters that are common to both parents.
    Structured,
    /// The parents swap the genes after a random index.
    OnePoint,
    /// The parents swap the genes between two random indices.
    TwoPoint,
    /// The parents swap each gene with probability 0.5.
    Uniform,
}

/// The mutation operator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Mutation {
    /// The child is replaced by a new randomized list schedule or partition.
    Rebuild,
    /// A task moves to a random processor.
    Move,
    /// Two tasks swap processors.
    Exchange,
}

/// The genetic operators of a search.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Operators {
    /// The construction of initial individuals.
    pub start: Start,
    /// The crossover operator.
    pub crossover: Crossover,
    /// The mutation operator.
    pub mutation: Mutation,
    /// The probability that each gene of a mutated child is moved or exchanged. `None` means 1 / task count.
    pub mutation_rate: Option<f64>,
    /// Whether simulated annealing improves each child.
    pub local_search: bool,
}

/// Overrides of a preset's [`Operators`]: the `[operators]` table of a configuration file.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
#[expect(missing_docs, reason = "each field overrides the field of Operators with the same name")]
pub struct OperatorTuning {
    pub start: Option<Start>,
    pub crossover: Option<Crossover>,
    pub mutation: Option<Mutation>,
    pub mutation_rate: Option<f64>,
    pub local_search: Option<bool>,
}

impl OperatorTuning {
    /// Validates the overrides, and applies them to `preset`.
    pub fn apply_overrides(&self, preset: Operators) -> Result<Operators> {
        if let Some(rate) = self.mutation_rate
            && !(0.0..=1.0).contains(&rate)
        {
            bail!(InvalidValue, "`mutation_rate` is {rate}; expected a number from 0 to 1");
        }
        Ok(Operators {
            start: self.start.unwrap_or(preset.start),
            crossover: self.crossover.unwrap_or(preset.crossover),
            mutation: self.mutation.unwrap_or(preset.mutation),
            mutation_rate: self.mutation_rate.or(preset.mutation_rate),
            local_search: self.local_search.unwrap_or(preset.local_search),
        })
    }
}

/// The objective and the algorithm of a search.
#[derive(Clone, Debug, PartialEq)]
pub struct Method {
    /// The objective to minimize.
    pub objective: Objective,
    /// The genetic operators.
    pub operators: Operators,
    /// The settings of the genetic engine.
    pub settings: Settings,
    /// The tuning constants of the construction heuristics and of the annealers.
    pub parameters: SchedulingParameters,
}

impl Method {
    /// Returns the method of `preset`. The classic one has the operators that Nikitin and Nikitina found best.
    pub fn preset(preset: Preset, objective: Objective) -> Self {
        let (start, crossover, mutation) = match preset {
            Preset::Default => (Start::Seeded, Crossover::Structured, Mutation::Rebuild),
            Preset::Classic => (Start::Weighted, Crossover::Uniform, Mutation::Move),
        };
        let settings = match preset {
            Preset::Default => Settings {
                population_size: 8,
                initial_population_size: 4,
                crossover_probability: 0.5,
                mutation_probability: 0.25,
                max_stall_generations: 5,
                ..Settings::default()
            },
            Preset::Classic => Settings {
                population_size: 100,
                selection: Selection::Rank,
                mutation_probability: 1.0,
                replacement: Replacement::Family,
                migration_interval: 10,
                max_stall_generations: 200,
                ..Settings::default()
            },
        };
        let local_search = preset == Preset::Default;
        Self {
            objective,
            operators: Operators { start, crossover, mutation, mutation_rate: None, local_search },
            settings,
            parameters: SchedulingParameters::default(),
        }
    }
}
