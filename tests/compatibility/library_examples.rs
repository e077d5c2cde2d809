//! The library examples of release 0.1.0. Their code up to the added assertions must compile unchanged.

#[test]
fn map_graph_example_finds_optimum() -> gamap_model::Result<()> {
    use gamap_model::{Machine, Traffic};
    use gamap_optimizer::{ga::Search, mapping};

    let traffic = Traffic::from_edges(64, (0..64).map(|rank| (rank, (rank + 27) % 64, 1 << 20)))?;
    let machine = Machine::from_shape("tree:8x2x4:1,3,10")?;
    let (mapping, _) = mapping::place(traffic, machine, &mapping::Options::default(), Search::default())?;
    println!("{}\n{:?}", mapping.verdict(), mapping.units);

    // A ring over four nodes crosses between nodes at least four times.
    let units: &Vec<u32> = &mapping.units;
    assert_eq!((0..64).filter(|rank| units[*rank] / 16 != units[(rank + 27) % 64] / 16).count(), 4);
    Ok(())
}

#[test]
fn mapping_module_example_passes() -> gamap_model::Result<()> {
    use gamap_model::{Machine, Traffic};
    use gamap_optimizer::{
        ga::Search,
        mapping::{Options, place},
    };

    let traffic = Traffic::from_edges(4, [(0, 2, 100), (1, 3, 100), (0, 1, 1)])?;
    let machine = Machine::from_shape("tree:2x2:1,10")?;
    let (mapping, _) = place(traffic, machine, &Options::default(), Search::default())?;
    assert_eq!(mapping.units[0] / 2, mapping.units[2] / 2);
    assert_eq!(mapping.cost.to_f64(), 2.0 * (100.0 + 100.0 + 10.0));
    Ok::<(), gamap_model::Error>(())
}

#[test]
fn taskgraph_module_example_passes() -> gamap_model::Result<()> {
    use gamap_model::taskgraph::{GraphFormat, Objective, Processors, TaskGraph, Workload};
    use gamap_optimizer::{
        ga,
        taskgraph::{Method, schedule},
    };

    let graph = TaskGraph::parse("digraph { node [work=4]; a -> {b c} -> d }", GraphFormat::Dot)?;
    let processors = Processors::new(vec![1.0, 1.0], &[(0, 1, 1.0)])?;
    let workload = Workload::new(&graph, &processors);
    let method = Method::preset(ga::Preset::Default, Objective::Makespan);
    let limits = ga::Limits { generations: Some(2), ..Default::default() };
    let (plan, _) = schedule(workload, &method, ga::Search { limits, ..Default::default() })?;
    assert_eq!(plan.makespan(workload), 13.0);
    Ok::<(), gamap_model::Error>(())
}
