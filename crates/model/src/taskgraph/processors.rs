//! The target of a schedule: processor speeds, and the transfer time per unit of volume between any two processors.

use std::{cmp::Reverse, collections::BinaryHeap, path::Path};

use gamap_io::{check_count, files::parse_text_file, locate_toml_value, parse_toml};
use rayon::prelude::*;
use serde::Deserialize;

use super::amount::{MAX_AMOUNT, check_rate};
use crate::{Error, Machine, Result, UnitId, bail};

/// The maximum number of processors. Their distance matrix then takes 512 MB.
pub const MAX_PROCESSORS: usize = 8192;

/// The processors that run a task graph.
#[derive(Clone, Debug, PartialEq)]
pub struct Processors {
    speeds: Vec<f64>,
    /// A symmetric matrix in row-major order.
    distances: Vec<f64>,
}

/// The keys of a TOML machine file.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct MachineFile {
    speeds: Vec<f64>,
    #[serde(default)]
    links: Vec<Vec<f64>>,
}

impl Processors {
    /// Connects processors by bidirectional `links`: two processors and a performance, in volume per unit of time.
    pub fn new(speeds: Vec<f64>, links: &[(usize, usize, f64)]) -> Result<Self> {
        Self::new_with_error_location(speeds, links, |error, _, _| error)
    }

    /// `locate_error` receives each error with its key in [`MachineFile`] and the index of the element, if any.
    fn new_with_error_location(
        speeds: Vec<f64>,
        links: &[(usize, usize, f64)],
        locate_error: impl Fn(Error, &str, Option<usize>) -> Error,
    ) -> Result<Self> {
        let count = check_processor_count(speeds.len()).map_err(|error| locate_error(error, "speeds", None))?;
        for (processor, &speed) in speeds.iter().enumerate() {
            check_rate(speed, || format!("the speed of processor {processor}"))
                .map_err(|error| locate_error(error, "speeds", Some(processor)))?;
        }
        let mut neighbors = vec![Vec::new(); count];
        for (index, &(a, b, performance)) in links.iter().enumerate() {
            check_link(a, b, performance, count).map_err(|error| locate_error(error, "links", Some(index)))?;
            neighbors[a].push((b, 1.0 / performance));
            neighbors[b].push((a, 1.0 / performance));
        }
        let mut distances = vec![f64::INFINITY; count * count];
        let rows = distances.par_chunks_mut(count).enumerate();
        rows.for_each(|(source, row)| compute_shortest_paths(&neighbors, source, row));
        if let Some(processor) = distances[..count].iter().position(|distance| distance.is_infinite()) {
            bail!(
                Inconsistent,
                "processor {processor} is unreachable from processor 0; expected `links` to connect all processors"
            );
        }
        // The two directions sum the same links in opposite orders and may round differently, so copy one of them.
        for row in 0..count {
            for column in 0..row {
                distances[row * count + column] = distances[column * count + row];
            }
        }
        Ok(Self { speeds, distances })
    }

    /// Creates a processor of speed 1 for each unit of `machine`. A distance is the mean of its two directions.
    pub fn from_machine(machine: &Machine) -> Result<Self> {
        let count = check_processor_count(machine.unit_count)?;
        let mut distances = vec![0.0; count * count];
        distances.par_chunks_mut(count).enumerate().for_each(|(index, row)| {
            let from = UnitId::from_usize(index);
            for (to, distance) in UnitId::iter_range(count).zip(row) {
                *distance = machine.get_distance(from, to).midpoint(machine.get_distance(to, from));
            }
        });
        if let Some(distance) = distances.iter().find(|&&distance| distance > MAX_AMOUNT) {
            bail!(InvalidValue, "distance is {distance:?}; expected 0 to {MAX_AMOUNT:e}");
        }
        Ok(Self { speeds: vec![1.0; count], distances })
    }

    /// Parses a machine file with `speeds = [2.0, 1.0]` and `links = [[0, 1, 0.25]]`.
    pub fn from_toml(text: &str) -> Result<Self> {
        let MachineFile { speeds, links } = parse_toml(text)?;
        let locate_error = |error, key: &str, index| locate_toml_value(error, text, key, index);
        let links = (links.iter().enumerate())
            .map(|(index, link)| parse_link(link).map_err(|error| locate_error(error, "links", Some(index))));
        Self::new_with_error_location(speeds, &links.collect::<Result<Vec<_>>>()?, locate_error)
    }

    /// Builds equal processors if `machine` is a shape such as `tree:4x2`, and otherwise reads it as a machine file.
    pub fn from_file_or_shape(machine: &Path) -> Result<Self> {
        match machine.to_str() {
            Some(shape) if Machine::is_shape(shape) => Machine::from_shape(shape).and_then(|machine| {
                Self::from_machine(&machine).map_err(|error| error.with_context(format_args!("--machine {shape}")))
            }),
            _ => parse_text_file(machine, Self::from_toml),
        }
    }

    /// Returns the number of processors, which is never 0.
    pub fn processor_count(&self) -> usize {
        self.speeds.len()
    }

    /// Returns the work per unit of time of each processor.
    pub fn get_speeds(&self) -> &[f64] {
        &self.speeds
    }

    /// Returns the fastest processor. Ties go to the lowest index.
    pub fn get_fastest_processor(&self) -> u32 {
        (0..self.processor_count()).min_by(|&a, &b| self.speeds[b].total_cmp(&self.speeds[a])).unwrap_or(0) as u32
    }

    /// Returns the speed of the fastest processor.
    pub fn get_max_speed(&self) -> f64 {
        self.speeds[self.get_fastest_processor() as usize]
    }

    /// Returns the transfer time per unit of volume between `processor` and each processor, in either direction.
    #[inline]
    pub fn get_distances(&self, processor: u32) -> &[f64] {
        &self.distances[processor as usize * self.processor_count()..][..self.processor_count()]
    }

    /// Returns only `processors`, renumbered in the given order. Paths still pass through the others.
    pub fn select_processors(&self, processors: &[u32]) -> Self {
        let select_values = |values: &[f64]| processors.iter().map(|&index| values[index as usize]).collect::<Vec<_>>();
        let distances = processors.iter().flat_map(|&processor| select_values(self.get_distances(processor))).collect();
        Self { speeds: select_values(&self.speeds), distances }
    }
}

pub(super) fn check_processor_count(processor_count: usize) -> Result<usize> {
    check_count("processor count", processor_count as u64, MAX_PROCESSORS)
}

fn parse_link(link: &[f64]) -> Result<(usize, usize, f64)> {
    let is_index = |value: f64| value >= 0.0 && value.fract() == 0.0;
    match *link {
        [a, b, performance] if is_index(a) && is_index(b) => Ok((a as usize, b as usize, performance)),
        _ => bail!(
            InvalidValue,
            "link is {link:?}; expected two processor indices and a performance, such as [0, 1, 0.25]"
        ),
    }
}

fn check_link(a: usize, b: usize, performance: f64, processor_count: usize) -> Result<()> {
    if a.max(b) >= processor_count {
        bail!(
            InvalidValue,
            "link [{a}, {b}] refers to processor {}; expected an index of `speeds`, 0 to {}",
            a.max(b),
            processor_count - 1
        );
    }
    check_rate(performance, || format!("the performance of link [{a}, {b}]"))
}

/// Dijkstra's algorithm. The heap keys are bit patterns, which order non-negative floats by value.
fn compute_shortest_paths(neighbors: &[Vec<(usize, f64)>], source: usize, distances: &mut [f64]) {
    distances[source] = 0.0;
    let mut queue = BinaryHeap::from([Reverse((0, source))]);
    while let Some(Reverse((distance_bits, processor))) = queue.pop() {
        let distance = f64::from_bits(distance_bits);
        if distance > distances[processor] {
            continue;
        }
        for &(neighbor, link_length) in &neighbors[processor] {
            if distance + link_length < distances[neighbor] {
                distances[neighbor] = distance + link_length;
                queue.push(Reverse((distances[neighbor].to_bits(), neighbor)));
            }
        }
    }
}
