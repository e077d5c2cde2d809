//! `--help`, the man pages, the completions and docs/commands.md.

use std::{fs, path::Path, process::Command};

use gamap_testbed::{Mpi, run_command};

use crate::support::{COMMANDS, PROFILE_EXPORTS, PROJECT_DIRECTORY, UserHome, get_build_directory};

fn capture_output(command: &str, arguments: &[&str]) -> String {
    run_command(Command::new(get_build_directory().join(command)).args(arguments))
}

#[test]
fn help_has_example_and_options_are_in_man_page_and_reference() {
    let reference = fs::read_to_string(Path::new(PROJECT_DIRECTORY).join("docs/commands.md")).unwrap();
    for command in COMMANDS {
        let help = capture_output(command, &["--help"]);
        let (options, examples) = help.split_once("\nExample").expect(command);
        assert!(examples.contains(command));
        let man = capture_output(command, &["--generate", "man"]).replace("\\-", "-");
        let headings = options.lines().filter(|line| line.starts_with("  -") || line.starts_with("      --"));
        let names: Vec<_> = headings.filter_map(|line| line.split(' ').find(|word| word.starts_with("--"))).collect();
        assert!(names.contains(&"--version"));
        for name in names {
            assert!(man.contains(name) && reference.contains(name), "{command} {name}");
        }
    }
}

#[test]
fn bash_completes_an_option() {
    let script = ". gamap/share/bash-completion/completions/gamap-opt
        completer=$(complete -p gamap-opt | sed 's/.*-F \\([^ ]*\\).*/\\1/')
        COMP_WORDS=(gamap-opt --mach) COMP_CWORD=1
        $completer gamap-opt --mach gamap-opt
        echo $COMPREPLY";
    assert_eq!(UserHome::with_gamap().run_script(Mpi::OpenMpi4, script), "--machine\n");
}

#[test]
#[ignore = "needs zsh, fish and man-db"]
fn man_fish_and_zsh_load_installed_files() {
    let home = UserHome::with_gamap();
    let run_script = |script| home.run_script(Mpi::OpenMpi4, &format!("{PROFILE_EXPORTS}\n{script}"));
    assert!(run_script("man gamap-opt").contains("--generations"));
    let completed = run_script("XDG_DATA_DIRS=~/gamap/share fish -c 'complete -C \"gamap-launch --dry\"'");
    assert!(completed.starts_with("--dry-run"), "{completed}");
    let checked = run_script("for file in gamap/share/zsh/site-functions/*; do zsh -n $file; echo $file; done");
    assert_eq!(checked.lines().count(), COMMANDS.len(), "{checked}");
}

#[test]
fn manual_links_only_to_installed_files() {
    let manual_directory = Path::new(PROJECT_DIRECTORY).join("docs").canonicalize().unwrap();
    let directories = [manual_directory.clone(), manual_directory.join("benchmarks")];
    let files = directories.iter().flat_map(|directory| fs::read_dir(directory).unwrap());
    for page in files.map(|entry| entry.unwrap().path()).filter(|file| file.extension() == Some("md".as_ref())) {
        for link in fs::read_to_string(&page).unwrap().split("](").skip(1) {
            let target = link.split([')', '#']).next().unwrap();
            if !target.contains("://") {
                let file = page.parent().unwrap().join(target).canonicalize();
                let is_installed = file.is_ok_and(|file| {
                    file.starts_with(&manual_directory)
                        || (file.parent() == manual_directory.parent() && target.ends_with(".md"))
                });
                assert!(is_installed, "{}: {target}", page.display());
            }
        }
    }
}
