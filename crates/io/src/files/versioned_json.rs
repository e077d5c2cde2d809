//! The JSON files that gamap writes and reads back.

use std::{
    io::{self, BufWriter, Write},
    path::Path,
};

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{
    atomic_output::{WRITE_BUFFER_BYTES, write_atomically},
    text_input::parse_text_file,
};
use crate::{Error, ErrorKind, Result, bail};

/// A type that is stored as a JSON object with an additional `version` field.
pub trait VersionedJson: Serialize + DeserializeOwned {
    /// The default file name, for error messages.
    const NAME: &str;
    /// The format version that this release writes.
    const VERSION: u32;

    /// Checks the invariants that deserialization does not enforce.
    fn check_invariants(&self) -> Result<()>;

    /// Parses and validates `text`.
    fn from_json(text: &str) -> Result<Self> {
        #[derive(Deserialize)]
        struct Header {
            version: u32,
        }
        let to_syntax_error = |source: serde_json::Error| {
            Error::new(ErrorKind::Syntax, format_args!("not a valid {}", Self::NAME)).with_source(source)
        };
        let Header { version } = serde_json::from_str(text).map_err(to_syntax_error)?;
        if version > Self::VERSION {
            bail!(
                Unsupported,
                "`version` is {version}; expected at most {}. A newer gamap wrote this file: upgrade gamap",
                Self::VERSION
            );
        }
        let value: Self = serde_json::from_str(text).map_err(to_syntax_error)?;
        value.check_invariants()?;
        Ok(value)
    }

    /// Reads and validates `file`.
    fn read_file(file: &Path) -> Result<Self> {
        parse_text_file(file, Self::from_json)
    }

    /// Writes `file` atomically.
    fn write_file(&self, file: &Path) -> Result<()> {
        #[derive(Serialize)]
        struct Versioned<'a, T> {
            version: u32,
            #[serde(flatten)]
            body: &'a T,
        }
        write_atomically(file, |output| {
            // A concrete writer type avoids a virtual call for each JSON token.
            let mut writer = BufWriter::with_capacity(WRITE_BUFFER_BYTES, output);
            let mut serializer = serde_json::Serializer::with_formatter(&mut writer, FieldPerLineFormatter::default());
            Versioned { version: Self::VERSION, body: self }.serialize(&mut serializer)?;
            writer.write_all(b"\n")?;
            writer.flush()
        })
    }
}

/// Readable but compact JSON: one line for each field outside arrays, and one for each object inside an array.
#[derive(Default)]
struct FieldPerLineFormatter {
    object_depth: usize,
    array_depth: usize,
}

impl FieldPerLineFormatter {
    fn start_line<W: Write + ?Sized>(&self, writer: &mut W) -> io::Result<()> {
        write!(writer, "\n{:1$}", "", 2 * self.object_depth)
    }
}

impl serde_json::ser::Formatter for FieldPerLineFormatter {
    fn begin_array<W: Write + ?Sized>(&mut self, writer: &mut W) -> io::Result<()> {
        self.array_depth += 1;
        writer.write_all(b"[")
    }

    fn end_array<W: Write + ?Sized>(&mut self, writer: &mut W) -> io::Result<()> {
        self.array_depth -= 1;
        writer.write_all(b"]")
    }

    fn begin_object<W: Write + ?Sized>(&mut self, writer: &mut W) -> io::Result<()> {
        self.object_depth += 1;
        if self.array_depth > 0 {
            self.start_line(writer)?;
        }
        writer.write_all(b"{")
    }

    fn end_object<W: Write + ?Sized>(&mut self, writer: &mut W) -> io::Result<()> {
        self.object_depth -= 1;
        if self.array_depth == 0 {
            self.start_line(writer)?;
        }
        writer.write_all(b"}")
    }

    fn begin_object_key<W: Write + ?Sized>(&mut self, writer: &mut W, is_first: bool) -> io::Result<()> {
        if !is_first {
            writer.write_all(if self.array_depth == 0 { b"," } else { b", " })?;
        }
        if self.array_depth == 0 {
            self.start_line(writer)?;
        }
        Ok(())
    }

    fn begin_object_value<W: Write + ?Sized>(&mut self, writer: &mut W) -> io::Result<()> {
        writer.write_all(b": ")
    }
}
