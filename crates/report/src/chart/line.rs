//! Step charts.

use maud::{Markup, Render, html};

use super::{
    axes::{Axis, PLOT_RIGHT, Scale, X_PIXEL_RANGE, Y_PIXEL_RANGE, render_plot},
    legend::{LegendEntry, render_legend},
};

/// A longer series is downsampled: more points would overlap, and only enlarge the page.
const MAX_POINTS: usize = 400;

/// The x axis covers at least this range, so that its ticks are integers.
const MIN_X_RANGE: f64 = 5.0;

/// One line of a [`LineChart`].
pub struct LineSeries<'a> {
    pub name: &'a str,
    pub color: &'a str,
    /// The `(x, y)` points, by increasing x. The last y extends to the right edge.
    pub points: Vec<(f64, f64)>,
}

/// A chart of step functions. Both axes start at 0, and x is a count.
pub struct LineChart<'a> {
    pub x_axis: Axis<'a>,
    pub y_axis: Axis<'a>,
    pub series: Vec<LineSeries<'a>>,
}

impl Render for LineChart<'_> {
    fn render(&self) -> Markup {
        let Self { x_axis, y_axis, series } = self;
        let all_points = series.iter().flat_map(|line| &line.points);
        let max_x = all_points.clone().map(|&(x, _)| x).fold(MIN_X_RANGE, f64::max);
        let max_y = all_points.map(|&(_, y)| y).fold(0.0, f64::max);
        let x_scale = Scale::from_max_value(max_x, X_PIXEL_RANGE);
        let y_scale = Scale::from_max_value(max_y, Y_PIXEL_RANGE);
        let marks = html! {
            @for LineSeries { name, color, points } in series {
                @let samples = downsample_points(points);
                @if let Some(&(first_x, first_y)) = points.first() {
                    path fill="none" stroke=(color) stroke-width="2" d={
                        "M" (x_scale.to_pixel(first_x)) " " (y_scale.to_pixel(first_y))
                        @for &(x, y) in &samples { "H" (x_scale.to_pixel(x)) "V" (y_scale.to_pixel(y)) }
                        "H" (PLOT_RIGHT)
                    } {}
                }
                @for (x, y) in samples {
                    circle cx=(x_scale.to_pixel(x)) cy=(y_scale.to_pixel(y)) r="2.5" fill=(color) {
                        title { (name) ": " ((y_axis.format_value)(y)) " at " ((x_axis.format_value)(x)) }
                    }
                }
            }
        };
        let x_layout = x_scale.to_axis_layout(x_axis.label, x_axis.format_value);
        let y_layout = y_scale.to_axis_layout(y_axis.label, y_axis.format_value);
        html! {
            (render_legend(series.iter().map(|line| LegendEntry { name: line.name, color: line.color })))
            (render_plot(&x_layout, &y_layout, marks))
        }
    }
}

/// Selects at most [`MAX_POINTS`] points at a constant stride, always including the last.
fn downsample_points(points: &[(f64, f64)]) -> Vec<(f64, f64)> {
    let stride = points.len().div_ceil(MAX_POINTS).max(1);
    points.iter().copied().rev().step_by(stride).rev().collect()
}

#[cfg(test)]
mod tests {
    use super::downsample_points;

    #[test]
    fn downsampling_keeps_the_order_and_the_last_point() {
        let points: Vec<_> = (0..1001).map(|x| (f64::from(x), 0.0)).collect();
        let expected: Vec<_> = (1..1001).step_by(3).map(|x| (f64::from(x), 0.0)).collect();
        assert_eq!(downsample_points(&points), expected);
    }
}
