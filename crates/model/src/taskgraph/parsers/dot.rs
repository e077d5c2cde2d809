//! A recursive-descent parser for Graphviz DOT, which keeps only the nodes, the edges and their weights.
//!
//! The `graphviz-rust` crate parses about 10 MB/s, which would dominate the time of scheduling at program start-up.

use std::{borrow::Cow, collections::hash_map::Entry};

use rustc_hash::FxHashMap;

use super::dot_lexer::{Lexer, Token};
use crate::{
    ErrorKind, Result, bail,
    taskgraph::{
        adjacency::Edge,
        amount::check_amount,
        graph::{TaskGraph, check_edge_count, check_task_count},
    },
};

/// The maximum nesting depth of subgraphs, which bounds the recursion.
const MAX_SUBGRAPH_DEPTH: usize = 100;
/// The attributes that give the weight of a node, in order of precedence.
const WORK_ATTRIBUTES: [&str; 3] = ["work", "weight", "size"];
/// The attributes that give the weight of an edge, in order of precedence.
const VOLUME_ATTRIBUTES: [&str; 3] = ["volume", "weight", "size"];

/// The new value of each weight attribute that a statement assigns.
type AttributeUpdates = [Option<f64>; 3];

/// The value of each weight attribute. NaN means unset.
#[derive(Clone, Copy)]
struct WeightAttributes([f64; 3]);

impl WeightAttributes {
    const UNSET: Self = Self([f64::NAN; 3]);

    fn apply_updates(&mut self, updates: AttributeUpdates) {
        for (value, update) in self.0.iter_mut().zip(updates) {
            *value = update.unwrap_or(*value);
        }
    }

    fn get_weight(&self) -> Option<f64> {
        self.0.into_iter().find(|value| !value.is_nan())
    }
}

/// The attributes that `node [...]` and `edge [...]` set for the rest of their subgraph.
#[derive(Clone, Copy)]
struct Defaults {
    node: WeightAttributes,
    edge: WeightAttributes,
}

/// A node, whose key is its name, or an edge, whose key is its tail and head.
struct Element<K> {
    key: K,
    attributes: WeightAttributes,
    /// The byte offset of the first occurrence, for error messages.
    offset: usize,
}

/// What a statement, or one side of `->`, consists of.
#[derive(Clone, Copy, PartialEq)]
enum Operand {
    NodeList,
    Subgraph,
    GraphAttribute,
}

struct Parser<'a> {
    lexer: Lexer<'a>,
    node_indices: FxHashMap<Cow<'a, str>, u32>,
    nodes: Vec<Element<String>>,
    edges: Vec<Element<(u32, u32)>>,
    /// The index of each edge in a `strict` graph, where a repeated edge is the same edge.
    strict_edge_indices: Option<FxHashMap<(u32, u32), usize>>,
    /// The members and defaults of each named subgraph, which may be reopened.
    named_subgraphs: FxHashMap<Cow<'a, str>, (Vec<u32>, Defaults)>,
    /// The nodes that the open statements and subgraphs have listed so far.
    node_stack: Vec<u32>,
    /// The index in `node_stack` at which each operand of the open statements starts.
    operand_starts: Vec<usize>,
}

pub fn parse_graph(text: &str) -> Result<TaskGraph> {
    let mut lexer = Lexer::new(text)?;
    let is_strict = lexer.accept_keyword("strict")?;
    if !lexer.accept_keyword("digraph")? {
        return Err(lexer.create_unexpected_token_error("`digraph` (a directed graph)"));
    }
    if !lexer.is_at_punctuation(b'{') {
        lexer.expect_identifier("`{`")?;
    }
    let mut parser = Parser {
        lexer,
        node_indices: FxHashMap::default(),
        nodes: Vec::new(),
        edges: Vec::new(),
        strict_edge_indices: is_strict.then(FxHashMap::default),
        named_subgraphs: FxHashMap::default(),
        node_stack: Vec::new(),
        operand_starts: Vec::new(),
    };
    parser.parse_block(Defaults { node: WeightAttributes::UNSET, edge: WeightAttributes::UNSET }, 0)?;
    parser.lexer.accept_punctuation(b';')?;
    if parser.lexer.lookahead != Token::End {
        return Err(parser.lexer.create_unexpected_token_error("the end of the file after the first graph"));
    }
    parser.into_graph()
}

impl Parser<'_> {
    /// Parses `{ ... }`, and returns the defaults that apply at its end.
    fn parse_block(&mut self, mut defaults: Defaults, depth: usize) -> Result<Defaults> {
        if depth > MAX_SUBGRAPH_DEPTH {
            let message = format_args!("subgraph nesting depth is {depth}; expected at most {MAX_SUBGRAPH_DEPTH}");
            return Err(self.lexer.create_error(ErrorKind::LimitExceeded, message));
        }
        self.lexer.expect_punctuation(b'{')?;
        while !self.lexer.accept_punctuation(b'}')? {
            if self.lexer.accept_keyword("node")? {
                defaults.node.apply_updates(self.parse_attributes(&WORK_ATTRIBUTES)?);
            } else if self.lexer.accept_keyword("edge")? {
                defaults.edge.apply_updates(self.parse_attributes(&VOLUME_ATTRIBUTES)?);
            } else if self.lexer.accept_keyword("graph")? {
                self.parse_attributes(&[])?;
            } else if !self.lexer.is_at_punctuation(b';') {
                self.parse_statement(&defaults, depth)?;
            }
            self.lexer.accept_punctuation(b';')?;
            if depth == 0 {
                self.node_stack.clear();
            }
        }
        Ok(defaults)
    }

    /// Parses one operand or a chain of operands joined by `->`, and the attribute lists after it.
    fn parse_statement(&mut self, defaults: &Defaults, depth: usize) -> Result<()> {
        let (offset, first_operand) = (self.lexer.token_start, self.operand_starts.len());
        self.operand_starts.push(self.node_stack.len());
        let operand = self.parse_operand(defaults, depth, false)?;
        if self.lexer.lookahead == Token::Arrow {
            while self.lexer.lookahead == Token::Arrow {
                self.lexer.consume_token()?;
                self.operand_starts.push(self.node_stack.len());
                self.parse_operand(defaults, depth, true)?;
            }
            self.operand_starts.push(self.node_stack.len());
            let updates = self.parse_attributes(&VOLUME_ATTRIBUTES)?;
            self.add_edges(first_operand, defaults, updates, offset)
                .map_err(|error| self.lexer.locate_error(error, offset))?;
        } else {
            let updates = self.parse_attributes(if operand == Operand::NodeList { &WORK_ATTRIBUTES } else { &[] })?;
            for &node in &self.node_stack[self.operand_starts[first_operand]..] {
                self.nodes[node as usize].attributes.apply_updates(updates);
            }
        }
        self.operand_starts.truncate(first_operand);
        Ok(())
    }

    /// Adds an edge from each node of an operand to each node of the next, for the operands from `first_operand` on.
    fn add_edges(
        &mut self,
        first_operand: usize,
        defaults: &Defaults,
        updates: AttributeUpdates,
        offset: usize,
    ) -> Result<()> {
        for &[tails_start, heads_start, heads_end] in self.operand_starts[first_operand..].array_windows() {
            let tails = &self.node_stack[tails_start..heads_start];
            let heads = &self.node_stack[heads_start..heads_end];
            check_edge_count(self.edges.len() + tails.len() * heads.len())?;
            for &tail in tails {
                for &head in heads {
                    let new_index = self.edges.len();
                    let index = match &mut self.strict_edge_indices {
                        Some(indices) => *indices.entry((tail, head)).or_insert(new_index),
                        None => new_index,
                    };
                    if index == new_index {
                        self.edges.push(Element { key: (tail, head), attributes: defaults.edge, offset });
                    }
                    self.edges[index].attributes.apply_updates(updates);
                }
            }
        }
        Ok(())
    }

    /// Parses one operand, and pushes its nodes onto `node_stack`.
    fn parse_operand(&mut self, defaults: &Defaults, depth: usize, follows_arrow: bool) -> Result<Operand> {
        if self.lexer.accept_keyword("subgraph")? || self.lexer.is_at_punctuation(b'{') {
            self.parse_subgraph(defaults, depth, follows_arrow)?;
            return Ok(Operand::Subgraph);
        }
        let mut expected = if follows_arrow { "a task name or a subgraph" } else { "a task name or `}`" };
        loop {
            let offset = self.lexer.token_start;
            let name = self.lexer.expect_identifier(expected)?;
            expected = "a task name after `,`";
            if self.lexer.accept_punctuation(b'=')? {
                self.lexer.expect_identifier("an attribute value")?;
                return Ok(Operand::GraphAttribute);
            }
            let node = match self.node_indices.entry(name) {
                Entry::Occupied(entry) => *entry.get(),
                Entry::Vacant(entry) => {
                    check_task_count(self.nodes.len() + 1).map_err(|error| self.lexer.locate_error(error, offset))?;
                    self.nodes.push(Element {
                        key: entry.key().as_ref().to_owned(),
                        attributes: defaults.node,
                        offset,
                    });
                    *entry.insert(self.nodes.len() as u32 - 1)
                }
            };
            self.node_stack.push(node);
            while self.lexer.accept_punctuation(b':')? {
                self.lexer.expect_identifier("a port")?;
            }
            if !self.lexer.accept_punctuation(b',')? {
                return Ok(Operand::NodeList);
            }
        }
    }

    fn parse_subgraph(&mut self, inherited_defaults: &Defaults, depth: usize, follows_arrow: bool) -> Result<()> {
        let name = if self.lexer.is_at_punctuation(b'{') { None } else { Some(self.lexer.expect_identifier("`{`")?) };
        let reopened_subgraph = name.as_ref().and_then(|name| self.named_subgraphs.remove(name));
        let (mut members, defaults) = reopened_subgraph.unwrap_or((Vec::new(), *inherited_defaults));
        let stack_start = self.node_stack.len();
        let defaults = self.parse_block(defaults, depth + 1)?;
        members.extend(&self.node_stack[stack_start..]);
        // As the end of an edge, a subgraph stands for each of its members once, including those of earlier blocks.
        if follows_arrow || self.lexer.lookahead == Token::Arrow {
            members.sort_unstable();
            members.dedup();
            self.node_stack.splice(stack_start.., members.iter().copied());
        }
        if let Some(name) = name {
            self.named_subgraphs.insert(name, (members, defaults));
        }
        Ok(())
    }

    /// Parses any number of `[...]` lists, and returns the values of the attributes in `names`.
    fn parse_attributes(&mut self, names: &[&str]) -> Result<AttributeUpdates> {
        let mut updates = [None; 3];
        while self.lexer.accept_punctuation(b'[')? {
            while !self.lexer.accept_punctuation(b']')? {
                let key = self.lexer.expect_identifier("an attribute name or `]`")?;
                self.lexer.expect_punctuation(b'=')?;
                let offset = self.lexer.token_start;
                let value = self.lexer.expect_identifier("an attribute value")?;
                if let Some(index) = names.iter().position(|name| key.eq_ignore_ascii_case(name)) {
                    let weight = parse_weight(&key, &value).map_err(|error| self.lexer.locate_error(error, offset))?;
                    updates[index] = Some(weight);
                }
                if !self.lexer.accept_punctuation(b',')? {
                    self.lexer.accept_punctuation(b';')?;
                }
            }
        }
        Ok(updates)
    }

    fn into_graph(self) -> Result<TaskGraph> {
        let get_name = |node: u32| &self.nodes[node as usize].key;
        let work = self.resolve_weights(
            &self.nodes,
            |name| format!("the work of task {name:?}"),
            "`[work=...]`, or an earlier default such as `node [work=1]` (is the task name misspelled?)",
        )?;
        let volumes = self.resolve_weights(
            &self.edges,
            |&(from, to)| format!("the volume from {:?} to {:?}", get_name(from), get_name(to)),
            "`[volume=...]`, or an earlier default such as `edge [volume=0]`",
        )?;
        let edges = self.edges.into_iter().zip(volumes);
        let edges: Vec<Edge> =
            edges.map(|(Element { key: (from, to), .. }, volume)| Edge { from, to, volume }).collect();
        TaskGraph::new(self.nodes.into_iter().map(|node| node.key).collect(), work, &edges)
    }

    /// Returns the weight of each element, or 1 for all if none has a weight.
    ///
    /// If only some have one, the others are errors, because a misspelled name silently creates a node.
    fn resolve_weights<K>(
        &self,
        elements: &[Element<K>],
        format_name: impl Fn(&K) -> String,
        expected: &str,
    ) -> Result<Vec<f64>> {
        if elements.iter().all(|element| element.attributes.get_weight().is_none()) {
            return Ok(vec![1.0; elements.len()]);
        }
        let resolve_weight = |Element { key, attributes, .. }: &Element<K>| -> Result<f64> {
            let Some(weight) = attributes.get_weight() else {
                bail!(Inconsistent, "{} is missing; expected {expected}", format_name(key));
            };
            check_amount(weight, || format_name(key))?;
            Ok(weight)
        };
        elements
            .iter()
            .map(|element| resolve_weight(element).map_err(|error| self.lexer.locate_error(error, element.offset)))
            .collect()
    }
}

/// Parses the `value` of the attribute `key`. An empty value is unset: Graphviz writes it to cancel a default.
#[inline]
fn parse_weight(key: &str, value: &str) -> Result<f64> {
    match value.trim().parse::<f64>() {
        Ok(weight) if !weight.is_nan() => Ok(weight),
        _ if value.is_empty() => Ok(f64::NAN),
        _ => bail!(Syntax, "attribute `{key}` is {value:?}; expected a number"),
    }
}
