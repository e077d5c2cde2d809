//! Exact parsing of decimal numbers. Floating point would round byte counts above 2^53.
//!
//! The `name` parameter of each parser identifies the value in an error message.

use std::fmt;

use crate::{Error, ErrorKind, Result, bail, quote_text};

/// Every integer with this many digits fits in a `u64`.
const MAX_PLAIN_DIGITS: usize = 19;
/// Larger exponents are clamped. They overflow a `u64` or underflow an `f64` either way.
const MAX_EXPONENT_MAGNITUDE: u64 = 1000;

/// A non-negative fixed-point number below 2^64: `digits` / 10^`decimals`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Decimal {
    /// The significand.
    pub digits: u64,
    /// The number of digits after the decimal point.
    pub decimals: u32,
}

impl Decimal {
    /// Converts an integer.
    pub const fn from_integer(digits: u64) -> Self {
        Self { digits, decimals: 0 }
    }

    /// Parses `12`, `0.5` or `1.2e+06`, keeping at least 19 significant digits.
    #[inline]
    pub fn parse(token: &str, name: &str) -> Result<Self> {
        match parse_plain_digits(token) {
            Some(digits) => Ok(Self::from_integer(digits)),
            None => Self::parse_general_notation(token, name),
        }
    }

    fn parse_general_notation(token: &str, name: &str) -> Result<Self> {
        let Some((mut digits, mut exponent)) = split_decimal(token.strip_prefix(['+', '-']).unwrap_or(token)) else {
            return Err(create_token_error(ErrorKind::Syntax, name, token, "a number"));
        };
        if digits == 0 {
            return Ok(Self::from_integer(0));
        }
        if token.starts_with('-') {
            return Err(create_token_error(ErrorKind::InvalidValue, name, token, "a number >= 0"));
        }
        while exponent < 0 && digits.is_multiple_of(10) {
            digits /= 10;
            exponent += 1;
        }
        let exponent_magnitude = exponent.unsigned_abs().min(MAX_EXPONENT_MAGNITUDE) as u32;
        if exponent < 0 {
            return Ok(Self { digits, decimals: exponent_magnitude });
        }
        match 10u64.checked_pow(exponent_magnitude).and_then(|scale| digits.checked_mul(scale)) {
            Some(digits) => Ok(Self::from_integer(digits)),
            None => Err(create_token_error(ErrorKind::LimitExceeded, name, token, "a number below 2^64")),
        }
    }
}

impl fmt::Display for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { digits, decimals } = *self;
        match 10u64.checked_pow(decimals) {
            Some(1) => digits.fmt(f),
            Some(scale) => write!(f, "{}.{:02$}", digits / scale, digits % scale, decimals as usize),
            None => write!(f, "{digits}e-{decimals}"),
        }
    }
}

#[cold]
fn create_token_error(kind: ErrorKind, name: &str, token: &str, expected: &str) -> Error {
    Error::new(kind, format_args!("{name} is {}; expected {expected}", quote_text(token)))
}

/// Parses a token of 1 to 19 digits. This fast path covers nearly every token of a real file.
#[inline]
pub fn parse_plain_digits(token: &str) -> Option<u64> {
    if !(1..=MAX_PLAIN_DIGITS).contains(&token.len()) {
        return None;
    }
    token.bytes().try_fold(0, |value, byte| byte.is_ascii_digit().then(|| value * 10 + u64::from(byte - b'0')))
}

/// Returns the significand and the base-10 exponent of an unsigned decimal. Accepts Fortran's `D` for `E`.
fn split_decimal(token: &str) -> Option<(u64, i64)> {
    let (mut significand, mut exponent) = (0u64, 0i64);
    let (mut has_digit, mut has_point, mut is_truncated) = (false, false, false);
    for (index, byte) in token.bytes().enumerate() {
        match byte {
            b'0'..=b'9' => {
                has_digit = true;
                let extended = significand.checked_mul(10).and_then(|tens| tens.checked_add(u64::from(byte - b'0')));
                if !is_truncated && let Some(extended) = extended {
                    significand = extended;
                    exponent -= i64::from(has_point);
                    continue;
                }
                if !is_truncated && !has_point {
                    // Round up, or dropping the last digit of 2^64 would bring it into range.
                    significand = significand.saturating_add(1);
                }
                exponent += i64::from(!has_point);
                is_truncated = true;
            }
            b'.' if !has_point => has_point = true,
            b'e' | b'E' | b'd' | b'D' => {
                exponent += i64::from(token[index + 1..].parse::<i32>().ok()?);
                break;
            }
            _ => return None,
        }
    }
    has_digit.then_some((significand, exponent))
}

/// Parses a non-negative integer in any notation: `1200`, `1200.0` or `1.2e3`.
#[inline]
pub fn parse_integer(token: &str, name: &str) -> Result<u64> {
    match Decimal::parse(token, name)? {
        Decimal { digits, decimals: 0 } => Ok(digits),
        _ => Err(create_token_error(ErrorKind::InvalidValue, name, token, "an integer")),
    }
}

/// Parses a finite, non-negative number.
#[inline]
pub fn parse_real(token: &str, name: &str) -> Result<f64> {
    if let Some(integer) = parse_plain_digits(token) {
        return Ok(integer as f64);
    }
    match token.parse::<f64>().or_else(|_| token.replace(['d', 'D'], "e").parse()) {
        Ok(value) if value < 0.0 => Err(create_token_error(ErrorKind::InvalidValue, name, token, "a number >= 0")),
        // `abs` normalizes -0.
        Ok(value) if value.is_finite() => Ok(value.abs()),
        Ok(_) => Err(create_token_error(ErrorKind::InvalidValue, name, token, "a finite number")),
        Err(_) => Err(create_token_error(ErrorKind::Syntax, name, token, "a number")),
    }
}

/// Converts `value`, one of `count` indices that start at `base`, to a 0-based index.
#[inline]
pub fn to_zero_based_index(base: u64, count: usize, value: u64, name: &str) -> Result<u32> {
    match value.checked_sub(base) {
        Some(index) if index < count as u64 => Ok(index as u32),
        _ => bail!(InvalidValue, "{name} is {value}; expected {base} to {}", base + count as u64 - 1),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parses_integers_in_any_notation_up_to_u64_max() {
        for token in ["1200", "+1200.0", "1.2e3", "12D2", "120000e-2"] {
            assert_eq!(parse_integer(token, "size").unwrap(), 1200, "{token}");
        }
        assert_eq!(parse_integer("18446744073709551615", "size").unwrap(), u64::MAX);
        assert_eq!(parse_integer("18446744073709551615.00", "size").unwrap(), u64::MAX);
    }

    #[test]
    fn integer_errors_name_parameter_value_and_expectation() {
        for (token, kind, expected) in [
            ("1x", ErrorKind::Syntax, "a number"),
            ("-3", ErrorKind::InvalidValue, "a number >= 0"),
            ("1.5", ErrorKind::InvalidValue, "an integer"),
            ("18446744073709551616", ErrorKind::LimitExceeded, "a number below 2^64"),
        ] {
            let error = parse_integer(token, "size").unwrap_err();
            assert_eq!(error.to_string(), format!("size is `{token}`; expected {expected}"));
            assert_eq!(error.get_kind(), kind, "{token}");
        }
    }
}
