//! `--compare`: alternating timed runs of the optimized and the default placement.

use std::{fmt, path::Path, process::ExitStatus, time::Instant};

use gamap_io::{Error, Result};

use super::{
    statistics::{CONFIDENCE_LEVEL, compute_mean, compute_variance, compute_welch_margin},
    stdin_replay::StdinReplay,
};
use crate::{command::LaunchCommand, logging::log_message, process::spawn_launcher};

/// The wall times of both placements, in seconds.
#[derive(Debug, Default)]
pub(crate) struct Comparison {
    default_times: Vec<f64>,
    optimized_times: Vec<f64>,
}

pub(crate) enum ComparisonOutcome {
    Completed(Comparison),
    /// A run ended with this status, and the remaining runs were skipped.
    RunFailed(ExitStatus),
}

/// Runs each placement `run_count` times.
pub(crate) fn compare_placements(
    default: &LaunchCommand,
    optimized: &LaunchCommand,
    run_count: usize,
    scratch_directory: &Path,
) -> Result<ComparisonOutcome> {
    let mut comparison = Comparison::default();
    // The optimized placement runs first, so that cold caches cannot bias the result in its favor.
    let mut placements = [
        ("optimised", optimized.prepare_command()?, &mut comparison.optimized_times),
        ("default", default.prepare_command()?, &mut comparison.default_times),
    ];
    let convert_stdin_error = |error| Error::from_io("cannot replay standard input", error);
    let mut stdin = StdinReplay::new(scratch_directory).map_err(convert_stdin_error)?;
    for run in 1..=run_count {
        for (name, command, times) in &mut placements {
            command.stdin(stdin.prepare_input().map_err(convert_stdin_error)?);
            let start_time = Instant::now();
            let status = spawn_launcher(command)?
                .wait()
                .map_err(|error| Error::from_io("cannot wait for the launcher", error))?;
            let seconds = start_time.elapsed().as_secs_f64();
            if !status.success() {
                log_message!("run {run} of the {name} placement ended with {status}, so the comparison is aborted");
                return Ok(ComparisonOutcome::RunFailed(status));
            }
            times.push(seconds);
            log_message!("run {run} of {run_count}, {name}: {seconds:.2} s");
        }
    }
    Ok(ComparisonOutcome::Completed(comparison))
}

impl Comparison {
    fn format_conclusion(&self) -> String {
        let default_mean = compute_mean(&self.default_times);
        let change = 100.0 * (compute_mean(&self.optimized_times) - default_mean) / default_mean;
        if self.default_times.len() == 1 {
            return format!(
                "One run each cannot distinguish the difference ({change:+.1}%) from noise; use --compare 5."
            );
        }
        let margin = 100.0 * compute_welch_margin(&self.default_times, &self.optimized_times) / default_mean;
        let interval = format!("+/- {margin:.1}% ({:.0}% confidence)", 100.0 * CONFIDENCE_LEVEL);
        if change.abs() <= margin {
            return format!("The difference is not significant: {change:+.1}% {interval}.");
        }
        let direction = if change < 0.0 { "less" } else { "MORE" };
        format!("The optimised placement takes {:.1}% {direction} time, {interval}.", change.abs())
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "placement  runs    mean s  std dev s  fastest s  slowest s")?;
        for (name, times) in [("default", &self.default_times), ("optimised", &self.optimized_times)] {
            let (run_count, mean) = (times.len(), compute_mean(times));
            let min = times.iter().copied().fold(f64::INFINITY, f64::min);
            let max = times.iter().copied().fold(f64::NEG_INFINITY, f64::max);
            let std_dev = if run_count > 1 { format!("{:.3}", compute_variance(times).sqrt()) } else { "-".to_owned() };
            writeln!(f, "{name:<9} {run_count:>5} {mean:>9.3} {std_dev:>10} {min:>10.3} {max:>10.3}")?;
        }
        writeln!(f, "{}", self.format_conclusion())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// With a second sample of variance 1, the margin is 2.776 * sqrt(2 / 3) = 2.27 s.
    const DEFAULT_TIMES: [f64; 3] = [9.0, 10.0, 11.0];

    fn create_comparison(default_times: &[f64], optimized_times: &[f64]) -> Comparison {
        Comparison { default_times: default_times.to_vec(), optimized_times: optimized_times.to_vec() }
    }

    #[test]
    fn difference_within_margin_is_not_significant() {
        assert_eq!(
            create_comparison(&DEFAULT_TIMES, &[7.0, 8.0, 9.0]).to_string(),
            "placement  runs    mean s  std dev s  fastest s  slowest s\n\
             default       3    10.000      1.000      9.000     11.000\n\
             optimised     3     8.000      1.000      7.000      9.000\n\
             The difference is not significant: -20.0% +/- 22.7% (95% confidence).\n"
        );
    }

    #[test]
    fn difference_beyond_margin_reports_direction() {
        for (times, expected) in [([6.0, 7.0, 8.0], "30.0% less time"), ([12.0, 13.0, 14.0], "30.0% MORE time")] {
            let conclusion = create_comparison(&DEFAULT_TIMES, &times).format_conclusion();
            assert!(conclusion.contains(expected), "{conclusion}");
        }
    }

    #[test]
    fn single_run_is_inconclusive() {
        let conclusion = create_comparison(&[10.0], &[1.0]).format_conclusion();
        assert!(conclusion.starts_with("One run each cannot distinguish the difference (-90.0%)"), "{conclusion}");
    }
}
