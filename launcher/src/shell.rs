//! Shell quoting for printed commands.

use std::ffi::OsStr;

/// Joins `words` into a command line, quoting those that a POSIX shell would otherwise interpret.
pub fn quote_shell_words<S: AsRef<OsStr>>(words: impl IntoIterator<Item = S>) -> String {
    words.into_iter().map(|word| quote_word(&word.as_ref().to_string_lossy())).collect::<Vec<_>>().join(" ")
}

fn quote_word(word: &str) -> String {
    let quoter = shlex::Quoter::new().allow_nul(true);
    // shlex also quotes `=` and `,`. Most options contain them, and a shell does not interpret them outside braces.
    let needs_quotes = quoter.quote(&word.replace(['=', ','], "_")).unwrap_or_default().len() != word.len();
    if needs_quotes { quoter.quote(word).unwrap_or_default().into_owned() } else { word.to_owned() }
}
