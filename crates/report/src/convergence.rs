//! The convergence chart of a search.

use gamap_io::quantity::format_number;
use gamap_model::mapping::ConvergencePoint;
use maud::{Markup, html};

use crate::chart::{Axis, LineChart, LineSeries, PALETTE};

/// Renders the best objective value by generation. `baseline` is the name and value of a horizontal reference line.
pub fn render_convergence_chart(history: &[ConvergencePoint], y_axis: Axis, baseline: Option<(&str, f64)>) -> Markup {
    let (Some(first), Some(last)) = (history.first(), history.last()) else {
        return html! { p { "No convergence history was recorded." } };
    };
    let mut series = Vec::new();
    if let Some((name, value)) = baseline {
        series.push(LineSeries { name, color: PALETTE[1], points: vec![(0.0, value)] });
    }
    let points = history.iter().map(|point| (point.generation as f64, point.value)).collect();
    series.push(LineSeries { name: "Best found", color: PALETTE[0], points });
    let x_axis = Axis { label: "Generation", format_value: format_number };
    html! {
        p {
            "The search started at " ((y_axis.format_value)(first.value))
            @if last.value < first.value {
                " and reached " ((y_axis.format_value)(last.value)) " in generation " (last.generation) "."
            } @else {
                " and found no improvement."
            }
        }
        (LineChart { x_axis, y_axis, series })
    }
}
