//! Tables with inline bar charts.

use maud::{Markup, Render, html};

use super::legend::{LegendEntry, render_legend};

/// A table that shows each series as a numeric column and as a bar.
pub struct BarTable<'a> {
    /// The heading of the column of row labels.
    pub heading: &'a str,
    pub series: Vec<LegendEntry<'a>>,
    pub rows: Vec<BarRow>,
    /// Formats a value with its unit.
    pub format_value: fn(f64) -> String,
}

/// One row of a [`BarTable`].
pub struct BarRow {
    pub label: String,
    /// One value for each series.
    pub values: Vec<f64>,
}

impl Render for BarTable<'_> {
    fn render(&self) -> Markup {
        let max_value = self.rows.iter().flat_map(|row| &row.values).copied().fold(f64::MIN_POSITIVE, f64::max);
        html! {
            table {
                tr {
                    th { (self.heading) }
                    @for series in &self.series { th.number { (series.name) } }
                    th { @if self.series.len() > 1 { (render_legend(self.series.iter().copied())) } }
                }
                @for row in &self.rows {
                    tr {
                        td { (row.label) }
                        @for &value in &row.values { td.number { ((self.format_value)(value)) } }
                        td.bars {
                            @for (value, series) in row.values.iter().zip(&self.series) {
                                @let percentage = 100.0 * (value / max_value);
                                div.bar style=(format!("width:{percentage:.1}%;background:{}", series.color)) {}
                            }
                        }
                    }
                }
            }
        }
    }
}
