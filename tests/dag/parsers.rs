//! Each graph format, as its tools write it and as editors save it.

use std::process::Command;

use gamap_model::taskgraph::{
    GraphFormat::{self, Dot, MatrixMarket, Stg, WfFormat},
    TaskGraph,
};
use gamap_testbed::run_command;
use serde_json::json;

use crate::{instance::Instance, support::TestDirectory};

const FULL_GRAMMAR_DOT: &str = r#"# 1 "preprocessed.dot"
/* A comment { */ Strict DiGraph "the graph" {
    size = "7,7"; graph [rankdir=LR]
    early [weight=9]
    NODE [work=2, shape=box]  // a default
    edge [volume=1]
    a:out:s -> b -> {c; d [work=.5]} [volume=3, weight=100][color="a;b]"]
    a -> b [volume=4]
    subgraph cluster_x { node [work=7] edge [volume=0] e -> "f \"1\"" }
    subgraph cluster_x { g }
    "ear" + "ly" -> subgraph cluster_x {}
    d -> é -> -1.5
    c [label=<<b>x</b> ] y>, work="1e\
1"]
}
"#;

/// Parses `text` to a form that does not depend on the order of tasks or edges: `a=1 b=2 a>b=3`.
#[track_caller]
fn parse_to_canonical_form(text: &str, format: GraphFormat) -> String {
    let graph = TaskGraph::parse(text, format).unwrap_or_else(|error| panic!("{error}: {text}"));
    let names = graph.get_task_names();
    let mut tasks: Vec<_> = names.iter().zip(graph.get_work()).map(|(name, work)| format!("{name}={work}")).collect();
    let mut edges: Vec<_> = graph
        .get_successors()
        .iter_edges()
        .map(|edge| format!("{}>{}={}", names[edge.from as usize], names[edge.to as usize], edge.volume))
        .collect();
    tasks.sort();
    edges.sort();
    [tasks, edges].concat().join(" ")
}

#[track_caller]
fn assert_parses_to(text: &str, format: GraphFormat, expected: &str) {
    for terminator in ["\n", "\r\n", "\r"] {
        assert_eq!(parse_to_canonical_form(&text.replace('\n', terminator), format), expected, "{terminator:?}");
    }
}

#[test]
fn parses_full_dot_grammar() {
    let tasks = r#"-1.5=2 a=2 b=2 c=10 d=0.5 e=7 early=9 f "1"=7 g=7 é=2"#;
    let edges = r#"a>b=4 b>c=3 b>d=3 d>é=1 e>f "1"=0 early>e=1 early>f "1"=1 early>g=1 é>-1.5=1"#;
    assert_parses_to(FULL_GRAMMAR_DOT, Dot, &format!("{tasks} {edges}"));
}

#[test]
fn dot_parser_agrees_with_graphviz() {
    for text in [FULL_GRAMMAR_DOT, &Instance::generate_random(30, 1, 1).to_dot()] {
        let directory = TestDirectory::new().with_file("graph.dot", text);
        let expected = parse_to_canonical_form(text, Dot);
        for output_format in ["-Tcanon", "-Tdot", "-Txdot"] {
            let rewritten = run_command(Command::new("dot").arg(output_format).arg(directory.get_path("graph.dot")));
            assert_eq!(parse_to_canonical_form(&rewritten, Dot), expected, "{rewritten}");
        }
    }
}

#[test]
fn parses_daggen_size_attributes() {
    let text = r#"// DAG
digraph G {
  1 [size="800", alpha="0.1"]
  1 -> 2 [size ="33"]
  2 [size="5", alpha="0"]
}
"#;
    assert_parses_to(text, Dot, "1=800 2=5 1>2=33");
}

#[test]
fn dot_parser_accepts_unquoted_exponents_and_sums_parallel_edges() {
    let text = "digraph{a,b[Weight=2.5e-1];a->b[Weight=1E+2];a->b[Weight=1]}";
    assert_parses_to(text, Dot, "a=0.25 b=0.25 a>b=101");
}

#[test]
fn dot_weights_default_to_one_and_subgraph_members_count_once() {
    assert_parses_to("digraph { {a a b} -> c }", Dot, "a=1 b=1 c=1 a>c=1 b>c=1");
}

#[test]
fn stg_header_may_include_or_exclude_dummy_tasks() {
    for task_count in [3, 5] {
        let text = format!("  {task_count}\n0 0 0\n1 4 1 0\n\n2\t5 1 0 # note\n3 6 2 1 2\n4 0 1 3\n# Edges : 2");
        assert_parses_to(&text, Stg, "1=4 2=5 3=6 1>3=1 2>3=1");
    }
}

#[test]
fn parses_current_and_legacy_wfformat() {
    let current = json!({"workflow": {
        "specification": {
            "tasks": [
                {"name": "step", "id": "a", "children": ["b", "c"], "inputFiles": ["in"],
                    "outputFiles": ["x", "y", "z"]},
                {"name": "step", "id": "b", "parents": ["a"], "inputFiles": ["in", "x", "y"]},
                {"name": "step", "id": "c", "parents": [], "inputFiles": ["in"]}],
            "files": [{"id": "in", "sizeInBytes": 1000}, {"id": "x", "sizeInBytes": 10}, {"id": "y", "sizeInBytes": 5},
                {"id": "z", "sizeInBytes": 100}]},
        "execution": {"tasks": [{"id": "c", "runtimeInSeconds": 3}, {"id": "a", "runtimeInSeconds": 1.5},
            {"id": "b", "runtimeInSeconds": 2}]}}});
    let list_files =
        |link| json!([{"link": link, "name": "x", "size": 10}, {"link": link, "name": "y", "sizeInBytes": 5}]);
    let legacy = json!({"workflow": {"jobs": [
        {"name": "a", "id": "ID1", "runtime": 1.5, "files": list_files("output")},
        {"name": "b", "id": "ID2", "runtime": 2, "parents": ["a"], "files": list_files("input")},
        {"name": "c", "id": "ID3", "runtimeInSeconds": 3, "parents": ["a"]}]}});
    for workflow in [current, legacy] {
        assert_parses_to(&format!("{workflow:#}"), WfFormat, "a=1.5 b=2 c=3 a>b=15 a>c=0");
    }
}

#[test]
fn parses_matrix_market_as_lower_triangular_solve() {
    for matrix in [
        "coordinate real general\n% note\n3 3 5\n1 1 2.0\n3 1 -.5\n3 2 1e-3\n1 2 7\n3 1 1\n",
        "coordinate pattern symmetric\n3 3 2\n3 1\n2 3\n",
        "array integer general\n3 3\n1\n0\n-4\n9\n1\n2\n0\n0\n1\n",
    ] {
        assert_parses_to(&format!("%%MatrixMarket matrix {matrix}"), MatrixMarket, "1=1 2=1 3=3 1>3=1 2>3=1");
    }
}

#[test]
fn random_graphs_round_trip_through_dot() {
    for seed in 0..40 {
        let instance = Instance::generate_random(1 + seed as usize, 1, seed);
        let graph = TaskGraph::parse(&instance.to_dot(), Dot).unwrap();
        let original_indices: Vec<usize> =
            graph.get_task_names().iter().map(|name| name[1..].parse().unwrap()).collect();
        let mut work = vec![f64::NAN; instance.work.len()];
        for (&index, &task_work) in original_indices.iter().zip(graph.get_work()) {
            work[index] = task_work;
        }
        assert_eq!(work, instance.work);
        let mut edges: Vec<_> = graph
            .get_successors()
            .iter_edges()
            .map(|edge| (original_indices[edge.from as usize], original_indices[edge.to as usize], edge.volume))
            .collect();
        edges.sort_by_key(|&(from, to, _)| (from, to));
        assert_eq!(edges, instance.edges);
    }
}

#[test]
fn stg_and_dot_parsers_agree_on_random_graphs() {
    for seed in 0..40 {
        let Instance { work, edges, .. } = Instance::generate_random(1 + seed as usize, 1, seed);
        let (mut stg, mut dot) = (format!("{}\n0 0 0\n", work.len()), String::from("digraph {"));
        for (task, task_work) in (1..).zip(&work) {
            let inputs = edges.iter().filter(|&&(_, to, _)| to + 1 == task);
            let predecessors: Vec<_> = inputs.map(|&(from, ..)| (from + 1).to_string()).collect();
            stg += &format!("{task} {task_work} {} {}\n", predecessors.len(), predecessors.join(" "));
            dot += &format!("{task} [work={task_work}] {{ {} }} -> {task}\n", predecessors.join(" "));
        }
        stg += &format!("{} 0 0", work.len() + 1);
        dot += "}";
        let canonical_form = parse_to_canonical_form(&stg, Stg);
        assert_eq!(canonical_form.split(' ').count(), work.len() + edges.len());
        assert_eq!(canonical_form, parse_to_canonical_form(&dot, Dot));
    }
}
