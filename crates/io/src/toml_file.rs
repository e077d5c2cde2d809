//! Parses TOML. Errors have the key and its line, and a suggestion for a misspelled key or value.

use std::ops::Range;

use serde::de::DeserializeOwned;
use toml::{
    Spanned,
    de::{DeTable, DeValue},
};

use crate::{Error, ErrorKind, Result, get_line_number, quote_text};

/// The Jaro-Winkler similarity above which a name is suggested.
const MIN_SIMILARITY: f64 = 0.75;
/// Bounds the time of the comparison, which is quadratic.
const MAX_COMPARED_CHARACTERS: usize = 64;

/// Parses TOML. An error has the line number and, for an unknown key or value, the closest valid one.
///
/// Give each struct `#[serde(deny_unknown_fields)]`, or misspelled keys are silently ignored.
pub fn parse_toml<T: DeserializeOwned>(text: &str) -> Result<T> {
    let text = normalize_line_endings(text);
    toml::from_str(&text).map_err(|toml_error| {
        // Not attached as the source, because its `Display` repeats the message in a multi-line excerpt.
        let message = toml_error.message();
        let Some(span) = toml_error.span().filter(|span| span.end > 0) else {
            return Error::new(ErrorKind::Syntax, message);
        };
        let line = get_line_number(&text, span.start);
        Error::new(ErrorKind::Syntax, rewrite_message(message, &text, span).as_deref().unwrap_or(message)).at_line(line)
    })
}

/// Sets the line of `error` to that of `key` in the TOML `text`, or to that of element `index` of its array.
///
/// The key may be in any table. If it is absent, `error` is returned unchanged.
pub fn locate_toml_value(error: Error, text: &str, key: &str, index: Option<usize>) -> Error {
    let text = normalize_line_endings(text);
    let Ok(document) = DeTable::parse(&text) else { return error };
    let Some((_, value)) = find_entry(document.get_ref(), &|name, _| name == key) else { return error };
    let element = index.and_then(|index| value.get_ref().as_array()?.get(index));
    error.at_line(get_line_number(&text, element.unwrap_or(value).span().start))
}

/// Calls [`locate_toml_value`] for the key that the message starts with, as in "`population` is 1; expected ...".
pub fn locate_toml_key(error: Error, text: &str) -> Error {
    let key = error.get_message().split(' ').next().unwrap_or_default().trim_matches('`').to_owned();
    locate_toml_value(error, text, &key, None)
}

fn normalize_line_endings(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

/// Returns the innermost key and value that satisfy `predicate`, in `table` or a nested table.
fn find_entry<'a, 'text>(
    table: &'a DeTable<'text>,
    predicate: &impl Fn(&str, Range<usize>) -> bool,
) -> Option<(&'a str, &'a Spanned<DeValue<'text>>)> {
    table.iter().find_map(|(key, value)| {
        let nested_entry = value.get_ref().as_table().and_then(|table| find_entry(table, predicate));
        let key: &str = key.get_ref();
        nested_entry.or_else(|| predicate(key, value.span()).then_some((key, value)))
    })
}

/// Rewrites serde's `message` on the text at `span` in terms of TOML. Returns `None` for a message of the parser.
fn rewrite_message(message: &str, text: &str, span: Range<usize>) -> Option<String> {
    if let Some(remainder) = message.strip_prefix("unknown field `") {
        let (name, advice) = split_unknown_name(remainder)?;
        return Some(format!("unknown key {}{advice}", quote_text(name)));
    }
    let document = DeTable::parse(text).ok()?;
    let (key, value) = find_entry(document.get_ref(), &|_, value_span| value_span.contains(&span.start))?;
    if let Some(remainder) = message.strip_prefix("unknown variant `") {
        let (name, advice) = split_unknown_name(remainder)?;
        return Some(format!("unknown value {} of `{key}`{advice}", quote_text(name)));
    }
    let subject = if value.span() == span { format!("`{key}`") } else { format!("an element of `{key}`") };
    Some(match describe_expected_type(message) {
        Some(expected) => format!("{subject} is {}; expected {expected}", quote_text(text.get(span)?)),
        None => format!("`{key}`: {message}"),
    })
}

/// Translates the Rust type in a message such as "invalid type: string "ten", expected usize".
fn describe_expected_type(message: &str) -> Option<&'static str> {
    // The toml crate's message for an enum.
    if message.starts_with("wanted ") {
        return Some("a string");
    }
    Some(match message.rsplit_once(", expected ")?.1 {
        "u32" | "u64" | "usize" => "an integer >= 0",
        "f64" => "a number",
        "a boolean" => "true or false",
        "a sequence" => "an array",
        rust_type if rust_type.starts_with("struct ") => "a table",
        _ => return None,
    })
}

/// Splits the end of serde's "unknown field `a`, expected one of `b`, `c`" into the name and a correction.
fn split_unknown_name(remainder: &str) -> Option<(&str, String)> {
    let (name, expected) = remainder.rsplit_once("`, expected ")?;
    let valid_names: Vec<&str> = expected.split('`').skip(1).step_by(2).collect();
    let advice = match find_closest_match(name, valid_names.iter().copied()) {
        Some(suggestion) => format!(": did you mean `{suggestion}`?"),
        None => format!("; expected one of: {}", valid_names.join(", ")),
    };
    Some((name, advice))
}

/// Returns the candidate that is most similar to `name`, ignoring case, if any is similar enough to suggest.
pub fn find_closest_match<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let name: String = name.chars().take(MAX_COMPARED_CHARACTERS).flat_map(char::to_lowercase).collect();
    candidates
        .into_iter()
        .map(|candidate| (strsim::jaro_winkler(&name, &candidate.to_lowercase()), candidate))
        .filter(|&(similarity, _)| similarity > MIN_SIMILARITY)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, candidate)| candidate)
}
