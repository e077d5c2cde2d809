//! Dimension-order routing on a torus.

use gamap_model::machine::{Link, Torus};

/// The directed links of a torus.
///
/// The index of a link is `first_link + (position * dimension_count + dimension) * 2 + is_positive_direction`.
pub(crate) struct TorusLinks<'a> {
    torus: &'a Torus,
    first_link: usize,
    /// The coordinates of each node, in node-major order.
    coordinates: Vec<u32>,
}

impl<'a> TorusLinks<'a> {
    /// Returns the number of directed links, including those of unoccupied positions, which routes also cross.
    pub fn count_links(torus: &Torus) -> usize {
        2 * torus.sizes.len() * torus.sizes.iter().product::<u32>() as usize
    }

    pub fn new(torus: &'a Torus, first_link: usize) -> Self {
        let coordinates = torus.positions.iter().flat_map(|&position| torus.get_coordinates(position)).collect();
        Self { torus, first_link, coordinates }
    }

    /// Returns the maximum hop count of a route.
    pub fn get_diameter(&self) -> usize {
        self.torus.sizes.iter().map(|&size| size as usize / 2).sum()
    }

    /// Calls `visit_link` for each link from node `from` to node `to`, and returns the speed of the route.
    ///
    /// The route resolves the dimensions in order, each in the shorter direction.
    #[inline]
    pub fn trace_route(&self, from: u32, to: u32, mut visit_link: impl FnMut(usize)) -> Link {
        let Self { torus, first_link, coordinates } = self;
        let dimension_count = torus.sizes.len();
        let (mut position, mut stride, mut hop_count) = (torus.positions[from as usize], 1, 0u32);
        for (dimension, &size) in torus.sizes.iter().enumerate() {
            let mut current = coordinates[from as usize * dimension_count + dimension];
            let target = coordinates[to as usize * dimension_count + dimension];
            let positive_hops = if target >= current { target - current } else { target + size - current };
            // A tie goes in the positive direction, except toward coordinate 0.
            let is_positive = 2 * positive_hops < size || (2 * positive_hops == size && target != 0);
            while current != target {
                visit_link(
                    first_link + (position as usize * dimension_count + dimension) * 2 + usize::from(is_positive),
                );
                let next = match is_positive {
                    true if current + 1 == size => 0,
                    true => current + 1,
                    false => current.checked_sub(1).unwrap_or(size - 1),
                };
                position = position - current * stride + next * stride;
                current = next;
                hop_count += 1;
            }
            stride *= size;
        }
        Link { latency: torus.link.latency * f64::from(hop_count), ..torus.link }
    }

    /// Describes `link`, or returns `None` if it is not part of the torus.
    pub fn format_link_name(&self, link: usize) -> Option<String> {
        let offset = link.checked_sub(self.first_link)?;
        let dimension_count = self.torus.sizes.len();
        let (position, dimension) = (offset / 2 / dimension_count, offset / 2 % dimension_count);
        let coordinates: Vec<String> =
            self.torus.get_coordinates(position as u32).map(|coordinate| coordinate.to_string()).collect();
        let direction = if offset.is_multiple_of(2) { "down" } else { "up" };
        Some(format!("the link from ({}) {direction} dimension {}", coordinates.join(", "), dimension + 1))
    }
}
