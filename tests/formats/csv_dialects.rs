//! The CSV dialects of scripts and spreadsheets.

use gamap_formats::{
    ReadOptions,
    csv::{DecimalSeparator, TableLayout, TableOptions},
};
use gamap_model::{ErrorKind, Traffic, traffic::FlowKind};

use crate::support::{assert_parses_to, assert_rejected, create_flow, create_traffic, read_content};

fn parse_with_options(text: &str, table: TableOptions) -> Traffic {
    read_content("t.csv", text, &ReadOptions { table, ..ReadOptions::default() }).unwrap().traffic
}

#[test]
fn every_list_dialect_parses_to_the_same_traffic() {
    let expected = create_traffic(3, &[(0, 1, 1_200_000), (2, 0, 5)]);
    for text in [
        "sender,receiver,bytes\n0,1,1200000\n2,0,5\n",
        "0,1,1200000\n2,0,5\n",
        "sender;receiver;bytes\n0;1;1200000\n2;0;5\n",
        "sender\treceiver\tbytes\n0\t1\t1200000\n2\t0\t5\n",
        "sender  receiver    bytes\n     0         1  1200000\n     2         0        5\n",
        " Sender , Receiver , Bytes \n 0 , 1 , 1200000 \n 2 , 0 , 5 \n",
        "Total bytes  From rank  To rank\n1200000  0  1\n5  2  0\n",
        "# Dest rank Source rank Size (bytes)\n1 0 1200000\n0 2 5\n",
        "Bytes sent from rank to rank\n0 1 1200000\n2 0 5\n",
        "BYTES,TO,FROM\n1200000,1,0\n5,0,2\n",
        "Destination rank,src_rank,Total bytes sent\n1,0,1200000\n0,2,5\n",
        "\"sender\",\"receiver\",\"bytes\"\n\"0\",\"1\",\"1,200,000\"\n\"2\",\"0\",\"5\"\n",
        "Traffic from rank to rank; run 7,,\nRanks,3,\n,,\nsender,receiver,bytes\n0,1,1200000\n,,\n\n2,0,5\n,,\n",
        "Traffic from rank to rank\n0 1 1200000\n2 0 5\n",
        "sep=;\nsender;receiver;bytes;\n0;1;1.200.000;\n2;0;5;\n",
        "sender;receiver;bytes\n0;1;1\u{a0}200\u{a0}000,00\n2;0;5,00\n",
        "# receiver sender bytes\n1.0e+00 0.0e+00 1.2e+06\n# note\n0.0e+00 2.0e+00 5.0e+00\n",
        ",sender,receiver,bytes,note\n0,0,1,1.2E+06,\"halo,\neast\"\n1,2,0,5,\n",
        ",,\n,0,1,1200000\n,2,0,5\n",
        "sender,receiver,bytes\n0,1,1000000\n0,1,200000\nsender,receiver,bytes\n2,0,5\n",
        "i,j,w\n0,1,1200000\n2,0,5\n",
        "from,to,MB\n0,1,1200000\n2,0,5\n",
    ] {
        assert_parses_to("t.csv", text, &expected);
    }
}

#[test]
fn parses_flow_kinds_and_message_counts() {
    let flows = vec![
        create_flow(0, 1, FlowKind::P2p, 8, 1),
        create_flow(0, 1, FlowKind::Collective, 0, 2),
        create_flow(0, 1, FlowKind::Rma, 9, 3),
    ];
    let text = "Messages,kind,sender,receiver,bytes\n1,p2p,0,1,8\n2,Collective,0,1,0\n3,RMA,0,1,9\n";
    assert_parses_to("t.csv", text, &Traffic::new(2, flows).unwrap());
}

#[test]
fn every_matrix_dialect_parses_to_the_same_traffic() {
    let expected = create_traffic(4, &[(0, 1, 5), (1, 0, 6), (1, 3, 7), (3, 2, 8)]);
    for text in [
        "0,5,0,0\n6,0,0,7\n0,0,0,0\n0,0,8,0\n",
        "Bytes between 4 ranks\n\n0 5 0 0\n6 0 0 7\n\n0 0 0 0\n0 0 8 0\n",
        "4\n0\t5\t0\t0\n6\t0\t0\t7\n0\t0\t0\t0\n0\t0\t8\t0\n",
        ",5,0,0\n6,,0,7\n0,0,,0\n0,0,8,\n",
        ",0,1,2,3\n0,0,5,0,0\n1,6,0,0,7\n2,0,0,0,0\n3,0,0,8,0\n",
        ",0.0,1.0e+00,2.0,3e0\n0,0,5,0,0\n1,6,0,0,7\n2,0,0,0,0\n3,0,0,8,0\n",
        "from\\to;1;2;3;4\n1;0;5;0;0\n2;6;0;0;7\n3;0;0;0;0\n4;0;0;8;0\n",
        "   0  1  2  3\n0  0  5  0  0\n1  6  0  0  7\n2  0  0  0  0\n3  0  0  8  0\n",
        "0,1,2,3\n0,5,0,0\n6,0,0,7\n0,0,0,0\n0,0,8,0\n",
        "0,0,5,0,0\n1,6,0,0,7\n2,0,0,0,0\n3,0,0,8,0\n",
        "a,b,c,d\n0,5,0,0\n6,0,0,7\n0,0,0,0\n0,0,8,0\n",
        "a,0,5,0,0\nb,6,0,0,7\nc,0,0,0,0\nd,0,0,8,0\n",
        "Title,,,,\n,d,a,b,c\na,0,0,5,0\nb,7,6,0,0\nc,0,0,0,0\nd,0,0,0,8\n",
        "sender,rank 3,rank 1,rank 2,rank 0\nrank 3,0,0,8,0\nrank 0,0,5,0,0\nrank 2,0,0,0,0\nrank 1,7,0,0,6\n",
        "n1:r3,0,0,8,0\nn1:r0,0,0,0,5\nn1:r2,0,0,0,0\nn1:r1,7,6,0,0\n",
        ",a,b,c,d\na,,5,,\nb,6,,,7\nc,,,,\nd,,,8,\n",
        "\"\",\"V1\",\"V2\",\"V3\",\"V4\"\n\"1\",0,5,0,0\n\"2\",6,0,0,7\n\"3\",0,0,0,0\n\"4\",0,0,8,0\n",
    ] {
        assert_parses_to("t.csv", text, &expected);
    }
}

#[test]
fn small_matrices_are_not_parsed_as_lists() {
    assert_parses_to("t.csv", "7\n", &create_traffic(1, &[(0, 0, 7)]));
    for text in ["0,5\n6,0\n", ",a,b\na,0,5\nb,6,0\n", ",0,1\n0,0,5\n1,6,0\n", "a,0,5\nb,6,0\n"] {
        assert_parses_to("t.csv", text, &create_traffic(2, &[(0, 1, 5), (1, 0, 6)]));
    }
}

#[test]
fn skips_a_latin1_title() {
    let input = read_content("t.csv", b"R\xe9sum\xe9\n0,1,5\n", &ReadOptions::default()).unwrap();
    assert_eq!(input.traffic, create_traffic(2, &[(0, 1, 5)]));
}

#[test]
fn three_by_three_table_without_header_requires_layout_option() {
    let text = "0,1,5\n1,0,6\n2,0,0\n";
    assert_rejected("t.csv", text, 1, ErrorKind::Ambiguous, "--layout matrix or --layout list");
    let parse_as = |layout| parse_with_options(text, TableOptions { layout: Some(layout), ..TableOptions::default() });
    assert_eq!(parse_as(TableLayout::List), create_traffic(3, &[(0, 1, 5), (1, 0, 6)]));
    assert_eq!(
        parse_as(TableLayout::Matrix),
        create_traffic(3, &[(0, 1, 1), (0, 2, 5), (1, 0, 1), (1, 2, 6), (2, 0, 2)])
    );
    assert_parses_to("t.csv", &format!("sender,receiver,bytes\n{text}"), &parse_as(TableLayout::List));
}

#[test]
fn other_cells_or_the_option_resolve_an_ambiguous_separator() {
    let text = "sender;receiver;bytes\n0;1;1,234\n";
    assert_rejected("t.csv", text, 2, ErrorKind::Ambiguous, "--decimal-mark");
    let parse_with_separator = |separator| {
        parse_with_options(text, TableOptions { decimal_separator: Some(separator), ..TableOptions::default() })
    };
    assert_eq!(parse_with_separator(DecimalSeparator::Point), create_traffic(2, &[(0, 1, 1234)]));
    assert_eq!(parse_with_separator(DecimalSeparator::Comma), create_traffic(2, &[(0, 1, 1234)]).with_decimals(3));
    assert_parses_to(
        "t.csv",
        &format!("{text}1;0;0,5\n"),
        &create_traffic(2, &[(0, 1, 1234), (1, 0, 500)]).with_decimals(3),
    );
    assert_parses_to(
        "t.csv",
        &format!("{text}1;0;1,000,000\n"),
        &create_traffic(2, &[(0, 1, 1234), (1, 0, 1_000_000)]),
    );
}

#[test]
fn suggests_first_rank_only_if_rank_0_has_no_traffic() {
    let text = "sender,receiver,bytes\n1,2,5\n";
    assert!(read_content("t.csv", text, &ReadOptions::default()).unwrap().notes[0].contains("--first-rank 1"));
    assert!(read_content("t.csv", format!("{text}2,0,5\n"), &ReadOptions::default()).unwrap().notes.is_empty());
    assert_eq!(
        parse_with_options(text, TableOptions { first_rank: Some(1), ..TableOptions::default() }),
        create_traffic(2, &[(0, 1, 5)])
    );
}
