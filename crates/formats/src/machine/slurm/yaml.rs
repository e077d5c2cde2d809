//! topology.yaml: a list of named topologies, one of which is the cluster's default.

use std::borrow::Cow;

use gamap_model::{Error, ErrorKind, Result, bail};
use serde::Deserialize;
use serde_saphyr::{DuplicateKeyPolicy, ExternalMessageSource, MergeKeyPolicy, Options, granit_parser};

use super::{
    host_list::HostListExpander,
    topology::{SlurmTopology, SwitchDefinition},
};

/// The maximum nesting depth. A topology needs 5 levels; the others allow for keys that are ignored.
const MAX_NESTING_DEPTH: usize = 128;

/// The maximum number of comments without preceding whitespace. Each costs another pass of the parser.
const MAX_UNSEPARATED_COMMENTS: usize = 100;

#[derive(Deserialize)]
struct NamedTopology {
    topology: String,
    #[serde(default)]
    cluster_default: bool,
    tree: Option<TreeTopology>,
    block: Option<BlockTopology>,
}

#[derive(Deserialize)]
struct TreeTopology {
    switches: Vec<SwitchEntry>,
}

#[derive(Deserialize)]
struct BlockTopology {
    #[serde(default)]
    block_sizes: Vec<usize>,
    blocks: Vec<SwitchEntry>,
}

/// A switch or a block.
#[derive(Deserialize)]
struct SwitchEntry {
    #[serde(rename = "switch", alias = "block")]
    name: String,
    nodes: Option<String>,
    children: Option<String>,
}

/// Parses the topology that has `cluster_default: true`, or else the first.
pub(super) fn parse_topology(text: &str) -> Result<SlurmTopology> {
    let topologies = deserialize_topologies(text)?;
    let Some(selected) = topologies.iter().find(|topology| topology.cluster_default).or(topologies.first()) else {
        bail!(InvalidValue, "the file defines no topology; expected a list with at least one");
    };
    match (&selected.tree, &selected.block) {
        (Some(tree), _) => SlurmTopology::from_switches(&expand_entries(&tree.switches)?),
        (None, Some(block)) => SlurmTopology::from_blocks(expand_entries(&block.blocks)?, &block.block_sizes),
        (None, None) => bail!(
            Unsupported,
            "the default topology, `{}`, has neither a `tree` nor a `block` key; measure the network with gamap-probe",
            selected.topology
        ),
    }
}

fn deserialize_topologies(text: &str) -> Result<Vec<NamedTopology>> {
    let mut text = Cow::Borrowed(text);
    let mut inserted_space_count = 0;
    loop {
        let error = match serde_saphyr::from_str_with_options(&text, create_parser_options(text.len())) {
            Ok(topologies) => return Ok(topologies),
            Err(error) => error,
        };
        // YAML requires a space before the `#` in `[2, 4]# comment`, but libyaml, which Slurm uses, does not.
        match find_unseparated_comment(&error) {
            Some(offset) if inserted_space_count < MAX_UNSEPARATED_COMMENTS && text.is_char_boundary(offset) => {
                text.to_mut().insert(offset, ' ');
                inserted_space_count += 1;
            }
            _ => return Err(convert_error(error)),
        }
    }
}

/// Returns the byte offset of the `#`, if `error` reports a comment without preceding whitespace.
fn find_unseparated_comment(error: &serde_saphyr::Error) -> Option<usize> {
    if let serde_saphyr::Error::ExternalMessage { source, .. } = error
        && let ExternalMessageSource::Parser(scan_error) = &**source
        && matches!(scan_error.kind(), granit_parser::ErrorKind::CommentNotSeparated)
    {
        return scan_error.marker().byte_offset();
    }
    None
}

/// Returns options for compatibility with libyaml, which Slurm and gamap 0.1.0 parse this file with.
fn create_parser_options(text_length: usize) -> Options {
    // The default budgets are constants, which the file of a large cluster can exceed. These grow with the file, so
    // they stop only the amplification by aliases.
    let max_events = text_length.saturating_mul(16).max(1 << 20);
    let max_bytes = text_length.saturating_mul(256).max(1 << 26);
    serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_events: max_events,
            max_nodes: max_events,
            max_aliases: max_events,
            max_anchors: max_events,
            max_recorded_anchor_events: max_events,
            max_recorded_anchor_bytes: max_bytes,
            max_total_scalar_bytes: max_bytes,
            max_depth: MAX_NESTING_DEPTH,
            enforce_alias_anchor_ratio: false,
        },
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: max_events },
        // A repeated key is an error only if gamap reads it.
        duplicate_keys: DuplicateKeyPolicy::PassThrough,
        merge_keys: MergeKeyPolicy::AsOrdinary,
        // `null` is a valid switch name, and a key without a value is an empty list.
        null_as_string: true,
        // A block size of `010` could be octal or decimal.
        leading_zero_numbers_as_strings: true,
        bom_inside_document_as_content: true,
        ignore_binary_tag_for_string: true,
        reject_tagged_field_names: false,
        with_snippet: false,
    }
}

fn convert_error(source: serde_saphyr::Error) -> Error {
    let line = source.location().map(|location| location.line() as usize);
    let error = Error::new(ErrorKind::Syntax, "invalid topology.yaml").with_source(source);
    match line {
        Some(line) => error.at_line(line),
        None => error,
    }
}

fn expand_entries(entries: &[SwitchEntry]) -> Result<Vec<SwitchDefinition>> {
    let mut expander = HostListExpander::default();
    let mut definitions = Vec::with_capacity(entries.len());
    for SwitchEntry { name, nodes, children } in entries {
        let mut expand_list = |list: &Option<String>| {
            expander
                .expand_list(list.as_deref().unwrap_or_default())
                .map_err(|error| error.with_context(format_args!("switch or block `{name}`")))
        };
        let (nodes, children) = (expand_list(nodes)?, expand_list(children)?);
        definitions.push(SwitchDefinition { name: name.clone(), nodes, children, line: None });
    }
    Ok(definitions)
}
