//! METIS graphs: a header line, then one adjacency list for each vertex.

use std::io::{self, Write};

use gamap_io::{
    Decimal, Scanner, check_entry_count, check_rank_count, get_line_number, quote_text, scan_text, to_zero_based_index,
};
use gamap_model::{Error, ErrorKind, RankId, Result, Traffic, bail};

use super::undirected::{UndirectedGraph, check_symmetry};
use crate::flow_list::FlowList;

const COMMENT_MARKER: u8 = b'%';

struct Header {
    /// The byte offset of the header in the text.
    offset: usize,
    vertex_count: usize,
    edge_count: usize,
    /// The number of values (vertex size and weights) before each vertex's neighbors. They do not affect traffic.
    vertex_attribute_count: u64,
    has_edge_weights: bool,
}

/// The interpretation of an empty line.
#[derive(Clone, Copy, PartialEq)]
enum EmptyLine {
    IsolatedVertex,
    Ignored,
}

/// Parses a graph. Vertex 1 is rank 0, and each edge becomes one flow in each direction.
pub fn parse_traffic(text: &str) -> Result<Traffic> {
    // The format defines an empty line as an isolated vertex. If that fails, the non-empty lines may be all the vertices.
    parse_graph(text, EmptyLine::IsolatedVertex).or_else(|error| parse_graph(text, EmptyLine::Ignored).or(Err(error)))
}

fn parse_graph(text: &str, empty_line: EmptyLine) -> Result<Traffic> {
    let (header, flows, vertex_offsets) = scan_text(text, |scanner| {
        let header = parse_header(scanner)?;
        let (flows, vertex_offsets) = parse_vertices(scanner, text, &header, empty_line)?;
        Ok((header, flows, vertex_offsets))
    })?;
    let traffic = flows.into_traffic(header.vertex_count)?;
    let get_label = |rank: RankId| u64::from(rank.to_u32()) + 1;
    check_symmetry(&traffic, get_label, |rank| get_line_number(text, vertex_offsets[rank.to_usize()]))?;
    Ok(traffic)
}

fn parse_header(scanner: &mut Scanner) -> Result<Header> {
    scanner.seek_past_comments(COMMENT_MARKER);
    let offset = scanner.get_offset();
    let vertex_count = check_rank_count(scanner.expect_integer("the vertex count")?)?;
    let edge_count = check_entry_count(scanner.expect_integer("the edge count")?.saturating_mul(2))? / 2;
    let mut parse_optional = |name| if is_at_data_end(scanner) { Ok(0) } else { scanner.expect_integer(name) };
    let (format, constraint_count) = (parse_optional("fmt")?, parse_optional("ncon")?);
    if ![0, 1, 10, 11, 100, 101, 110, 111].contains(&format) {
        bail!(InvalidValue, "fmt is {format}; expected up to three digits, each 0 or 1");
    }
    if !is_at_data_end(scanner) {
        let token = quote_text(scanner.expect_token("a number")?);
        bail!(Syntax, "extra token {token} in the header; expected at most the vertex count, edge count, fmt and ncon");
    }
    scanner.finish_line();
    // The digits of fmt enable vertex sizes, vertex weights and edge weights.
    let size_count = format / 100;
    let weight_count = format / 10 % 10 * constraint_count.max(1);
    let vertex_attribute_count = weight_count.saturating_add(size_count);
    Ok(Header { offset, vertex_count, edge_count, vertex_attribute_count, has_edge_weights: format % 10 == 1 })
}

/// Returns whether the rest of the line is empty or a comment.
#[inline]
fn is_at_data_end(scanner: &mut Scanner) -> bool {
    scanner.is_at_line_end() || scanner.is_at_byte(COMMENT_MARKER)
}

/// Returns the flows, and the byte offset of each vertex's line.
fn parse_vertices(
    scanner: &mut Scanner,
    text: &str,
    header: &Header,
    empty_line: EmptyLine,
) -> Result<(FlowList, Vec<usize>)> {
    let &Header { vertex_count, edge_count, .. } = header;
    let expected_arc_count = 2 * edge_count;
    let mut flows = FlowList::with_bounded_capacity(expected_arc_count, scanner.get_remaining_length());
    let mut vertex_offsets = Vec::new();
    let (mut arc_count, mut self_loop_count) = (0, 0);
    while vertex_offsets.len() < vertex_count && scanner.get_remaining_length() > 0 {
        if scanner.is_at_byte(COMMENT_MARKER) || (empty_line == EmptyLine::Ignored && scanner.is_at_line_end()) {
            scanner.finish_line();
            continue;
        }
        let vertex = RankId::from_usize(vertex_offsets.len());
        vertex_offsets.push(scanner.get_offset());
        for _ in 0..header.vertex_attribute_count {
            Decimal::parse(scanner.expect_token("the vertex weight")?, "the vertex weight")?;
        }
        while !is_at_data_end(scanner) {
            let label = scanner.expect_integer("the neighbor")?;
            let neighbor = RankId::new(to_zero_based_index(1, vertex_count, label, "the neighbor")?);
            let weight = if header.has_edge_weights { scanner.expect_token("the edge weight")? } else { "1" };
            flows.add_weight(vertex, neighbor, Decimal::parse(weight, "the edge weight")?)?;
            arc_count += 1;
            self_loop_count += usize::from(neighbor == vertex);
        }
        scanner.finish_line();
    }
    if scanner.seek_past_comments(COMMENT_MARKER) {
        let token = quote_text(scanner.expect_token("a vertex")?);
        bail!(Syntax, "extra token {token}; expected the end of the file after {vertex_count} vertices");
    }
    // Depending on the writer, a self-loop counts as 0, 1/2 or 1 edge.
    let matches_edge_count = (arc_count - self_loop_count..=arc_count + self_loop_count).contains(&expected_arc_count);
    // Editors strip trailing empty lines, so isolated vertices at the end may be missing if no edge is.
    let allows_missing_vertices =
        matches_edge_count && empty_line == EmptyLine::IsolatedVertex && header.vertex_attribute_count == 0;
    if vertex_offsets.len() < vertex_count && !allows_missing_vertices {
        bail!(
            Syntax,
            "the file ends after {} vertices; expected {vertex_count} (the file may be truncated)",
            vertex_offsets.len()
        );
    }
    if !matches_edge_count {
        let message = format_args!(
            "the vertices list {arc_count} neighbors; expected {expected_arc_count}, twice the header's edge count. \
             Check that count, and that fmt matches the weights in the file"
        );
        return Err(Error::new(ErrorKind::Inconsistent, message).at_line(get_line_number(text, header.offset)));
    }
    Ok((flows, vertex_offsets))
}

/// Writes a graph with edge weights.
pub fn write_graph(writer: &mut dyn Write, graph: &UndirectedGraph) -> io::Result<()> {
    writeln!(writer, "% Vertex 1 is rank 0. A weight of 1 stands for traffic of {} each way.", graph.scale)?;
    writeln!(writer, "{} {} 001", graph.vertex_count(), graph.edge_count())?;
    for arcs in graph.iter_adjacency_lists() {
        for (index, arc) in arcs.iter().enumerate() {
            let separator = if index == 0 { "" } else { " " };
            write!(writer, "{separator}{} {}", arc.target.to_u32() + 1, arc.weight)?;
        }
        writeln!(writer)?;
    }
    Ok(())
}
