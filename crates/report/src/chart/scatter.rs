//! Log-log scatter plots.

use maud::{Markup, Render, html};

use super::{
    axes::{Axis, Scale, X_PIXEL_RANGE, Y_PIXEL_RANGE, render_plot},
    legend::{LegendEntry, render_legend},
};

const MAX_TICK_INTERVALS: usize = 6;

/// A point with positive coordinates.
pub struct ScatterPoint {
    pub x: f64,
    pub y: f64,
    /// The start of its tooltip.
    pub label: String,
}

/// The points of one color.
pub struct ScatterSeries {
    pub name: String,
    pub color: &'static str,
    pub points: Vec<ScatterPoint>,
}

/// A scatter plot with two logarithmic axes.
pub struct ScatterChart<'a> {
    pub x_axis: Axis<'a>,
    pub y_axis: Axis<'a>,
    pub series: Vec<ScatterSeries>,
}

/// Creates a scale over the base-10 logarithms of `values`, with ticks at integer exponents.
fn create_log_scale(values: impl Iterator<Item = f64> + Clone, pixel_range: (f64, f64)) -> Scale {
    let exponents = values.map(|value| value.log10().clamp(-30.0, 30.0));
    let min_exponent = exponents.clone().reduce(f64::min).unwrap_or(0.0).floor();
    let decade_count = (exponents.fold(min_exponent, f64::max).floor() + 1.0 - min_exponent) as usize;
    let stride = decade_count.div_ceil(MAX_TICK_INTERVALS);
    let ticks = (0..=decade_count.div_ceil(stride)).map(|index| min_exponent + (index * stride) as f64).collect();
    Scale { ticks, pixel_range }
}

impl Render for ScatterChart<'_> {
    fn render(&self) -> Markup {
        let Self { x_axis, y_axis, series } = self;
        let all_points = series.iter().flat_map(|series| &series.points);
        let x_scale = create_log_scale(all_points.clone().map(|point| point.x), X_PIXEL_RANGE);
        let y_scale = create_log_scale(all_points.map(|point| point.y), Y_PIXEL_RANGE);
        let marks = html! {
            @for ScatterSeries { color, points, .. } in series {
                g fill=(color) fill-opacity="0.6" {
                    @for ScatterPoint { x, y, label } in points {
                        circle cx=(x_scale.to_pixel(x.log10())) cy=(y_scale.to_pixel(y.log10())) r="3.5" {
                            title { (label) ": " ((x_axis.format_value)(*x)) ", " ((y_axis.format_value)(*y)) }
                        }
                    }
                }
            }
        };
        let [x_layout, y_layout] = [(x_scale, x_axis), (y_scale, y_axis)].map(|(scale, axis)| {
            scale.to_axis_layout(axis.label, |exponent| (axis.format_value)(10f64.powf(exponent)))
        });
        html! {
            (render_legend(series.iter().map(|series| LegendEntry { name: &series.name, color: series.color })))
            (render_plot(&x_layout, &y_layout, marks))
        }
    }
}
