//! Launches that cannot be placed, and so run the user's own command.

use std::fs;

use gamap_testbed::Mpi;

use crate::site::{Launcher, PROGRAM, STRICT_LAUNCH, Site, check_all_rows};

#[test]
fn mapping_for_another_launch_is_not_applied() {
    let Some((site, traced)) = Site::start_with_mapping(Mpi::OpenMpi4, Launcher::Mpirun) else { return };
    site.run_successfully("cp print_slot lmp; head -c 100 mapping.json >truncated.json");
    let rows = [
        ("$GAMAP $LAUNCH ./lmp", "for the program print_slot"),
        ("$GAMAP $MPIRUN -hostfile hosts -n 3 ./print_slot", "for 4 ranks"),
        ("$GAMAP $MPIRUN -H $A:2,$B:1 ./print_slot", "for 4 ranks"),
        ("$GAMAP ${GAMAP:+--mapping absent.json} $LAUNCH ./print_slot", "absent.json"),
        ("$GAMAP ${GAMAP:+--mapping truncated.json} $LAUNCH ./print_slot", "truncated.json"),
    ];
    check_all_rows(rows, |(script, expected_reason)| site.assert_falls_back(script, expected_reason));

    let output = site.run_successfully("gamap-launch ./lmp");
    output.assert_reports_fallback("for the program print_slot");
    assert_eq!(output.parse_ranks().list_hosts(), traced.list_hosts());
    assert!(site.run_job(&format!("{STRICT_LAUNCH} --ignore-program ./lmp")).is_on_one_host((0, 3)));
}

#[test]
fn failed_discovery_guesses_nothing() {
    let Some((site, _)) = Site::start_with_mapping(Mpi::OpenMpi4, Launcher::Mpirun) else { return };
    site.write_script("bin/mpirun", r#"[[ $* != *gamap-launch* ]] && exec $MPIRUN "$@""#);
    let script = format!("$GAMAP mpirun -hostfile hosts -n 4 --bind-to core {PROGRAM}");
    site.assert_falls_back(&script, "discovery failed");
    site.run_script("gamap-launch --export rankfile", &script).assert_fails_with("discovery failed");
    assert!(!site.get_path("rankfile").exists());
}

#[test]
fn unresponsive_host_is_named_after_timeout() {
    for mpi in [Mpi::OpenMpi4, Mpi::Mpich4] {
        let Some((site, traced)) = Site::start_with_mapping(mpi, Launcher::Mpirun) else { return };
        // Only the first connection to n1 hangs, so that the user's own command can run.
        let real_ssh = site.run_successfully("command -v ssh").stdout;
        let hang_once = r#"if [[ " $* " == *" n1 "* ]] && mkdir hung 2>/dev/null; then exec sleep infinity; fi"#;
        site.write_script("bin/ssh", &format!("{hang_once}\nexec '{}' \"$@\"", real_ssh.trim()));
        let output = site.run_successfully(&format!("gamap-launch --timeout 4 $LAUNCH {PROGRAM}"));
        output.assert_reports_fallback("timed out");
        output.assert_reports_fallback("n1");
        assert_eq!(output.parse_ranks(), traced);
    }
}

#[test]
fn unsupported_launchers_get_their_arguments_unchanged() {
    let Some((site, _)) = Site::start_with_mapping(Mpi::Mpich4, Launcher::Mpirun) else { return };
    let rows = [
        ("flux", "commands: 0.70.0", "FLUX_URI=local://$PWD/mock", "run -N2 -n 4 -o cpu-affinity=per-task", "flux"),
        ("mpiexec", "mpiexec version 1.2.12", "PBS_NODEFILE=hosts", "-n 4 --ppn 2 --depth=1 --cpu-bind depth", "PALS"),
        ("site-run", "1.0", "", "-n 4 --queue debug", "site-run"),
    ];
    check_all_rows(rows, |(name, version, variables, options, expected_reason)| {
        // The mock prints its arguments, and counts the jobs that it would start.
        let body = format!(r#"[ "$1" != --version ] || exec echo '{version}'; echo >>{name}.jobs; printf '%s\n' "$*""#);
        site.write_script(&format!("bin/{name}"), &body);
        let output = site.run_successfully(&format!("{variables} gamap-launch {name} {options} {PROGRAM}"));
        output.assert_reports_fallback(expected_reason);
        assert_eq!(output.stdout, format!("{options} {PROGRAM}\n"));
        assert_eq!(fs::read_to_string(site.get_path(&format!("{name}.jobs"))).unwrap(), "\n");
    });

    // The mapping's hosts belong to an earlier job.
    let output = site.run_successfully(&format!("FLUX_URI=local://$PWD/mock gamap-launch {PROGRAM}"));
    output.assert_reports_fallback("Flux");
    assert!(output.stdout.starts_with("run ") && output.stdout.ends_with(&format!("4 {PROGRAM}\n")));
}

#[test]
fn export_does_not_replace_users_machinefile() {
    let Some((site, _)) = Site::start_with_mapping(Mpi::Mpich4, Launcher::Mpirun) else { return };
    fs::write(site.get_path("machinefile"), "n4:2\n").unwrap();
    for command in ["", "$LAUNCH ./print_slot"] {
        site.run_script("", &format!("gamap-launch --export hydra {command}")).assert_fails_with("machinefile exists");
    }
    assert_eq!(fs::read_to_string(site.get_path("machinefile")).unwrap(), "n4:2\n");
}
