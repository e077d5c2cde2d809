//! Probes simulated irregular trees, and prints one row of a Markdown table: `simulate SEEDS NODES FAN_OUT...`.

use std::env;

use gamap_model::{Machine, Result, bail};
use gamap_probe::{
    ProbeSettings, probe_machine,
    simulated::{Noise, SimulatedTimer, generate_irregular_tree},
};

fn has_same_groups(a: &Machine, b: &Machine) -> bool {
    a.levels.iter().map(|level| &level.groups).eq(b.levels.iter().map(|level| &level.groups))
}

fn main() -> Result<()> {
    let arguments: Option<Vec<usize>> = env::args().skip(1).map(|argument| argument.parse().ok()).collect();
    let Some(&[seed_count, node_count, ref fan_outs @ ..]) = arguments.as_deref() else {
        bail!(Syntax, "expected integer arguments: simulate SEEDS NODES FAN_OUT...");
    };
    let (mut exact_count, mut max_pair_count, mut max_round_count) = (0, 0, 0);
    for seed in 0..seed_count as u64 {
        let expected = generate_irregular_tree(node_count, fan_outs, seed)?;
        let mut timer = SimulatedTimer::new(expected.clone(), Noise::default(), seed);
        let result = probe_machine(&mut timer, &expected, &ProbeSettings::default(), &mut |_| {})?;
        if has_same_groups(&result.machine, &expected) {
            exact_count += 1;
        } else {
            eprintln!(
                "seed {seed}: expected\n{}measured\n{}",
                expected.format_summary(),
                result.machine.format_summary()
            );
        }
        max_pair_count = max_pair_count.max(result.pair_count);
        max_round_count = max_round_count.max(result.round_count);
    }
    let pair_percentage = 200.0 * max_pair_count as f64 / (node_count * (node_count - 1)) as f64;
    println!(
        "| {node_count} | {fan_outs:?} | {exact_count} of {seed_count} | {max_pair_count} | {pair_percentage:.2}% | \
         {max_round_count} |"
    );
    Ok(())
}
