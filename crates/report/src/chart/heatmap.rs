//! Heatmaps. They have too many cells for SVG, so `heatmap.js` draws them on canvases from JSON in the page.

use std::fmt::Write;

use maud::{Markup, PreEscaped, Render, html};
use serde::Serialize;

/// Renders the script that draws every [`HeatmapGroup`]. A page includes it once, after the last group.
pub fn render_heatmap_script() -> Markup {
    html! { div #tooltip hidden {} script { (PreEscaped(include_str!("heatmap.js"))) } }
}

/// Square heatmaps side by side, on a shared logarithmic color scale.
#[derive(Serialize)]
pub struct HeatmapGroup {
    /// The quantities in each cell. The user selects one.
    pub metrics: Vec<Metric>,
    /// The name of each entry of [`Heatmap::layers`]. The user selects one layer, or their sum.
    #[serde(skip)]
    pub layer_names: Vec<&'static str>,
    pub heatmaps: Vec<Heatmap>,
}

/// One of the quantities in a cell.
#[derive(Serialize)]
pub struct Metric {
    pub name: &'static str,
    /// The unit symbol, or an empty string.
    pub unit: &'static str,
}

/// One square matrix, whose rows and columns are the same items (ranks or units).
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Heatmap {
    #[serde(skip)]
    pub title: String,
    pub x_label: String,
    pub y_label: String,
    pub item_count: usize,
    /// The number of items in one row or column of cells.
    pub block_size: usize,
    /// The tooltip label of each block.
    pub block_labels: Vec<String>,
    /// The item positions at which the boxes on the diagonal start and end.
    pub box_boundaries: Vec<usize>,
    /// The cells of each layer, from [`encode_cells`].
    pub layers: Vec<String>,
}

/// Encodes row-major cells sparsely: for each nonzero cell, the delta of its index and then its metrics.
pub fn encode_cells<'a>(cells: impl IntoIterator<Item = &'a [f64]>) -> String {
    let mut encoded = String::new();
    let mut previous_index = 0;
    for (index, cell) in cells.into_iter().enumerate() {
        if !cell.iter().any(|&value| value > 0.0) {
            continue;
        }
        _ = write!(encoded, "{} ", index - previous_index);
        previous_index = index;
        for &value in cell {
            let is_short_integer = value.fract() == 0.0 && value < 1e16;
            _ = if is_short_integer { write!(encoded, "{value} ") } else { write!(encoded, "{value:.3e} ") };
        }
    }
    encoded
}

impl Render for HeatmapGroup {
    fn render(&self) -> Markup {
        // Only `<` can terminate a script element, so it is replaced by its JSON escape.
        let json = serde_json::to_string(self).unwrap_or_default().replace('<', "\\u003c");
        html! {
            div.heatmaps {
                div.controls {
                    label hidden[self.metrics.len() < 2] {
                        "Show " select name="metric" { @for metric in &self.metrics { option { (metric.name) } } }
                    }
                    label hidden[self.layer_names.len() < 2] {
                        "of "
                        select name="layer" {
                            option { "all kinds" }
                            @for name in &self.layer_names { option { (name) } }
                        }
                    }
                }
                div.columns[self.heatmaps.len() > 1] {
                    @for Heatmap { title, .. } in &self.heatmaps {
                        figure { figcaption { (title) } canvas role="img" aria-label=(title) {} }
                    }
                }
                noscript { p.warning { "The heatmaps require JavaScript." } }
                script type="application/json" { (PreEscaped(json)) }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::encode_cells;

    #[test]
    fn encodes_nonzero_cells_with_index_deltas() {
        let values = [0.0, 0.0, 7.0, 1.0, 0.0, 0.0, 0.0, 0.0, 0.5, 0.0];
        assert_eq!(encode_cells(values.chunks(2)), "1 7 1 3 5.000e-1 0 ");
    }
}
