//! The placement report, loaded in a headless browser.

mod command;
mod large_page;
mod mapping_json;
mod page;
mod support;
