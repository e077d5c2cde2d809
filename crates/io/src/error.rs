//! The error type of every library crate.

use std::{
    error, fmt, io,
    path::{Path, PathBuf},
};

/// The result of a fallible gamap operation.
pub type Result<T> = std::result::Result<T, Error>;

/// The category of an [`Error`], for callers that handle some failures differently.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A system call failed.
    Io,
    /// The input does not follow the grammar of its format, or is truncated.
    Syntax,
    /// A value is outside its valid range.
    InvalidValue,
    /// Values or inputs that are valid separately contradict each other.
    Inconsistent,
    /// The input has several interpretations, and an option must select one.
    Ambiguous,
    /// A size exceeds a documented limit.
    LimitExceeded,
    /// The input is valid, but uses a feature or version that gamap does not implement.
    Unsupported,
    /// A required host, run, program or other named item does not exist.
    NotFound,
    /// An external program or library failed or timed out.
    External,
}

/// A failure with its kind, input position and source: `halo.csv, line 7: bytes is `-3`; expected a number >= 0`.
///
/// `Display` includes the text of the source, so a report of the error chain should stop at this error.
#[derive(Debug)]
pub struct Error(Box<ErrorDetails>);

// Boxed, so that the `Result` of a per-token parser fits in two registers.
#[derive(Debug)]
struct ErrorDetails {
    kind: ErrorKind,
    file: Option<PathBuf>,
    line: Option<usize>,
    message: String,
    source: Option<Box<dyn error::Error + Send + Sync>>,
}

impl Error {
    /// Creates an error without a position or source.
    #[cold]
    pub fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self(Box::new(ErrorDetails { kind, file: None, line: None, message: message.to_string(), source: None }))
    }

    /// Creates an error of kind [`ErrorKind::Io`]. `message` names the operation that failed.
    pub fn from_io(message: impl fmt::Display, source: io::Error) -> Self {
        Self::new(ErrorKind::Io, message).with_source(source)
    }

    /// Attaches the lower-level error, which is displayed after the message.
    pub fn with_source(mut self, source: impl Into<Box<dyn error::Error + Send + Sync>>) -> Self {
        self.0.source = Some(source.into());
        self
    }

    /// Prefixes the message with `context`, keeping the kind, position and source.
    pub fn with_context(mut self, context: impl fmt::Display) -> Self {
        self.0.message = format!("{context}: {}", self.0.message);
        self
    }

    /// Sets the 1-based line number, unless one is already set.
    pub fn at_line(mut self, line: usize) -> Self {
        self.0.line.get_or_insert(line);
        self
    }

    /// Sets the file, unless one is already set.
    pub fn in_file(mut self, file: &Path) -> Self {
        self.0.file.get_or_insert_with(|| file.to_owned());
        self
    }

    /// Returns the category of the error.
    pub fn get_kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// Returns the message, without the position and the source.
    pub(crate) fn get_message(&self) -> &str {
        &self.0.message
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ErrorDetails { file, line, message, source, .. } = &*self.0;
        match (file, line) {
            (Some(file), Some(line)) => write!(f, "{}, line {line}: ", file.display())?,
            (Some(file), None) => write!(f, "{}: ", file.display())?,
            (None, Some(line)) => write!(f, "line {line}: ")?,
            (None, None) => {}
        }
        match source {
            Some(source) => write!(f, "{message}: {source}"),
            None => f.write_str(message),
        }
    }
}

impl error::Error for Error {
    fn source(&self) -> Option<&(dyn error::Error + 'static)> {
        Some(self.0.source.as_deref()?)
    }
}

/// Returns an [`Error`] of the named [`ErrorKind`] with a formatted message: `bail!(Syntax, "found {token}")`.
#[macro_export]
macro_rules! bail {
    ($kind:ident, $($message:tt)*) => {
        return Err($crate::Error::new($crate::ErrorKind::$kind, format_args!($($message)*)))
    };
}

#[cfg(test)]
mod tests {
    use std::error::Error as _;

    use super::*;

    #[test]
    fn bail_sets_kind_and_formats_message() {
        let check_count = |count: u32| -> Result<()> { bail!(LimitExceeded, "count is {count}; expected {}", 1) };
        let error = check_count(7).unwrap_err();
        assert_eq!(error.get_kind(), ErrorKind::LimitExceeded);
        assert_eq!(error.to_string(), "count is 7; expected 1");
        assert!(error.source().is_none());
    }

    #[test]
    fn displays_each_combination_of_file_and_line() {
        let create_error = || Error::new(ErrorKind::Syntax, "message");
        let file = Path::new("halo.csv");
        assert_eq!(create_error().at_line(7).to_string(), "line 7: message");
        assert_eq!(create_error().in_file(file).to_string(), "halo.csv: message");
        assert_eq!(create_error().at_line(7).in_file(file).to_string(), "halo.csv, line 7: message");
    }

    #[test]
    fn keeps_innermost_position() {
        let error = Error::new(ErrorKind::Syntax, "message").at_line(7).in_file(Path::new("inner"));
        assert_eq!(error.at_line(1).in_file(Path::new("outer")).to_string(), "inner, line 7: message");
    }

    #[test]
    fn context_preserves_kind_position_and_source() {
        let source = io::Error::new(io::ErrorKind::PermissionDenied, "source");
        let error = Error::from_io("message", source).at_line(7).with_context("inner").with_context("outer");
        assert_eq!(error.to_string(), "line 7: outer: inner: message: source");
        assert_eq!(error.get_kind(), ErrorKind::Io);
        let source = error.source().unwrap().downcast_ref::<io::Error>().unwrap();
        assert_eq!(source.kind(), io::ErrorKind::PermissionDenied);
    }

    #[test]
    fn integer_result_fits_in_two_registers() {
        assert_eq!(size_of::<Result<u64>>(), 16);
    }
}
