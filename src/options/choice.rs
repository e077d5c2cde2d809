//! Options whose value is one of a fixed set of names.

use clap::builder::{PossibleValuesParser, TypedValueParser};

/// Creates a parser that maps each name to its value.
///
/// The library crates do not depend on clap, so their enums cannot derive `ValueEnum`.
pub(crate) fn create_choice_parser<T: Copy + Send + Sync>(
    choices: &'static [(&'static str, T)],
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(choices.iter().map(|&(name, _)| name)).map(|selected| {
        let choice = choices.iter().find(|&&(name, _)| name == selected);
        choice.expect("PossibleValuesParser accepts only the listed names").1
    })
}
