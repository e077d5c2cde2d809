//! Invalid graphs and machines are rejected with the error kind, the position and the cause.

use gamap_model::{
    ErrorKind::{self, Inconsistent, InvalidValue, LimitExceeded, NotFound, Syntax},
    taskgraph::{GraphFormat, Processors, TaskGraph},
};
use serde_json::json;

use crate::support::assert_contains;

/// Each case is the input, the expected kind and a part of the expected message. All line terminators are tested.
#[track_caller]
fn assert_rejected(format: GraphFormat, cases: &[(&str, ErrorKind, &str)]) {
    for &(text, expected_kind, expected_message) in cases {
        for terminator in ["\n", "\r\n", "\r"] {
            let error = TaskGraph::parse(&text.replace('\n', terminator), format).expect_err(text);
            assert_contains(&error.to_string(), expected_message);
            assert_eq!(error.get_kind(), expected_kind, "{error}");
        }
    }
}

#[test]
fn cycle_error_lists_only_tasks_on_cycle() {
    let chain: String = (0..100).map(|task| format!("{task} -> ")).collect();
    assert_rejected(
        GraphFormat::Dot,
        &[
            ("digraph { z; x -> a -> b -> c -> a; c -> z }", Inconsistent, "cycle c -> a -> b -> c; expected"),
            ("digraph { a -> a }", Inconsistent, "cycle a -> a; expected"),
            (&format!("digraph {{ {chain} 0 }}"), Inconsistent, "29 -> (69 more) -> 99 -> 0; expected"),
        ],
    );
}

#[test]
fn rejects_dot_syntax_errors() {
    assert_rejected(
        GraphFormat::Dot,
        &[
            ("", Syntax, "unexpected end of file; expected `digraph`"),
            ("graph { a -- b }", Syntax, "line 1: unexpected token `graph`; expected `digraph`"),
            ("digraph {\na -- b }", Syntax, "line 2: undirected edge `--`; expected `->`"),
            ("digraph {\na [work=\"1,5\"] }", Syntax, "line 2: attribute `work` is \"1,5\"; expected a number"),
            ("digraph { a [work=nan] }", Syntax, "attribute `work` is \"nan\"; expected a number"),
            ("digraph { a -> b", Syntax, "unexpected end of file; expected a task name or `}`"),
            ("digraph { a -> }", Syntax, "unexpected token `}`; expected a task name or a subgraph"),
            ("digraph { a, }", Syntax, "unexpected token `}`; expected a task name after `,`"),
            ("digraph {\n\"a }", Syntax, "line 2: unterminated `\"`"),
            ("digraph {\n<a <b> }", Syntax, "line 2: unterminated `<`; expected a closing `>`"),
            ("digraph {\n/*/ }", Syntax, "line 2: unterminated `/*`; expected a closing `*/`"),
            ("digraph { my-task }", Syntax, "unexpected character `-`; expected it only inside double quotes"),
            (
                "digraph { a }\ndigraph { b }",
                Syntax,
                "line 2: unexpected token `digraph`; expected the end of the file",
            ),
        ],
    );
}

#[test]
fn rejects_invalid_or_missing_dot_weights() {
    assert_rejected(
        GraphFormat::Dot,
        &[
            ("digraph {\n\na [work=-2] }", InvalidValue, "line 3: the work of task \"a\" is -2.0; expected 0 to"),
            ("digraph {\na -> b [volume=-1] }", InvalidValue, "line 2: the volume from \"a\" to \"b\" is -1.0"),
            ("digraph { a [work=1]\na -> typo }", Inconsistent, "line 2: the work of task \"typo\" is missing"),
            ("digraph { a->b [volume=2]\nb->c }", Inconsistent, "line 2: the volume from \"b\" to \"c\" is missing"),
            ("digraph { a [work=inf] }", InvalidValue, "is inf; expected 0 to 1e50"),
            ("digraph { a [work=0] }", InvalidValue, "the total work is 0.0; expected at least 1e-50"),
            ("digraph { }", InvalidValue, "task count is 0; expected 1 to 16777216"),
        ],
    );
}

#[test]
fn rejects_dot_above_size_limits() {
    let list_nodes = |prefix: &str| (0..9000).map(|index| format!("{prefix}{index} ")).collect::<String>();
    let deep_graph = format!("digraph {}", "{".repeat(100_000));
    let dense_graph = format!("digraph {{ {{{}}} -> {{{}}} }}", list_nodes("a"), list_nodes("b"));
    assert_rejected(
        GraphFormat::Dot,
        &[
            (&deep_graph, LimitExceeded, "nesting depth is 101; expected at most 100"),
            (&dense_graph, LimitExceeded, "line 1: edge count reaches 81000000; expected at most 67108864"),
        ],
    );
}

#[test]
fn rejects_invalid_stg() {
    assert_rejected(
        GraphFormat::Stg,
        &[
            ("1000000000000\n0 0 0", LimitExceeded, "line 1: task count is 1000000000000"),
            ("1\n0 0 0\n1 -3 1 0\n2 0 1 1", InvalidValue, "line 3: the work of task 1 is -3.0"),
            ("1\n0 0 0\n1 3 1 7\n2 0 1 1", InvalidValue, "line 3: task 1 has predecessor 7; expected 0 to 2"),
            ("1\n0 0 0\n1 3 2 0\n2 0 1 1", Syntax, "line 3: unexpected end of line; expected a predecessor"),
            ("1\n0 0 0\n1 3 0 0\n2 0 1 1", Syntax, "line 3: task 1 has extra predecessor `0`; expected 0"),
            ("1\n0 0 0\n2 3 1 0", Syntax, "line 3: task index is 2; expected 1"),
            ("3\n0 0 0\n1 3 1 0\n2 4 1 1", Syntax, "the file may be truncated"),
            ("9\n0 0 0\n1 3 1 0\n2 0 1 1", Inconsistent, "the file has 3 task rows; expected 9"),
            ("2\n0 0 0\n1 3 1 2\n2 3 1 1\n3 0 0", Inconsistent, "cycle 1 -> 2 -> 1"),
        ],
    );
}

#[test]
fn rejects_invalid_matrix_market() {
    let add_banner = |body| format!("%%MatrixMarket matrix coordinate real general\n{body}");
    assert_rejected(
        GraphFormat::MatrixMarket,
        &[
            (&add_banner("1000000000000 1000000000000 0"), LimitExceeded, "line 2: rank count is 1000000000000"),
            (&add_banner("2 2 1\n3 1 1"), InvalidValue, "line 3: the row index is 3; expected 1 to 2"),
            (&add_banner("2 2 1\n1 2 1"), InvalidValue, "transpose the matrix"),
        ],
    );
}

#[test]
fn rejects_invalid_wfformat() {
    let format_workflow = |tasks| json!({"workflow": {"specification": {"tasks": tasks}}}).to_string();
    let missing_runtime = format_workflow(json!([{"id": "a"}]));
    let duplicate_name = format_workflow(json!([{"id": "a"}, {"id": "a"}]));
    let negative_runtime = format_workflow(json!([{"id": "a", "runtime": -1}]));
    let unknown_parent = format_workflow(json!([{"id": "a", "runtime": 1, "parents": ["b"]}]));
    let unknown_file = format_workflow(json!([
        {"id": "a", "runtime": 1, "outputFiles": ["x"]},
        {"id": "b", "runtime": 1, "parents": ["a"], "inputFiles": ["x"]},
    ]));
    assert_rejected(
        GraphFormat::WfFormat,
        &[
            ("{\n\"version\": 1}", Syntax, "not valid WfFormat: missing field `workflow`"),
            (&missing_runtime, Syntax, "task \"a\" has no run time; expected `runtimeInSeconds`"),
            (&duplicate_name, Inconsistent, "duplicate task name \"a\""),
            (&negative_runtime, InvalidValue, "the work of task \"a\" is -1.0"),
            (&unknown_parent, NotFound, "\"a\" refers to unknown task \"b\""),
            (&unknown_file, NotFound, "task \"b\" reads unknown file \"x\"; expected an entry in `files`"),
        ],
    );
}

#[test]
fn rejects_invalid_machine_files() {
    for (text, expected_kind, expected_message) in [
        ("speeds = [1, 1, 1]\nlinks = [[0, 1, 1]]", Inconsistent, "processor 2 is unreachable from processor 0"),
        ("speeds = [1, 0]", InvalidValue, "the speed of processor 1 is 0.0; expected 1e-50 to 1e50"),
        ("speeds = [1, nan]", InvalidValue, "the speed of processor 1 is NaN"),
        ("speeds = []", InvalidValue, "processor count is 0; expected 1 to 8192"),
        ("speeds = [1, 1]\nlinks = [[0, 2, 1]]", InvalidValue, "processor 2; expected an index of `speeds`, 0 to 1"),
        ("speeds = [1, 1]\nlinks = [[0, 1, -1]]", InvalidValue, "the performance of link [0, 1] is -1.0"),
        ("speeds = [1, 1]\nlinks = [[0, 1]]", InvalidValue, "link is [0.0, 1.0]; expected two processor indices and"),
        ("speeds = [1]\nlink = []", Syntax, "line 2: unknown key `link`: did you mean `links`?"),
    ] {
        let error = Processors::from_toml(text).expect_err(text);
        assert_contains(&error.to_string(), expected_message);
        assert_eq!(error.get_kind(), expected_kind, "{error}");
    }
}
