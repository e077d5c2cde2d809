//! Charts as inline HTML, SVG or canvas elements.

mod axes;
mod bar_table;
pub mod heatmap;
mod histogram;
mod legend;
mod line;
mod scatter;

pub use axes::{Axis, compute_ticks};
pub use bar_table::{BarRow, BarTable};
pub use histogram::Histogram;
pub use legend::{LegendEntry, PALETTE};
pub use line::{LineChart, LineSeries};
pub use scatter::{ScatterChart, ScatterPoint, ScatterSeries};
