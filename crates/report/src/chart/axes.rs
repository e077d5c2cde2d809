//! Axes, ticks and the plot area of the SVG charts.

use maud::{Markup, html};

const CHART_WIDTH: f64 = 560.0;
const CHART_HEIGHT: f64 = 260.0;
pub(super) const PLOT_LEFT: f64 = 84.0;
pub(super) const PLOT_RIGHT: f64 = CHART_WIDTH - 28.0;
pub(super) const PLOT_TOP: f64 = 10.0;
pub(super) const PLOT_BOTTOM: f64 = CHART_HEIGHT - 44.0;

/// The pixel coordinates of the first and last tick of each axis.
pub(super) const X_PIXEL_RANGE: (f64, f64) = (PLOT_LEFT, PLOT_RIGHT);
pub(super) const Y_PIXEL_RANGE: (f64, f64) = (PLOT_BOTTOM, PLOT_TOP);

/// The quantity along an axis.
#[derive(Clone, Copy)]
pub struct Axis<'a> {
    pub label: &'a str,
    /// Formats a value with its unit.
    pub format_value: fn(f64) -> String,
}

/// The label of an axis, and the pixel coordinate and text of each of its ticks.
pub(super) struct AxisLayout<'a> {
    pub label: &'a str,
    pub ticks: Vec<(f64, String)>,
}

/// A linear map from the range of `ticks` to `pixel_range`.
pub(super) struct Scale {
    /// At least two values, in increasing order.
    pub ticks: Vec<f64>,
    pub pixel_range: (f64, f64),
}

impl Scale {
    /// Creates a scale that covers `0..=max_value`.
    pub fn from_max_value(max_value: f64, pixel_range: (f64, f64)) -> Self {
        Self { ticks: compute_ticks(0.0, max_value), pixel_range }
    }

    pub fn to_pixel(&self, value: f64) -> f64 {
        let (min, max) = (self.ticks[0], self.ticks[self.ticks.len() - 1]);
        let (start, end) = self.pixel_range;
        round_pixel(start + (value - min) / (max - min) * (end - start))
    }

    pub fn to_axis_layout<'a>(&self, label: &'a str, format_tick: impl Fn(f64) -> String) -> AxisLayout<'a> {
        AxisLayout { label, ticks: self.ticks.iter().map(|&tick| (self.to_pixel(tick), format_tick(tick))).collect() }
    }
}

/// Returns about five ticks that enclose `min..=max`, with a step of 1, 2 or 5 times a power of ten.
pub fn compute_ticks(min: f64, max: f64) -> Vec<f64> {
    let span = if max > min { max - min } else { max.abs().max(1.0) };
    let magnitude = 10f64.powf((span / 5.0).log10().floor());
    let step = [1.0, 2.0, 5.0, 10.0].map(|factor| factor * magnitude).into_iter().find(|step| span / step <= 6.0);
    let Some(step) = step.filter(|step| step.is_normal() && (min / step).is_finite()) else {
        return vec![0.0, 1.0];
    };
    let first_multiple = (min / step).floor();
    let step_count = ((max / step).ceil() - first_multiple).clamp(1.0, 8.0) as usize;
    (0..=step_count).map(|index| (first_multiple + index as f64) * step).collect()
}

/// Rounds to a tenth of a pixel, which keeps the markup short.
pub(super) fn round_pixel(pixel: f64) -> f64 {
    (pixel * 10.0).round() / 10.0
}

/// Renders an SVG element with both axes, horizontal grid lines, and `marks` on top.
pub(super) fn render_plot(x_axis: &AxisLayout, y_axis: &AxisLayout, marks: Markup) -> Markup {
    let description = format!("{} against {}", y_axis.label, x_axis.label);
    let (center_x, center_y) = ((PLOT_LEFT + PLOT_RIGHT) / 2.0, (PLOT_TOP + PLOT_BOTTOM) / 2.0);
    html! {
        svg.chart viewBox={ "0 0 " (CHART_WIDTH) " " (CHART_HEIGHT) } role="img" aria-label=(description) {
            @for (y, text) in &y_axis.ticks {
                line.grid x1=(PLOT_LEFT) x2=(PLOT_RIGHT) y1=(y) y2=(y) {}
                text x=(PLOT_LEFT - 6.0) y=(y + 4.0) text-anchor="end" { (text) }
            }
            @for (x, text) in &x_axis.ticks {
                line.axis x1=(x) x2=(x) y1=(PLOT_BOTTOM) y2=(PLOT_BOTTOM + 4.0) {}
                text x=(x) y=(PLOT_BOTTOM + 18.0) text-anchor="middle" { (text) }
            }
            line.axis x1=(PLOT_LEFT) x2=(PLOT_RIGHT) y1=(PLOT_BOTTOM) y2=(PLOT_BOTTOM) {}
            text x=(center_x) y=(CHART_HEIGHT - 6.0) text-anchor="middle" { (x_axis.label) }
            text transform={ "translate(12 " (center_y) ") rotate(-90)" } text-anchor="middle" { (y_axis.label) }
            (marks)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::compute_ticks;

    #[test]
    fn ticks_are_round_numbers_that_enclose_the_range() {
        assert_eq!(compute_ticks(0.0, 93.0), [0.0, 20.0, 40.0, 60.0, 80.0, 100.0]);
        assert_eq!(compute_ticks(1210.0, 1440.0), [1200.0, 1250.0, 1300.0, 1350.0, 1400.0, 1450.0]);
    }

    #[test]
    fn degenerate_range_gives_increasing_ticks() {
        for (min, max) in [(0.0, 0.0), (7.0, 7.0), (0.0, f64::INFINITY), (f64::NAN, 1.0), (0.0, 1e-320)] {
            let ticks = compute_ticks(min, max);
            assert!(ticks.len() >= 2 && ticks[0] < ticks[1], "{min} to {max}: {ticks:?}");
        }
    }
}
