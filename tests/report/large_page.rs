//! At large rank counts the page size is bounded, and aggregated cells keep all of the traffic.

use gamap_model::{
    Machine, RankId, Traffic, UnitId,
    traffic::{Flow, FlowKind},
};
use rand::{RngExt, SeedableRng, rngs::SmallRng, seq::SliceRandom};

use crate::support::{build_mapping, build_report, query_page};

#[test]
fn random_traffic_of_65536_ranks_fits_in_5_mb() {
    const RANK_COUNT: u32 = 1 << 16;
    let mut rng = SmallRng::seed_from_u64(9);
    // The worst case for the page size has a long number in nearly every cell of every layer.
    let flows: Vec<Flow> = (0..6 * RANK_COUNT)
        .map(|index| Flow {
            sender: RankId::new(index / 6),
            receiver: RankId::new(rng.random_range(0..RANK_COUNT)),
            kind: [FlowKind::P2p, FlowKind::Collective, FlowKind::Rma][index as usize % 3],
            bytes: rng.random_range(1..1 << 36),
            messages: rng.random_range(1..1 << 30),
        })
        .collect();
    let mut placement: Vec<UnitId> = UnitId::iter_range(RANK_COUNT as usize).collect();
    placement.shuffle(&mut rng);
    let machine = Machine::from_shape("tree:32x2x32x32:1,3,10,30").unwrap();
    let mapping = build_mapping(Traffic::new(RANK_COUNT as usize, flows).unwrap(), machine, placement);
    let page = build_report(&mapping).to_html().unwrap();
    assert!(page.len() < 5_000_000, "{} bytes", page.len());

    let actual = query_page(
        &page,
        r##"const blockCount = JSON.parse(getTexts("#traffic script")[0]).heatmaps[0].blockLabels.length;
        return { blockCount, tooltip: hoverOverCell(0, blockCount, 0, 1) };"##,
    );
    let block_size = RANK_COUNT / actual["blockCount"].as_u64().unwrap() as u32;
    let is_in_cell = |flow: &&Flow| [flow.sender, flow.receiver].map(|rank| rank.to_u32() / block_size) == [0, 1];
    let expected_bytes: u64 = mapping.traffic.get_flows().iter().filter(is_in_cell).map(|flow| flow.bytes).sum();
    assert_ne!(expected_bytes, 0);
    let tooltip = actual["tooltip"].as_str().unwrap().replace(',', "");
    assert!(tooltip.starts_with(&format!("from ranks 0 to {} on", block_size - 1)), "{tooltip}");
    assert!(tooltip.contains(&format!("bytes: {expected_bytes} B")), "{tooltip}; expected {expected_bytes} B");
}
