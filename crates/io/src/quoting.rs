//! Quotes untrusted input in error messages.

use std::fmt;

/// The number of input characters that an error message shows.
const MAX_QUOTED_CHARACTERS: usize = 40;

/// Formats input for an error message: in backquotes, truncated, and without terminal control characters.
pub fn quote_text(text: &str) -> impl fmt::Display {
    let mut characters =
        text.chars().map(|character| if character.is_control() { char::REPLACEMENT_CHARACTER } else { character });
    let prefix: String = characters.by_ref().take(MAX_QUOTED_CHARACTERS).collect();
    let ellipsis = if characters.next().is_some() { "..." } else { "" };
    format!("`{prefix}{ellipsis}`")
}
