//! Series colors and legends.

use maud::{Markup, html};

/// The Okabe-Ito palette, whose colors stay distinct under every common type of color blindness.
pub const PALETTE: [&str; 8] = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#000000"];

/// The name and CSS color of one series.
#[derive(Clone, Copy)]
pub struct LegendEntry<'a> {
    pub name: &'a str,
    pub color: &'a str,
}

pub(super) fn render_legend<'a>(entries: impl IntoIterator<Item = LegendEntry<'a>>) -> Markup {
    html! {
        div.legend {
            @for LegendEntry { name, color } in entries {
                span { i style={ "background:" (color) } {} (name) }
            }
        }
    }
}
