//! The options that resolve an ambiguous CSV file.

/// The arrangement of traffic in a table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TableLayout {
    /// One row for each sender, and one column for each receiver.
    Matrix,
    /// One row for each pair of sender and receiver.
    List,
}

/// The character between the integer part and the fractional part of a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DecimalSeparator {
    /// `1,234.5`
    Point,
    /// `1.234,5`
    Comma,
}

impl DecimalSeparator {
    pub(super) fn to_char(self) -> char {
        match self {
            Self::Point => '.',
            Self::Comma => ',',
        }
    }
}

/// Options for a table that has more than one interpretation.
#[derive(Clone, Copy, Debug, Default)]
pub struct TableOptions {
    /// Whether the table is a matrix or a list. Inferred if `None`.
    pub layout: Option<TableLayout>,
    /// Whether `1,234` and `1.234` are integers or fractions. Inferred if `None`.
    pub decimal_separator: Option<DecimalSeparator>,
    /// The number that denotes rank 0 in a list. The default is 0.
    pub first_rank: Option<u32>,
}
