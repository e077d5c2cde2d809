//! The options that apply to every traffic format: `--format`, `--ranks` and `--messages`.

use gamap_formats::{ReadOptions, TrafficFormat};
use gamap_model::{ErrorKind, traffic::FlowKind};

use crate::support::{assert_error, create_flow, create_traffic, read_content, with_temporary_file};

const LIST: &str = "sender,receiver,bytes\n0,1,5\n";

#[test]
fn explicit_format_overrides_the_extension() {
    let options = ReadOptions { format: Some(TrafficFormat::Csv), ..ReadOptions::default() };
    assert_eq!(read_content("t.graph", LIST, &options).unwrap().traffic, create_traffic(2, &[(0, 1, 5)]));
}

#[test]
fn explicit_rank_count_only_adds_ranks() {
    let read_with_ranks = |name, text, rank_count| {
        read_content(name, text, &ReadOptions { rank_count: Some(rank_count), ..ReadOptions::default() })
    };
    assert_eq!(read_with_ranks("t.csv", LIST, 4).unwrap().traffic, create_traffic(4, &[(0, 1, 5)]));
    let error = read_with_ranks("t.csv", LIST, 1).unwrap_err();
    assert_error(&error, ErrorKind::Inconsistent, "--ranks is 1; expected at least the 2 ranks");
    let error = read_with_ranks("q.dat", "2\n1 2 3 4\n5 6 7 8\n", 3).unwrap_err();
    assert_error(&error, ErrorKind::Inconsistent, "--ranks is 3; expected exactly the 2 ranks");
}

#[test]
fn message_counts_must_be_integers_for_the_same_ranks() {
    let read_with_counts = |text: &str, counts: &str| {
        with_temporary_file("counts.csv", counts, |file| {
            read_content(
                "t.csv",
                text,
                &ReadOptions { message_count_file: Some(file.into()), ..ReadOptions::default() },
            )
        })
    };
    let input = read_with_counts(LIST, "0,1,3\n").unwrap();
    assert_eq!(input.traffic.get_flows(), [create_flow(0, 1, FlowKind::P2p, 5, 3)]);
    for (text, counts, kind, fragment) in [
        (LIST, "0,1,2.5\n", ErrorKind::InvalidValue, "counts.csv: the message count from rank 0 to rank 1 is 2.5"),
        (LIST, "0,2,3\n", ErrorKind::Inconsistent, "counts.csv: the --messages file has 3 ranks; expected 2"),
        ("src,dst,bytes,msgs\n0,1,5,1\n", "0,1,3\n", ErrorKind::Inconsistent, "t.csv: the traffic already has"),
    ] {
        assert_error(&read_with_counts(text, counts).unwrap_err(), kind, fragment);
    }
}
