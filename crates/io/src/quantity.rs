//! Formats quantities to three significant digits, with units.

use std::fmt;

/// Formats `0.25`, `12.3`, `1,230` or `1.23e18`. Below 10^15, all integer digits are kept.
pub fn format_number(value: f64) -> String {
    let magnitude = value.abs();
    if magnitude != 0.0 && !(1e-3..1e15).contains(&magnitude) {
        return format!("{value:.2e}");
    }
    let precision = if magnitude == 0.0 { 0 } else { (2 - magnitude.log10().floor() as i32).max(0) as usize };
    let rounded = format!("{magnitude:.precision$}");
    let (integer_part, fraction_part) = rounded.split_once('.').unwrap_or((&rounded, ""));
    let mut text = String::from(if value < 0.0 { "-" } else { "" });
    for (index, digit) in integer_part.chars().enumerate() {
        if index > 0 && (integer_part.len() - index).is_multiple_of(3) {
            text.push(',');
        }
        text.push(digit);
    }
    match fraction_part.trim_end_matches('0') {
        "" => text,
        fraction_part => format!("{text}.{fraction_part}"),
    }
}

/// Formats `value` in the largest unit that keeps it at 1 or more. Each of `units` is 1000 times the previous one.
fn format_with_unit(mut value: f64, units: &[&str]) -> String {
    let mut index = 0;
    while value.abs() >= 999.5 && index + 1 < units.len() {
        value /= 1e3;
        index += 1;
    }
    // 999.7 B rounds to 1 kB.
    if index > 0 && value.abs() < 1.0 {
        value = value.signum();
    }
    format_number(value) + units[index]
}

/// Formats a count: `512`, `12.3k` or `4.5M`.
pub fn format_count(value: f64) -> String {
    format_with_unit(value, &["", "k", "M", "G", "T", "P", "E"])
}

/// Formats an exact count with its noun: `1 entry` or `2 entries`.
pub fn format_noun_count(count: impl fmt::Display, singular: &str, plural: &str) -> String {
    let count = count.to_string();
    format!("{count} {}", if count == "1" { singular } else { plural })
}

/// Formats a size in decimal units: `512 B` or `4.5 MB`.
pub fn format_bytes(value: f64) -> String {
    format_with_unit(value, &[" B", " kB", " MB", " GB", " TB", " PB", " EB"])
}

/// Formats a duration: `350 ns`, `1.2 ms` or `4,200 s`.
pub fn format_seconds(value: f64) -> String {
    if value == 0.0 { "0 s".into() } else { format_with_unit(value * 1e9, &[" ns", " \u{b5}s", " ms", " s"]) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn formats_three_significant_digits_and_unit() {
        assert_eq!(
            [0.0, 0.25, 12.345, 1234567.0, 2e18].map(format_number),
            ["0", "0.25", "12.3", "1,234,567", "2.00e18"]
        );
        assert_eq!([999.0, 999.7, 4.5e6].map(format_bytes), ["999 B", "1 kB", "4.5 MB"]);
        assert_eq!([0.0, 1.25e-3, 4200.0].map(format_seconds), ["0 s", "1.25 ms", "4,200 s"]);
    }
}
