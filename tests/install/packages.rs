//! The prefix of `make install`, and the packages of `make dist`.

use std::{fs, path::Path, process::Command};

use gamap_testbed::{Mpi, is_root_or_skip, run_command};

use crate::support::{PROFILE_EXPORTS, PROJECT_DIRECTORY, UserHome, get_build_directory, list_needed_libraries};

fn list_files(directory: &Path) -> String {
    run_command(Command::new("find").arg(directory).args(["-type", "f", "-printf", "%P\n"]))
}

fn build_packages(home: &UserHome) {
    run_command(
        Command::new(Path::new(PROJECT_DIRECTORY).join("packaging/dist"))
            .arg(get_build_directory())
            .arg(home.get_path("")),
    );
}

#[test]
fn prefix_runs_workflow_with_preload_by_library_name() {
    let home = UserHome::with_gamap();
    home.run_workflow(Mpi::OpenMpi4, PROFILE_EXPORTS, "libcommtrace.so");
    assert!(home.get_path("dumps/machine.json").exists());
    for file in ["gamap/bin/gamap-launch", "gamap/lib/libcommtrace.so"] {
        assert!(!list_needed_libraries(&home.get_path(file)).contains("libmpi"), "{file}");
    }
}

#[test]
fn destdir_stages_files_and_uninstall_keeps_other_files() {
    let home = UserHome::new();
    let run_staged = |argument: &Path| {
        run_command(
            home.create_install_command()
                .env("PREFIX", "/my apps")
                .env("DESTDIR", home.get_path("stage"))
                .arg(argument),
        );
        list_files(&home.get_path("stage"))
    };
    assert!(run_staged(get_build_directory()).contains("my apps/share/man/man1/gamap-opt.1\n"));
    fs::write(home.get_path("stage/my apps/bin/other"), "").unwrap();
    assert_eq!(run_staged("--remove".as_ref()), "my apps/bin/other\n");
}

#[test]
#[ignore = "needs environment-modules"]
fn symlinked_modulefile_finds_relocated_prefix() {
    let home = UserHome::with_gamap();
    fs::rename(home.get_path("gamap"), home.get_path("moved")).unwrap();
    let setup_script = "mkdir -p site/gamap; ln -s ~/moved/share/modulefiles/gamap site/gamap/1
        . /usr/share/modules/init/bash; module use ~/site; module load gamap";
    home.run_workflow(Mpi::OpenMpi4, setup_script, "libcommtrace.so");
}

#[test]
#[ignore = "slow"]
fn tarball_is_relocatable() {
    let home = UserHome::new();
    build_packages(&home);
    let setup_script = format!("mkdir gamap; tar -xf gamap-*.tar.gz -C gamap --strip-components=1; {PROFILE_EXPORTS}");
    home.run_workflow(Mpi::OpenMpi4, &setup_script, "libcommtrace.so");
    let notices = fs::read_to_string(home.get_path("gamap/share/doc/gamap/THIRD-PARTY")).unwrap();
    assert!(notices.contains("==== rayon ") && notices.contains("Permission is hereby granted"));
}

#[test]
#[ignore = "slow"]
fn deb_runs_workflow_without_environment_setup() {
    if !is_root_or_skip() {
        return;
    }
    let home = UserHome::new();
    build_packages(&home);
    Mpi::OpenMpi4
        .compile_program(&Path::new(PROJECT_DIRECTORY).join("examples/flow_solver/flow_solver.c"), &home.get_path(""));
    // Overlays in a private mount namespace leave the real system unmodified.
    let script = "mkdir layers; mount -t tmpfs none layers
        for directory in /usr /etc /var; do
            mkdir -p layers$directory/{upper,work}
            mount -t overlay -o lowerdir=$directory,upperdir=layers$directory/upper,workdir=layers$directory/work none $directory
        done
        dpkg --install gamap_*.deb
        setpriv --reuid=65534 --regid=65534 --clear-groups bash -ec '
            LD_PRELOAD=libcommtrace.so mpirun -n 2 ./flow_solver 16 10
            mpirun -n 2 gamap-probe
            gamap-opt dumps/ --generations 1
            gamap-launch ./flow_solver 16 10
            gamap-launch --print-lib'";
    let mut command = Command::new("unshare");
    command.args(["--mount", "--propagation=private", "timeout", "300", "bash", "-ec", script]).env_clear();
    command.envs(Mpi::OpenMpi4.get_local_environment().iter().copied()).env("PATH", "/usr/bin:/bin:/usr/sbin:/sbin");
    let output = run_command(
        command.envs([("HOME", home.get_path("")), ("TMPDIR", home.get_path(""))]).current_dir(home.get_path("")),
    );
    assert!(output.ends_with("/usr/lib/libcommtrace.so\n"), "{output}");
}
