//! TOML configuration files.

use gamap_io::{files::parse_text_file, parse_toml};
use gamap_model::ErrorKind;
use serde::Deserialize;

use crate::support::{assert_error, encode_variants, with_temporary_file};

#[derive(Debug, Deserialize, PartialEq)]
#[serde(deny_unknown_fields)]
struct Settings {
    population: u32,
    selection: Option<Selection>,
}

#[derive(Debug, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Selection {
    Tournament,
    Roulette,
}

#[test]
fn accepts_every_line_ending_and_byte_order_mark() {
    for content in encode_variants("# note\npopulation = 8\nselection = 'roulette'\n") {
        let settings: Settings =
            with_temporary_file("s.toml", content, |file| parse_text_file(file, parse_toml)).unwrap();
        assert_eq!(settings, Settings { population: 8, selection: Some(Selection::Roulette) });
    }
}

#[test]
fn errors_name_the_line_and_suggest_a_correction() {
    let deeply_nested = format!("population = {}", "[".repeat(100_000));
    for (text, fragment) in [
        (&b"\npopulaton = 8"[..], "s.toml, line 2: unknown key `populaton`: did you mean `population`?"),
        (b"Population = 8", "did you mean `population`?"),
        (b"xyz = 8", "expected one of: population, selection"),
        (
            b"population = 8\nselection = 'tornament'",
            "line 2: unknown value `tornament` of `selection`: did you mean `tournament`?",
        ),
        (b"population = 8\n# caf\xe9", "line 2: invalid byte sequence"),
        (deeply_nested.as_bytes(), "s.toml, line 1: "),
    ] {
        let error =
            with_temporary_file("s.toml", text, |file| parse_text_file(file, parse_toml::<Settings>)).unwrap_err();
        assert_error(&error, ErrorKind::Syntax, fragment);
    }
}
