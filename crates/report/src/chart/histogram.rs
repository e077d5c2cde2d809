//! Histograms.

use maud::{Markup, Render, html};

use super::{
    axes::{
        Axis, AxisLayout, PLOT_BOTTOM, PLOT_LEFT, PLOT_RIGHT, PLOT_TOP, Scale, Y_PIXEL_RANGE, render_plot, round_pixel,
    },
    legend::PALETTE,
};

const MAX_X_TICKS: usize = 8;

/// The minimum height in pixels of a nonempty bin, so that a small count stays visible.
const MIN_BAR_HEIGHT: f64 = 1.5;

/// A histogram whose bins are drawn with equal widths.
pub struct Histogram<'a> {
    pub x_label: &'a str,
    pub y_axis: Axis<'a>,
    /// The labels of the bin edges: one more than `counts` has entries.
    pub edge_labels: Vec<String>,
    pub counts: Vec<f64>,
}

impl Render for Histogram<'_> {
    fn render(&self) -> Markup {
        let y_scale = Scale::from_max_value(self.counts.iter().copied().fold(0.0, f64::max), Y_PIXEL_RANGE);
        let bin_width = (PLOT_RIGHT - PLOT_LEFT) / self.counts.len() as f64;
        let get_edge_x = |edge: usize| round_pixel(PLOT_LEFT + bin_width * edge as f64);
        let bins = self.counts.iter().zip(self.edge_labels.array_windows());
        let marks = html! {
            @for (bin, (&count, [lower_edge, upper_edge])) in bins.enumerate() {
                @let min_height = if count > 0.0 { MIN_BAR_HEIGHT } else { 0.0 };
                @let (x, top) = (get_edge_x(bin), y_scale.to_pixel(count).min(PLOT_BOTTOM - min_height));
                g {
                    title { "From " (lower_edge) " to under " (upper_edge) ": " ((self.y_axis.format_value)(count)) }
                    // Extends the hover target to the full height of the plot.
                    rect x=(x) y=(PLOT_TOP) width=(round_pixel(bin_width)) height=(PLOT_BOTTOM - PLOT_TOP)
                        fill="transparent" {}
                    rect x=(x + 0.5) y=(top) width=(round_pixel(bin_width - 1.0))
                        height=(round_pixel(PLOT_BOTTOM - top)) fill=(PALETTE[0]) {}
                }
            }
        };
        let tick_stride = self.edge_labels.len().div_ceil(MAX_X_TICKS).max(1);
        let labeled_edges = self.edge_labels.iter().enumerate().step_by(tick_stride);
        let ticks = labeled_edges.map(|(edge, label)| (get_edge_x(edge), label.clone())).collect();
        let y_layout = y_scale.to_axis_layout(self.y_axis.label, self.y_axis.format_value);
        render_plot(&AxisLayout { label: self.x_label, ticks }, &y_layout, marks)
    }
}
