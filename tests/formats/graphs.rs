//! METIS and Scotch graphs.

use std::process::Command;

use gamap_formats::{ReadOptions, read_traffic};
use gamap_model::Traffic;

use crate::support::{assert_parses_to, create_traffic};

/// Creates the path graph 0 - 1 - 2 with these two edge weights.
fn create_path_graph(first_weight: u64, second_weight: u64) -> Traffic {
    Traffic::from_edges(3, [(0, 1, first_weight), (1, 2, second_weight)]).unwrap()
}

#[test]
fn parses_every_metis_fmt() {
    for text in [
        "3 2\n2\n1 3\n2\n",
        "3 2 000\n2\n1 3\n2\n",
        "3 2 10\n9 2\n9 1 3\n9 2\n",
        "3 2 010 2\n9 8 2\n9 8 1 3\n9 8 2\n",
        "3 2 100\n9 2\n9 1 3\n9 2\n",
        "3 2 110\n9 8 2\n9 8 1 3\n9 8 2\n",
    ] {
        assert_parses_to("g.graph", text, &create_path_graph(1, 1));
    }
    for text in [
        "3 2 1\n2 5\n1 5 3 7\n2 7\n",
        "3 2 001\n2 5\n3 7 1 5\n2 7\n",
        "3 2 11\n9 2 5\n9 1 5 3 7\n9 2 7\n",
        "3 2 101\n9 2 5\n9 1 5 3 7\n9 2 7\n",
        "3 2 111 2\n9 8 7 2 5\n9 8 7 1 5 3 7\n9 8 7 2 7\n",
    ] {
        assert_parses_to("g.graph", text, &create_path_graph(5, 7));
    }
}

#[test]
fn parses_metis_comments_whitespace_and_exponents() {
    for text in [
        "% title\n%\n3 2 1 % counts\n% first\n2 5\n  % second\n1 5 3 7 % middle\n2 7\n% end\n",
        "  3\t2\t1 \n\t2  5\n1\t5\t3\t7\t\n2 7 \n",
        "3 2 1\n\n2 5\n\n1 5 3 7\n\n2 7\n",
        "3 2 1\n2 5.0\n1 0.5e1 3 7E0\n2 70e-1\n",
    ] {
        assert_parses_to("G.GRAPH", text, &create_path_graph(5, 7));
    }
}

#[test]
fn empty_metis_line_is_an_isolated_vertex() {
    assert_parses_to("g.graph", "5 1\n\n4\n\n2\n\n", &Traffic::from_edges(5, [(1, 3, 1)]).unwrap());
}

#[test]
fn metis_self_loop_is_one_flow() {
    assert_parses_to("g.graph", "2 2 1\n1 9 2 4\n1 4\n", &create_traffic(2, &[(0, 0, 9), (0, 1, 4), (1, 0, 4)]));
}

#[test]
fn parses_scotch_bases_labels_and_weights() {
    assert_parses_to("g.grf", "0\n3 4\n0 000\n1 1\n2 0 2\n1 1\n", &create_path_graph(1, 1));
    for text in [
        "0\n3\t4\n0\t010\n1\t5 1\n2\t5 0\t7 2\n1\t7 1\n",
        "0\n3 4\n1 011\n9 1 5 2\n9 2 5 1 7 3\n9 1 7 2\n",
        "0 3 4 0 010 1 5 1 2 5 0\n7 2 1 7 1\n",
        "0\n3 4\n0 110\n30 1 7 20\n10 1 5 20\n20 2 5 10 7 30\n",
    ] {
        assert_parses_to("g.grf", text, &create_path_graph(5, 7));
    }
}

#[test]
fn parses_a_grid_from_gmk_m2() {
    let directory = tempfile::tempdir().unwrap();
    let file = directory.path().join("grid.grf");
    gamap_testbed::run_command(Command::new("gmk_m2").args(["3", "2"]).arg(&file));
    let edges = [(0, 1), (1, 2), (3, 4), (4, 5), (0, 3), (1, 4), (2, 5)].map(|(a, b)| (a, b, 1));
    assert_eq!(read_traffic(&file, &ReadOptions::default()).unwrap().traffic, Traffic::from_edges(6, edges).unwrap());
}
