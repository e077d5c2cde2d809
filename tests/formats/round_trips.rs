//! Property tests: the readers recover what the writers wrote.

use std::path::Path;

use gamap_formats::{ReadOptions, TrafficInput, UndirectedGraph, export, export::FlowMetric, read_traffic};
use gamap_io::Decimal;
use gamap_model::{Machine, Result, Traffic, UnitId, mapping::compute_qap_cost, traffic::FlowKind};
use proptest::{collection::vec, prelude::*, sample::select, test_runner::RngSeed};

use crate::support::{create_flow, merge_flow_kinds};

const RANK_COUNT: u32 = 12;

fn generate_traffic(bytes: impl Strategy<Value = u64>) -> impl Strategy<Value = Traffic> {
    let kind = select(&[FlowKind::P2p, FlowKind::Collective, FlowKind::Rma][..]);
    let flow = (0..RANK_COUNT, 0..RANK_COUNT, kind, bytes, 0..1000u64)
        .prop_map(|(sender, receiver, kind, bytes, messages)| create_flow(sender, receiver, kind, bytes, messages));
    vec(flow, 1..40).prop_filter_map("a sum overflows", |flows| Traffic::new(RANK_COUNT as usize, flows).ok())
}

fn write_and_read(name: &str, options: ReadOptions, write: impl FnOnce(&Path) -> Result<()>) -> TrafficInput {
    let directory = tempfile::tempdir().unwrap();
    let file = directory.path().join(name);
    write(&file).unwrap();
    read_traffic(&file, &options).unwrap()
}

fn write_and_read_csv(traffic: &Traffic) -> Traffic {
    let options = ReadOptions { rank_count: Some(traffic.rank_count()), ..ReadOptions::default() };
    write_and_read("t.csv", options, |file| export::write_csv(file, traffic)).traffic
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64, rng_seed: RngSeed::Fixed(9), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn csv_preserves_all_fields(traffic in generate_traffic(any::<u64>())) {
        prop_assert_eq!(write_and_read_csv(&traffic), traffic);
    }

    #[test]
    fn csv_preserves_decimal_places(
        traffic in generate_traffic((0..1u64 << 40).prop_map(|tens| 10 * tens + 1)),
        decimals in 1..60u32,
    ) {
        let traffic = traffic.with_decimals(decimals);
        prop_assert_eq!(write_and_read_csv(&traffic), traffic);
    }

    #[test]
    fn matrix_market_preserves_bytes_and_messages(traffic in generate_traffic(0..1u64 << 60)) {
        let count_file = tempfile::Builder::new().suffix(".mtx").tempfile().unwrap();
        export::write_matrix_market(count_file.path(), &traffic, FlowMetric::Messages).unwrap();
        let options = ReadOptions { message_count_file: Some(count_file.path().into()), ..ReadOptions::default() };
        let write_bytes = |file: &Path| export::write_matrix_market(file, &traffic, FlowMetric::Bytes);
        prop_assert_eq!(write_and_read("t.mtx", options, write_bytes).traffic, merge_flow_kinds(&traffic));
    }

    #[test]
    fn graphs_preserve_undirected_traffic(edges in vec((0..RANK_COUNT, 1..RANK_COUNT, 1..1u64 << 20), 1..40)) {
        let edges = edges.into_iter().map(|(source, offset, weight)| (source, (source + offset) % RANK_COUNT, weight));
        let traffic = Traffic::from_edges(RANK_COUNT as usize, edges).unwrap();
        let graph = UndirectedGraph::new(&traffic);
        let metis = write_and_read("t.graph", ReadOptions::default(), |file| export::write_metis(file, &graph));
        let scotch = write_and_read("t.grf", ReadOptions::default(), |file| export::write_scotch(file, &graph));
        prop_assert_eq!((&metis.traffic, &scotch.traffic), (&traffic, &traffic));
    }

    #[test]
    fn qaplib_preserves_the_cost_of_every_placement(
        traffic in generate_traffic(0..1u64 << 60),
        placement in Just(UnitId::iter_range(16).collect::<Vec<_>>()).prop_shuffle(),
    ) {
        let machine = Machine::from_shape("tree:2x2x4:1,3,10").unwrap();
        let write_instance = |file: &Path| export::write_qaplib(file, &traffic, &machine, 100);
        let input = write_and_read("t.dat", ReadOptions::default(), write_instance);
        prop_assert_eq!(
            compute_qap_cost(&input.traffic, &input.machine.unwrap(), &placement, 0),
            compute_qap_cost(&traffic, &machine, &placement, 100)
        );
    }

    #[test]
    fn decimal_parser_agrees_with_f64_parser(text in r"[0-9]{1,9}(\.[0-9]{0,25})?(e(-[0-9]{1,2}|[0-9]))?") {
        let Decimal { digits, decimals } = Decimal::parse(&text, "the weight").unwrap();
        let actual: f64 = format!("{digits}e-{decimals}").parse().unwrap();
        let expected: f64 = text.parse().unwrap();
        prop_assert!((actual - expected).abs() <= expected * 1e-15, "{actual} for {text}");
    }
}
