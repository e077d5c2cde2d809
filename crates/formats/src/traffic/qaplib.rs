//! QAPLIB instances: the size n, the flow matrix G and the distance matrix H. Rows may wrap at any token.

use gamap_io::{Decimal, Scanner, check_rank_count, parse_real, quote_text, scan_text};
use gamap_model::{Machine, RankId, Result, Traffic, bail, machine::Fabric};

use crate::{flow_list::FlowList, limits::check_dense_row_count};

/// Parses G as traffic and H as a machine. No hierarchy is inferred from H.
pub fn parse_instance(text: &str) -> Result<(Traffic, Machine)> {
    let (size, flows, distances) = scan_text(text, |scanner| {
        let size = parse_size(scanner)?;
        let mut flows = FlowList::with_bounded_capacity(size * size, scanner.get_remaining_length());
        let mut distances = Vec::with_capacity((size * size).min(scanner.get_remaining_length() / 2));
        visit_matrix(scanner, "first", size, |row, column, token| {
            flows.add_weight(RankId::new(row), RankId::new(column), Decimal::parse(token, "the flow")?)
        })?;
        visit_matrix(scanner, "second", size, |_, _, token| {
            distances.push(parse_real(token, "the distance")?);
            Ok(())
        })?;
        if scanner.seek_token() {
            let token = quote_text(scanner.expect_token("a number")?);
            bail!(Syntax, "extra token {token}; expected the end of the file after two {size} by {size} matrices");
        }
        Ok((size, flows, distances))
    })?;
    let fabric = Some(Fabric::Matrix { size, distances });
    let machine = Machine { unit_count: size, fabric, ..Machine::default() };
    Ok((flows.into_traffic(size)?, machine))
}

fn parse_size(scanner: &mut Scanner) -> Result<usize> {
    scanner.seek_token();
    let size = check_dense_row_count(check_rank_count(scanner.expect_integer("the size")?)?)?;
    // Some collections append one or two known costs to the size line.
    let mut lookahead = scanner.clone();
    let has_matrix_entries = lookahead.finish_line().split_whitespace().nth(2).is_some();
    if !has_matrix_entries && lookahead.seek_token() {
        *scanner = lookahead;
    }
    Ok(size)
}

/// Calls `visit` with the row, column and token of each entry. `ordinal` identifies the matrix in an error.
fn visit_matrix(
    scanner: &mut Scanner,
    ordinal: &str,
    size: usize,
    mut visit: impl FnMut(u32, u32, &str) -> Result<()>,
) -> Result<()> {
    for row in 0..size as u32 {
        for column in 0..size as u32 {
            if !scanner.seek_token() {
                bail!(
                    Syntax,
                    "the file ends in row {} of the {ordinal} matrix; expected {size} rows of {size} numbers (the file \
                     may be truncated)",
                    row + 1
                );
            }
            visit(row, column, scanner.expect_token("a number")?)?;
        }
    }
    Ok(())
}
