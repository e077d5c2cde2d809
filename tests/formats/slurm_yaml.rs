//! The YAML syntax of topology.yaml. Each valid file is compared with the equivalent topology.conf.

use std::fmt::Write;

use gamap_formats::slurm::SlurmTopology;
use gamap_model::ErrorKind;

use crate::support::assert_error;

const TREE_PREFIX: &str = "- topology: t\n  tree:\n    switches:\n";

#[track_caller]
fn assert_equivalent(yaml: &str, conf: &str) {
    assert!(SlurmTopology::parse(yaml).unwrap() == SlurmTopology::parse(conf).unwrap(), "{yaml:.400}");
}

#[test]
fn names_that_resemble_other_yaml_types_keep_their_text() {
    for name in ["007", "0x1F", "1e3", "1_000", "no", "true", "null", "~", ".inf"] {
        let yaml = format!("{TREE_PREFIX}    - switch: {name}\n      nodes: n1\n");
        assert_equivalent(&yaml, &format!("SwitchName={name} Nodes=n1"));
    }
    assert_equivalent(&format!("{TREE_PREFIX}    - switch: s\n      nodes: 010\n"), "SwitchName=s Nodes=010");
}

#[test]
fn accepts_empty_values_flow_style_and_repeated_unknown_keys() {
    for yaml in [
        "- topology: t\n  block:\n    block_sizes:\n    blocks:\n    - block: b\n      nodes: n1\n      children:\n",
        "%YAML 1.1\n---\n[{topology: t, block: {blocks: [{block: b, nodes: \"n1\"}]}}]\n...\n",
        "- topology: t\n  note: 1\n  note: .nan\n  block:\n    blocks:\n    - block: b\n      nodes: n1\n",
    ] {
        assert_equivalent(yaml, "BlockName=b Nodes=n1");
    }
}

#[test]
fn accepts_comments_without_preceding_whitespace() {
    let yaml = "- topology: 'é'# name\n  block:\n    block_sizes: [1]# size\n    blocks: [{block: b, nodes: n1}]#\n";
    assert_equivalent(yaml, "BlockName=b Nodes=n1");
}

#[test]
fn accepts_more_nodes_and_aliases_than_the_default_parser_budgets() {
    // The defaults are 1,000,000 nodes, 50,000 aliases, and 10 aliases for each anchor.
    let (mut yaml, mut conf) = (format!("- ignored: &unused [{}]\n", "0,".repeat(15)), String::new());
    yaml.push_str("  topology: t\n  tree:\n    switches:\n");
    for index in 0..60_000 {
        writeln!(yaml, "    - {{switch: s{index}, nodes: n{index}, ignored: *unused}}").unwrap();
        writeln!(conf, "SwitchName=s{index} Nodes=n{index}").unwrap();
    }
    assert_equivalent(&yaml, &conf);
}

#[test]
fn errors_name_the_line() {
    for (entry, line) in [
        ("    - switch: s\n      nodes: [n1]\n", 5),
        ("    - switch: s\n      nodes: *undefined\n", 5),
        ("    - switch: s\n      nodes: n1: n2\n", 5),
        ("    - nodes: n1\n", 4),
    ] {
        let error = SlurmTopology::parse(&format!("{TREE_PREFIX}{entry}")).unwrap_err();
        assert_error(&error, ErrorKind::Syntax, &format!("line {line}: invalid topology.yaml: "));
    }
}
