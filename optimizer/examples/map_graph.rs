//! Places a ring of 64 ranks on four nodes. Ring neighbors are 27 ranks apart, so the default placement is poor.

use gamap_model::{Machine, Traffic};
use gamap_optimizer::{ga::Search, mapping};

fn main() -> gamap_model::Result<()> {
    let traffic = Traffic::from_edges(64, (0..64).map(|rank| (rank, (rank + 27) % 64, 1 << 20)))?;
    let machine = Machine::from_shape("tree:8x2x4:1,3,10")?;
    let (mapping, _) = mapping::place(traffic, machine, &mapping::Options::default(), Search::default())?;
    println!("{}\n{:?}", mapping.verdict(), mapping.units);
    Ok(())
}
