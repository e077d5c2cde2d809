//! The main loop of a search: reproduction, migration and termination.

use gamap_model::{Result, mapping::ConvergencePoint};

use super::{
    Individual, Problem, Progress, Replacement, Search, SearchStatistics, Settings, StopReason,
    convergence::ConvergenceTracker, generational::GenerationalEngine, migration::Migration,
    steady_state::SteadyStateEngine,
};

/// Runs a search until it stops. Every island returns the best individual of all islands.
pub fn run_genetic_algorithm(
    problem: &dyn Problem,
    settings: &Settings,
    search: Search,
) -> Result<(Individual, SearchStatistics)> {
    let engine = GenerationalEngine::new(problem, settings, &search)?;
    let Search { limits, islands, mut observer, .. } = search;
    let mut population = engine.create_initial_population();
    let mut migration = Migration::new(islands, settings.migration_interval, &limits);
    let mut tracker = ConvergenceTracker::new(settings, population.to_convergence_point());
    let mut check_progress = |point: ConvergencePoint, migration: &Migration| {
        tracker.record_point(point);
        if let Some(observer) = &mut observer {
            let budget_fraction = engine.get_budget_fraction(point.generation);
            observer(&Progress { generation: point.generation, best_cost: point.value, budget_fraction });
        }
        find_stop_reason(point, &engine, &tracker, migration)
    };

    let is_steady_state =
        settings.is_steady_state && settings.replacement == Replacement::Diverse && limits.generations.is_none();
    let stop_reason = loop {
        if let Some(stop_reason) = check_progress(population.to_convergence_point(), &migration) {
            break stop_reason;
        }
        if is_steady_state {
            let steady_state_engine = SteadyStateEngine::new(&engine, &mut population, migration.island_count());
            break steady_state_engine.run_until_stopped(|best, generation| {
                let migrants = migration.exchange_migrants(best, generation);
                (migrants, check_progress(ConvergencePoint { generation, value: best.cost }, &migration))
            });
        }
        engine.advance_generation(&mut population);
        let migrants = migration.exchange_migrants(population.get_best(), population.generation);
        engine.insert_offspring(&mut population, migrants);
    };

    let best = migration.reduce_final_best(population.members.swap_remove(0));
    tracker.record_point(ConvergencePoint { generation: population.generation, value: best.cost });
    let statistics = SearchStatistics {
        generations: population.generation,
        stop_reason,
        migrants: migration.received_count,
        history: tracker.history,
    };
    Ok((best, statistics))
}

/// Returns the first stop criterion that holds at `point`.
fn find_stop_reason(
    point: ConvergencePoint,
    engine: &GenerationalEngine,
    tracker: &ConvergenceTracker,
    migration: &Migration,
) -> Option<StopReason> {
    let limits = &engine.limits;
    if point.value <= engine.problem.get_lower_bound() {
        Some(StopReason::Optimal)
    } else if limits.target.is_some_and(|target| point.value <= target) {
        Some(StopReason::Target)
    } else if limits.generations.is_some_and(|limit| point.generation >= limit) {
        Some(StopReason::Generations)
    } else if let Some(stop_reason) = engine.stop_condition.get_stop_reason() {
        Some(stop_reason)
    } else if limits.is_unbounded() && tracker.is_stalled(point.generation) {
        Some(StopReason::Converged)
    } else {
        migration.has_peer_terminated.then_some(StopReason::Island)
    }
}
