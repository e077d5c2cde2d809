//! Parsers and range checks for numeric option values. clap adds the option's name and value to their errors.

use std::time::Duration;

use gamap_model::{Result, bail};

/// One year.
const MAX_TIME_LIMIT_SECONDS: f64 = 366.0 * 86_400.0;
const MAX_THREAD_COUNT: usize = 4096;

const BANDWIDTH_PREFIXES: &[(&str, f64)] = &[("K", 1e3), ("M", 1e6), ("G", 1e9), ("T", 1e12)];
const LATENCY_PREFIXES: &[(&str, f64)] = &[("n", 1e-9), ("u", 1e-6), ("µ", 1e-6), ("m", 1e-3)];

pub(crate) fn parse_time_limit(text: &str) -> Result<Duration> {
    let Ok(seconds) = text.parse() else { bail!(Syntax, "expected a number of seconds") };
    validate_time_limit(seconds)
}

pub(crate) fn validate_time_limit(seconds: f64) -> Result<Duration> {
    if !(0.0..=MAX_TIME_LIMIT_SECONDS).contains(&seconds) {
        bail!(InvalidValue, "time is {seconds:?}; expected 0 to {MAX_TIME_LIMIT_SECONDS} seconds");
    }
    Ok(Duration::from_secs_f64(seconds))
}

pub(crate) fn parse_thread_count(text: &str) -> Result<usize> {
    let Ok(thread_count) = text.parse() else { bail!(Syntax, "expected an integer from 1 to {MAX_THREAD_COUNT}") };
    validate_thread_count(thread_count)
}

pub(crate) fn validate_thread_count(thread_count: usize) -> Result<usize> {
    if !(1..=MAX_THREAD_COUNT).contains(&thread_count) {
        bail!(InvalidValue, "threads is {thread_count}; expected 1 to {MAX_THREAD_COUNT}");
    }
    Ok(thread_count)
}

pub(crate) fn parse_ranks_per_node(text: &str) -> Result<u16> {
    match text.parse() {
        Ok(count @ 1..) => Ok(count),
        _ => bail!(InvalidValue, "expected an integer from 1 to {}", u16::MAX),
    }
}

pub(crate) fn parse_nonnegative_number(text: &str) -> Result<f64> {
    match text.parse::<f64>() {
        Ok(number) if number.is_finite() && number >= 0.0 => Ok(number),
        _ => bail!(InvalidValue, "expected a finite number >= 0"),
    }
}

/// Parses a rate in bytes or bits per second, and returns bytes per second.
pub(crate) fn parse_bandwidth(text: &str) -> Result<f64> {
    let amount = text.trim_end_matches("/s").trim_end_matches("ps");
    for (unit, bits_per_unit) in [("bit", 1.0), ("b", 1.0), ("B", 8.0)] {
        if let Some(number) = amount.strip_suffix(unit)
            && let Some(rate) = parse_prefixed_number(&number.to_uppercase(), BANDWIDTH_PREFIXES)
            && rate > 0.0
        {
            return Ok(rate * bits_per_unit / 8.0);
        }
    }
    bail!(InvalidValue, "expected a bandwidth > 0 with a unit, such as 12.5GB/s or 100Gbit/s")
}

/// Parses a time with a unit, and returns seconds.
pub(crate) fn parse_latency(text: &str) -> Result<f64> {
    match text.strip_suffix('s').and_then(|number| parse_prefixed_number(number, LATENCY_PREFIXES)) {
        Some(seconds) => Ok(seconds),
        None => bail!(InvalidValue, "expected a latency >= 0 with a unit, such as 1.5us"),
    }
}

/// Parses a finite number >= 0, optionally followed by one of the SI `prefixes`.
fn parse_prefixed_number(text: &str, prefixes: &[(&str, f64)]) -> Option<f64> {
    let prefixed = prefixes.iter().find_map(|&(prefix, scale)| Some((text.strip_suffix(prefix)?, scale)));
    let (number, scale) = prefixed.unwrap_or((text, 1.0));
    let value = number.trim().parse::<f64>().ok()? * scale;
    (value.is_finite() && value >= 0.0).then_some(value)
}

#[cfg(test)]
mod tests {
    use gamap_model::ErrorKind;

    use super::*;

    #[test]
    fn parses_bandwidth_in_bytes_or_bits() {
        for text in ["12.5GB/s", "100Gbit/s", "100 gbit", "100Gbps", "12500MBps", "1.25e10B/s"] {
            assert_eq!(parse_bandwidth(text).unwrap(), 12.5e9, "{text}");
        }
        for text in ["12.5", "12.5G", "0GB/s", "-1GB/s", "nanB/s", "1GiB/s"] {
            assert_eq!(parse_bandwidth(text).unwrap_err().get_kind(), ErrorKind::InvalidValue, "{text}");
        }
    }

    #[test]
    fn latency_requires_unit() {
        assert_eq!(["2us", "2 µs", "0.002ms", "2e-6s"].map(|text| parse_latency(text).unwrap()), [2e-6; 4]);
        for text in ["2", "-1us"] {
            assert_eq!(parse_latency(text).unwrap_err().get_kind(), ErrorKind::InvalidValue, "{text}");
        }
    }

    #[test]
    fn range_errors_name_value_and_limits() {
        assert_eq!(parse_time_limit("1.5").unwrap(), Duration::from_millis(1500));
        assert_eq!(parse_time_limit("-1").unwrap_err().to_string(), "time is -1.0; expected 0 to 31622400 seconds");
        assert_eq!(parse_thread_count("4096").unwrap(), 4096);
        assert_eq!(parse_thread_count("0").unwrap_err().to_string(), "threads is 0; expected 1 to 4096");
    }
}
