//! Generated scheduling instances, and their costs, computed directly from the definitions.

use rand::{RngExt, SeedableRng, rngs::SmallRng, seq::SliceRandom};
use serde_json::json;

/// A task graph and its processors. Task i is named `t{i}`.
#[derive(Clone, Debug)]
pub struct Instance {
    pub work: Vec<f64>,
    /// `(from, to, volume)` with `from < to`, sorted by `from`.
    pub edges: Vec<(usize, usize, f64)>,
    pub speeds: Vec<f64>,
    /// `(processor, processor, performance)`.
    pub links: Vec<(usize, usize, f64)>,
}

impl Instance {
    /// Generates a random graph and machine. Some tasks have zero work, and some edges have zero volume.
    pub fn generate_random(task_count: usize, processor_count: usize, seed: u64) -> Self {
        let mut rng = SmallRng::seed_from_u64(seed);
        let max_volume = [0.5, 5.0, 50.0][seed as usize % 3];
        let mut sample_amount = |max: f64| if rng.random_bool(0.1) { 0.0 } else { rng.random_range(0.0..max) };
        // The first task makes the total work positive.
        let work = (0..task_count).map(|task| sample_amount(10.0) + f64::from(task == 0)).collect();
        let volumes: Vec<f64> = (0..2 * task_count).map(|_| sample_amount(max_volume)).collect();
        let mut edges = Vec::new();
        for volume in volumes {
            let (a, b) = (rng.random_range(0..task_count), rng.random_range(0..task_count));
            if a != b {
                edges.push((a.min(b), a.max(b), volume));
            }
        }
        edges.sort_by_key(|&(from, to, _)| (from, to));
        edges.dedup_by_key(|&mut (from, to, _)| (from, to));
        let speeds = (0..processor_count).map(|_| rng.random_range(0.5..2.0)).collect();
        // Two links from each processor to earlier ones make the machine connected.
        let links = (1..processor_count)
            .flat_map(|processor| [processor; 2])
            .map(|processor| (rng.random_range(0..processor), processor, rng.random_range(0.2..2.0)))
            .collect();
        Self { work, edges, speeds, links }
    }

    /// Generates a periodic three-point stencil of unit tasks, on eight equal processors.
    ///
    /// Two serial tasks precede the stencil, and one follows it.
    pub fn generate_ring(width: usize, depth: usize) -> Self {
        let get_task = |layer: usize, x: usize| 2 + layer * width + x % width;
        let mut edges = vec![(0, 1, 0.0)];
        for x in 0..width {
            edges.extend([(1, get_task(0, x), 0.0), (get_task(depth - 1, x), get_task(depth, 0), 0.0)]);
            for layer in 1..depth {
                edges
                    .extend([width - 1, 0, 1].map(|offset| (get_task(layer - 1, x + offset), get_task(layer, x), 1.0)));
            }
        }
        edges.sort_by_key(|&(from, ..)| from);
        let links = (0..8).flat_map(|a| (0..a).map(move |b| (a, b, 1.0))).collect();
        Self { work: vec![1.0; width * depth + 3], edges, speeds: vec![1.0; 8], links }
    }

    /// Formats the graph with shuffled statements, so that the file order is not a topological order.
    pub fn to_dot(&self) -> String {
        let nodes = self.work.iter().enumerate().map(|(task, work)| format!("t{task} [work=\"{work}\"];\n"));
        let edges = self.edges.iter().map(|(from, to, volume)| format!("t{from} -> t{to} [volume=\"{volume}\"];\n"));
        let mut statements: Vec<String> = nodes.chain(edges).collect();
        statements.shuffle(&mut SmallRng::seed_from_u64(1));
        format!("digraph {{\n{}}}\n", statements.concat())
    }

    pub fn to_toml(&self) -> String {
        format!("speeds = {}\nlinks = {}\n", json!(self.speeds), json!(self.links))
    }

    pub fn compute_serial_time(&self) -> f64 {
        self.work.iter().sum::<f64>() / self.speeds.iter().copied().fold(0.0, f64::max)
    }

    /// Computes all shortest paths with the Bellman-Ford algorithm.
    pub fn compute_distances(&self) -> Vec<Vec<f64>> {
        let processor_count = self.speeds.len();
        let mut distances = vec![vec![f64::INFINITY; processor_count]; processor_count];
        for (source, row) in distances.iter_mut().enumerate() {
            row[source] = 0.0;
            for _ in 0..processor_count {
                for &(a, b, performance) in &self.links {
                    row[a] = row[a].min(row[b] + 1.0 / performance);
                    row[b] = row[b].min(row[a] + 1.0 / performance);
                }
            }
        }
        distances
    }

    pub fn compute_layers(&self) -> Vec<usize> {
        let mut layers = vec![0; self.work.len()];
        for &(from, to, _) in &self.edges {
            layers[to] = layers[to].max(layers[from] + 1);
        }
        layers
    }

    pub fn compute_layered_cost(&self, assignment: &[usize], distances: &[Vec<f64>]) -> f64 {
        let transfer_time: f64 =
            self.edges.iter().map(|&(from, to, volume)| volume * distances[assignment[from]][assignment[to]]).sum();
        let mut loads_by_layer = vec![vec![0.0; self.speeds.len()]; self.work.len()];
        for (task, layer) in self.compute_layers().into_iter().enumerate() {
            loads_by_layer[layer][assignment[task]] += self.work[task] / self.speeds[assignment[task]];
        }
        let computation_time: f64 = loads_by_layer.into_iter().map(|loads| loads.into_iter().fold(0.0, f64::max)).sum();
        (transfer_time + computation_time) / self.compute_serial_time()
    }

    /// Returns the time at which all inputs of `task` have arrived, given the `distances` from its processor.
    pub fn compute_ready_time(&self, task: usize, distances: &[f64], assignment: &[usize], finishes: &[f64]) -> f64 {
        let inputs = self.edges.iter().filter(|&&(_, to, _)| to == task);
        inputs.map(|&(from, _, volume)| finishes[from] + volume * distances[assignment[from]]).fold(0.0, f64::max)
    }
}
