//! Finds the minima between the modes of a sample, by kernel density estimation.

const MAX_BIN_COUNT: f64 = 2000.0;
/// The radius of the triangular kernel, in bins.
const KERNEL_RADIUS: usize = 4;
/// A minimum whose relative density is at least this is not reported.
const MAX_RELATIVE_DENSITY: f64 = 0.8;

/// A local minimum of the density between two modes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct DensityMinimum {
    /// The value at which the density is lowest.
    pub position: f64,
    /// The density at `position`, as a fraction of the lower of the two peaks.
    pub relative_density: f64,
    /// Its prominence below that peak, in approximate standard deviations of Poisson counting noise.
    pub significance: f64,
    /// The number of adjacent bins with this density.
    bin_count: usize,
}

/// Returns the density minima of `values` in ascending order. Values much closer than `resolution` form one mode.
pub fn find_density_minima(values: &[f64], resolution: f64) -> Vec<DensityMinimum> {
    let (min, max) = values.iter().fold((f64::MAX, f64::MIN), |(min, max), &value| (min.min(value), max.max(value)));
    if values.is_empty() || !(max - min).is_finite() {
        return Vec::new();
    }
    let bin_width = (resolution / 8.0).max((max - min) / MAX_BIN_COUNT);
    let to_bin = |value: f64| ((value - min) / bin_width) as usize;
    let mut density = vec![0.0; to_bin(max) + 1];
    for center in values.iter().copied().map(to_bin) {
        for bin in center.saturating_sub(KERNEL_RADIUS)..(center + KERNEL_RADIUS + 1).min(density.len()) {
            density[bin] += 1.0 - bin.abs_diff(center) as f64 / (KERNEL_RADIUS + 1) as f64;
        }
    }
    let mut minima = find_local_minima(&density, min, bin_width);
    minima.retain(|minimum| minimum.relative_density < MAX_RELATIVE_DENSITY);
    merge_adjacent_minima(minima, values, resolution)
}

/// Scans a histogram whose first bin starts at `origin`. A plateau of equal bins counts as one minimum.
fn find_local_minima(density: &[f64], origin: f64, bin_width: f64) -> Vec<DensityMinimum> {
    let mut minima = Vec::new();
    let mut start = 0;
    for plateau in density.chunk_by(|a, b| a == b) {
        let (height, end) = (plateau[0], start + plateau.len());
        if start > 0 && density[start - 1] > height && density.get(end).is_some_and(|&next| next > height) {
            let left_peak = find_peak_height(density[..start].iter().rev(), height);
            let peak = left_peak.min(find_peak_height(density[end..].iter(), height));
            minima.push(DensityMinimum {
                position: origin + bin_width * (start + end) as f64 / 2.0,
                relative_density: height / peak,
                significance: (peak - height) / (peak + height).sqrt(),
                bin_count: plateau.len(),
            });
        }
        start = end;
    }
    minima
}

/// Returns the highest of `bins` before the first that is below `base_height`.
fn find_peak_height<'a>(bins: impl Iterator<Item = &'a f64>, base_height: f64) -> f64 {
    bins.copied().take_while(|&height| height >= base_height).fold(base_height, f64::max)
}

/// Outliers split one minimum into several. Of minima with almost no values between them, this keeps the one of
/// lowest relative density, and on a tie the widest.
fn merge_adjacent_minima(minima: Vec<DensityMinimum>, values: &[f64], resolution: f64) -> Vec<DensityMinimum> {
    let mut sorted_values = values.to_vec();
    sorted_values.sort_unstable_by(f64::total_cmp);
    let count_below = |minimum: &DensityMinimum| sorted_values.partition_point(|&value| value < minimum.position);
    let are_adjacent = |lower: &DensityMinimum, upper: &DensityMinimum| {
        let (below_count, above_count) = (count_below(lower), values.len() - count_below(upper));
        let between_count = values.len() - below_count - above_count;
        upper.position - lower.position < resolution || 20 * between_count < below_count.min(above_count)
    };
    let mut merged: Vec<DensityMinimum> = Vec::new();
    for next in minima {
        match merged.last_mut() {
            Some(last) if are_adjacent(last, &next) => {
                if (next.relative_density, last.bin_count) < (last.relative_density, next.bin_count) {
                    *last = next;
                }
            }
            _ => merged.push(next),
        }
    }
    merged
}
