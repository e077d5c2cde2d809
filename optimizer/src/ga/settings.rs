//! The engine's settings, and their overrides from the configuration file.

use gamap_model::{Result, bail};
use serde::{Deserialize, Serialize};

use super::{Replacement, Selection};
use crate::parameters::engine::EngineParameters;

const MAX_POPULATION_SIZE: usize = 100_000;

/// A named combination of settings and operators.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Preset {
    /// The memetic algorithm, tuned to find the best solution in the least time.
    #[default]
    Default,
    /// The published genetic algorithm, unmodified.
    Classic,
}

/// The population sizes, probabilities, and selection and replacement schemes of a search.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Settings {
    /// The number of individuals on each island.
    pub population_size: usize,
    /// With [`Replacement::Diverse`], the size of generation 0. Half of the tasks of each later generation create more
    /// initial individuals until there have been `population_size`. Other schemes create all in generation 0.
    pub initial_population_size: usize,
    /// With [`Replacement::Diverse`], the number of tasks in a generation.
    pub offspring_count: usize,
    /// With [`Replacement::Diverse`] and no generation limit, whether each child is inserted as soon as it is evaluated.
    pub is_steady_state: bool,
    /// The parent selection scheme.
    pub selection: Selection,
    /// The number of individuals in each tournament.
    pub tournament_size: usize,
    /// With [`Replacement::Annealing`] or [`Replacement::Family`], the probability that a pair of the next generation
    /// comes from selected parents. Otherwise the pair at the same indices is copied.
    pub selection_probability: f64,
    /// The probability that two parents are recombined instead of copied.
    pub crossover_probability: f64,
    /// The probability that a child is mutated.
    pub mutation_probability: f64,
    /// The survivor selection scheme.
    pub replacement: Replacement,
    /// With [`Replacement::Diverse`], the initial minimum distance between survivors. It falls linearly to 0.
    pub diversity: f64,
    /// T0 of [`Replacement::Annealing`], in cost units. `None` uses [`EngineParameters::start_temperature_fraction`].
    pub start_temperature: Option<f64>,
    /// Ts of [`Replacement::Annealing`], in cost units. `None` uses [`EngineParameters::end_temperature_fraction`].
    pub end_temperature: Option<f64>,
    /// The number of generations between migrations.
    pub migration_interval: u64,
    /// An unbounded search stops after this many generations without improvement, or after as many as preceded the
    /// last improvement if that is more.
    pub max_stall_generations: u64,
    /// The tuning constants that have no configuration key.
    pub parameters: EngineParameters,
}

impl Default for Settings {
    /// Returns settings for a memetic algorithm, in which local search improves every child.
    fn default() -> Self {
        Self {
            population_size: 8,
            initial_population_size: 2,
            offspring_count: 4,
            is_steady_state: false,
            selection: Selection::Tournament,
            tournament_size: 2,
            selection_probability: 1.0,
            crossover_probability: 0.9,
            mutation_probability: 0.5,
            replacement: Replacement::Diverse,
            diversity: 0.0,
            start_temperature: None,
            end_temperature: None,
            migration_interval: 1,
            max_stall_generations: 20,
            parameters: EngineParameters::default(),
        }
    }
}

impl Settings {
    /// Checks the values that [`Tuning`] can override. The messages name the configuration keys.
    fn validate_ranges(&self) -> Result<()> {
        for (key, count, min_count) in [
            ("population", self.population_size, 2),
            ("brood", self.offspring_count, 1),
            ("tournament_size", self.tournament_size, 1),
        ] {
            if !(min_count..=MAX_POPULATION_SIZE).contains(&count) {
                bail!(
                    InvalidValue,
                    "`{key}` is {count}; expected an integer from {min_count} to {MAX_POPULATION_SIZE}"
                );
            }
        }
        for (key, fraction) in [
            ("selection_probability", self.selection_probability),
            ("crossover_probability", self.crossover_probability),
            ("mutation_probability", self.mutation_probability),
            ("diversity", self.diversity),
        ] {
            if !(0.0..=1.0).contains(&fraction) {
                bail!(InvalidValue, "`{key}` is {fraction}; expected a number from 0 to 1");
            }
        }
        for (key, temperature) in
            [("start_temperature", self.start_temperature), ("end_temperature", self.end_temperature)]
        {
            if let Some(temperature) = temperature
                && !(temperature.is_finite() && temperature > 0.0)
            {
                bail!(InvalidValue, "`{key}` is {temperature}; expected a finite number > 0");
            }
        }
        if let (Some(start), Some(end)) = (self.start_temperature, self.end_temperature)
            && start < end
        {
            bail!(Inconsistent, "`end_temperature` is {end}; expected at most `start_temperature`, which is {start}");
        }
        if self.migration_interval == 0 {
            bail!(InvalidValue, "`migration_interval` is 0; expected an integer >= 1");
        }
        Ok(())
    }
}

/// Overrides of a preset's [`Settings`]: the `[engine]` table of a configuration file.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
#[expect(missing_docs, reason = "an undocumented field overrides the field of Settings with the same name")]
pub struct Tuning {
    /// Overrides [`Settings::population_size`].
    pub population: Option<usize>,
    /// Overrides [`Settings::offspring_count`].
    pub brood: Option<usize>,
    pub selection: Option<Selection>,
    pub tournament_size: Option<usize>,
    pub selection_probability: Option<f64>,
    pub crossover_probability: Option<f64>,
    pub mutation_probability: Option<f64>,
    pub replacement: Option<Replacement>,
    pub diversity: Option<f64>,
    pub start_temperature: Option<f64>,
    pub end_temperature: Option<f64>,
    pub migration_interval: Option<u64>,
    /// Overrides [`Settings::max_stall_generations`].
    pub patience: Option<u64>,
}

impl Tuning {
    /// Applies the overrides to `preset`, and validates the result.
    pub fn apply_overrides(&self, preset: Settings) -> Result<Settings> {
        let settings = Settings {
            population_size: self.population.unwrap_or(preset.population_size),
            offspring_count: self.brood.unwrap_or(preset.offspring_count),
            selection: self.selection.unwrap_or(preset.selection),
            tournament_size: self.tournament_size.unwrap_or(preset.tournament_size),
            selection_probability: self.selection_probability.unwrap_or(preset.selection_probability),
            crossover_probability: self.crossover_probability.unwrap_or(preset.crossover_probability),
            mutation_probability: self.mutation_probability.unwrap_or(preset.mutation_probability),
            replacement: self.replacement.unwrap_or(preset.replacement),
            diversity: self.diversity.unwrap_or(preset.diversity),
            start_temperature: self.start_temperature.or(preset.start_temperature),
            end_temperature: self.end_temperature.or(preset.end_temperature),
            migration_interval: self.migration_interval.unwrap_or(preset.migration_interval),
            max_stall_generations: self.patience.unwrap_or(preset.max_stall_generations),
            ..preset
        };
        settings.validate_ranges()?;
        Ok(settings)
    }
}

#[cfg(test)]
mod tests {
    use gamap_model::ErrorKind::{Inconsistent, InvalidValue};

    use super::*;

    #[test]
    fn rejects_out_of_range_override_with_key_and_value() {
        let empty = Tuning::default;
        for (tuning, expected_kind, expected_prefix) in [
            (Tuning { population: Some(1), ..empty() }, InvalidValue, "`population` is 1;"),
            (Tuning { brood: Some(100_001), ..empty() }, InvalidValue, "`brood` is 100001;"),
            (Tuning { diversity: Some(f64::NAN), ..empty() }, InvalidValue, "`diversity` is NaN;"),
            (Tuning { start_temperature: Some(0.0), ..empty() }, InvalidValue, "`start_temperature` is 0;"),
            (Tuning { migration_interval: Some(0), ..empty() }, InvalidValue, "`migration_interval` is 0;"),
            (
                Tuning { start_temperature: Some(1.0), end_temperature: Some(2.0), ..empty() },
                Inconsistent,
                "`end_temperature` is 2;",
            ),
        ] {
            let error = tuning.apply_overrides(Settings::default()).unwrap_err();
            assert_eq!(error.get_kind(), expected_kind, "{error}");
            assert!(error.to_string().starts_with(expected_prefix), "{error}");
        }
    }
}
