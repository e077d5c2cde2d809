//! The frame of every page.

use maud::{DOCTYPE, Markup, PreEscaped, html};

/// Forbids every fetch, so the page shows the same on a login node as on a laptop.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:";

/// A whole page that needs no other file. `page.css` has the classes that the body may use.
pub fn frame(title: &str, body: Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en-GB" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                meta name="viewport" content="width=device-width, initial-scale=1";
                link rel="icon" href="data:,";
                title { (title) }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                main { h1 { (title) } (body) }
                footer { "Written by gamap " (env!("CARGO_PKG_VERSION")) }
            }
        }
    };
    page.into_string()
}

/// A part of a page, under its heading.
pub fn section(id: &str, heading: &str, body: Markup) -> Markup {
    html! { section id=(id) { h2 { (heading) } (body) } }
}

/// A headline figure, with what it is above and a remark below. Put them in a `div.figures`.
pub fn figure(label: &str, value: &str, remark: &str) -> Markup {
    html! { div.figure { span.label { (label) } span.value { (value) } span.remark { (remark) } } }
}

/// A user's text, cut to a length that leaves the page small.
pub fn shorten(text: &str, most: usize) -> String {
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}\u{2026}", &text[..end]),
        None => text.to_owned(),
    }
}
