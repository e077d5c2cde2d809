//! Scotch source graphs: a header, then each vertex's degree and neighbors. Line breaks are ordinary whitespace.

use std::io::{self, Write};

use gamap_io::{
    Decimal, Scanner, check_entry_count, check_rank_count, get_line_number, quote_text, scan_text, to_zero_based_index,
};
use gamap_model::{Error, ErrorKind, RankId, Result, Traffic, bail};

use super::undirected::{UndirectedGraph, check_symmetry};
use crate::flow_list::FlowList;

struct Header {
    vertex_count: usize,
    arc_count: usize,
    /// The number of the first vertex of a graph without labels.
    base: u64,
    has_labels: bool,
    has_edge_weights: bool,
    has_vertex_weights: bool,
}

struct Vertex {
    /// The explicit label, or else the vertex number.
    label: u64,
    /// The byte offset of the vertex in the text.
    offset: usize,
}

/// Parses a graph. Ranks are in label order if there are labels. Each edge becomes one flow in each direction.
pub fn parse_traffic(text: &str) -> Result<Traffic> {
    let (header, mut flows, mut vertices) = scan_text(text, |scanner| {
        let header = parse_header(scanner)?;
        let (flows, vertices) = parse_vertices(scanner, &header)?;
        Ok((header, flows, vertices))
    })?;
    if header.has_labels {
        resolve_labels(&mut flows, &mut vertices, text)?;
    }
    let traffic = flows.into_traffic(vertices.len())?;
    let get_vertex = |rank: RankId| &vertices[rank.to_usize()];
    check_symmetry(&traffic, |rank| get_vertex(rank).label, |rank| get_line_number(text, get_vertex(rank).offset))?;
    Ok(traffic)
}

/// Parses the next token on any line as an integer.
#[inline]
fn parse_next_integer(scanner: &mut Scanner, name: &str) -> Result<u64> {
    scanner.seek_token();
    scanner.expect_integer(name)
}

fn parse_header(scanner: &mut Scanner) -> Result<Header> {
    let version = parse_next_integer(scanner, "the format version")?;
    if version != 0 {
        bail!(
            Unsupported,
            "the Scotch format version is {version}; expected 0 (for a METIS graph, pass --format metis)"
        );
    }
    let vertex_count = check_rank_count(parse_next_integer(scanner, "the vertex count")?)?;
    let arc_count = check_entry_count(parse_next_integer(scanner, "the arc count")?)?;
    let base = to_zero_based_index(0, 2, parse_next_integer(scanner, "the base")?, "the base")?.into();
    let flags = parse_next_integer(scanner, "the flag field")?;
    if flags > 999 {
        bail!(InvalidValue, "the flag field is {flags}; expected at most three digits");
    }
    let [has_labels, has_edge_weights, has_vertex_weights] = [100, 10, 1].map(|digit| flags / digit % 10 != 0);
    Ok(Header { vertex_count, arc_count, base, has_labels, has_edge_weights, has_vertex_weights })
}

/// If the graph has labels, the `receiver` of each returned flow is a label, for [`resolve_labels`] to convert.
fn parse_vertices(scanner: &mut Scanner, header: &Header) -> Result<(FlowList, Vec<Vertex>)> {
    let &Header { vertex_count, base, has_labels, has_edge_weights, .. } = header;
    let (min_label, label_count) = if has_labels { (0, u32::MAX as usize) } else { (base, vertex_count) };
    let mut flows = FlowList::with_bounded_capacity(header.arc_count, scanner.get_remaining_length());
    let mut vertices = Vec::new();
    let mut arc_count = 0;
    for vertex in RankId::iter_range(vertex_count) {
        if !scanner.seek_token() {
            bail!(Syntax, "the file ends after {vertex} vertices; expected {vertex_count} (the file may be truncated)");
        }
        let offset = scanner.get_offset();
        let label =
            if has_labels { scanner.expect_integer("the vertex label")? } else { base + u64::from(vertex.to_u32()) };
        vertices.push(Vertex { label, offset });
        if header.has_vertex_weights {
            parse_next_integer(scanner, "the vertex weight")?;
        }
        for _ in 0..parse_next_integer(scanner, "the vertex degree")? {
            scanner.seek_token();
            let weight = if has_edge_weights { scanner.expect_token("the edge weight")? } else { "1" };
            let weight = Decimal::parse(weight, "the edge weight")?;
            let neighbor_label = parse_next_integer(scanner, "the neighbor")?;
            let neighbor = to_zero_based_index(min_label, label_count, neighbor_label, "the neighbor")?;
            flows.add_weight(vertex, RankId::new(neighbor), weight)?;
            arc_count += 1;
        }
    }
    if scanner.seek_token() {
        let token = quote_text(scanner.expect_token("a vertex")?);
        bail!(Syntax, "extra token {token}; expected the end of the file after {vertex_count} vertices");
    }
    if arc_count != header.arc_count {
        bail!(
            Inconsistent,
            "the vertices list {arc_count} arcs; expected the header's {}, two for each edge",
            header.arc_count
        );
    }
    Ok((flows, vertices))
}

/// Sorts `vertices` by label, and converts both endpoints of `flows` to indices in that order.
fn resolve_labels(flows: &mut FlowList, vertices: &mut [Vertex], text: &str) -> Result<()> {
    let mut labels: Vec<u64> = vertices.iter().map(|vertex| vertex.label).collect();
    labels.sort_unstable();
    let find_rank = |label: u64| labels.binary_search(&label).map(RankId::from_usize);
    for flow in &mut flows.flows {
        let Vertex { label, offset } = vertices[flow.sender.to_usize()];
        let neighbor_label = u64::from(flow.receiver.to_u32());
        let (Ok(sender), Ok(receiver)) = (find_rank(label), find_rank(neighbor_label)) else {
            let message = format_args!("vertex {label} lists {neighbor_label}, but no vertex has that label");
            return Err(Error::new(ErrorKind::NotFound, message).at_line(get_line_number(text, offset)));
        };
        (flow.sender, flow.receiver) = (sender, receiver);
    }
    vertices.sort_by_key(|vertex| vertex.label);
    if let Some([_, duplicate]) = vertices.array_windows().find(|[a, b]| a.label == b.label) {
        let message = format_args!("two vertices have the label {}; expected unique labels", duplicate.label);
        return Err(Error::new(ErrorKind::Inconsistent, message).at_line(get_line_number(text, duplicate.offset)));
    }
    Ok(())
}

/// Writes a graph with edge weights and base 0.
pub fn write_graph(writer: &mut dyn Write, graph: &UndirectedGraph) -> io::Result<()> {
    writeln!(writer, "0\n{}\t{}\n0\t010", graph.vertex_count(), 2 * graph.edge_count())?;
    for arcs in graph.iter_adjacency_lists() {
        write!(writer, "{}", arcs.len())?;
        for arc in arcs {
            write!(writer, "\t{} {}", arc.weight, arc.target)?;
        }
        writeln!(writer)?;
    }
    Ok(())
}
