//! An error in a TOML file names the line, the key and the value.

use std::fs;

use crate::support::{assert_contains, create_command, create_input_directory, run_expecting_status};

/// Each case is the text of `c.toml`, and the error message from the line number on.
#[track_caller]
fn assert_rejected(command_line: &str, cases: &[(&str, &str)]) {
    let directory = create_input_directory();
    for (text, expected_message) in cases {
        fs::write(directory.path().join("c.toml"), text).unwrap();
        let output = run_expecting_status(&mut create_command(directory.path(), command_line), 1);
        assert_contains(&output, &format!("c.toml, line {expected_message}"));
    }
}

#[test]
fn locates_errors_in_configuration_file() {
    assert_rejected(
        "gamap-opt t.csv --machine tree:2x2 --config c.toml",
        &[
            ("[engine]\npatience = -1", "2: `patience` is `-1`; expected an integer >= 0"),
            ("[engine]\npopulation = 'ten'", "2: `population` is `'ten'`; expected an integer >= 0"),
            ("engine = { diversity = true }", "1: `diversity` is `true`; expected a number"),
            ("engine = 3", "1: `engine` is `3`; expected a table"),
            ("operators.local_search = 1", "1: `local_search` is `1`; expected true or false"),
            ("[engine]\nselection = 3", "2: `selection` is `3`; expected a string"),
            ("[engine]\nselection = 'best'", "2: unknown value `best` of `selection`; expected one of: roulette,"),
            ("# population\r\n[engine]\r\npopulation = 1", "3: `population` is 1; expected an integer from 2"),
            ("seed = 1\nthreads = 0", "2: threads is 0; expected 1 to 4096"),
            ("seed = 1\ntime = -1", "2: time is -1.0; expected 0 to"),
        ],
    );
}

#[test]
fn locates_errors_in_processor_file() {
    assert_rejected(
        "gamap-dag g.dot --machine c.toml",
        &[
            ("speeds = 1", "1: `speeds` is `1`; expected an array"),
            ("\nspeeds = []", "2: processor count is 0"),
            ("speeds = [1,\n'fast']", "2: an element of `speeds` is `'fast'`; expected a number"),
            ("speeds = [1,\n0]", "2: the speed of processor 1 is 0.0"),
            ("speeds = [1, 1]\nlinks = [[0, 1, 1],\n[0, 2, 1]]", "3: link [0, 2] refers to processor 2"),
            ("speeds = [1, 1]\nlinks = [[0, 1, 1],\n[0, 1]]", "3: link is [0.0, 1.0]"),
        ],
    );
}
