//! topology.conf, and the output of `scontrol show topology`, which has nearly the same syntax.

use std::mem;

use gamap_model::{Result, bail};

use super::{
    host_list::HostListExpander,
    topology::{SlurmTopology, SwitchDefinition},
};

pub(super) fn parse_topology(text: &str) -> Result<SlurmTopology> {
    let mut parser = ConfParser::default();
    let mut statement = String::new();
    // The extra empty line terminates a statement whose last line ends in a backslash.
    let lines = text.lines().flat_map(|line| line.split('\r')).chain([""]);
    for (line_number, line) in (1..).zip(lines) {
        let line = line.split('#').next().unwrap_or_default().trim_end();
        statement += line.trim_end_matches('\\');
        if !line.ends_with('\\') {
            let statement = mem::take(&mut statement);
            parser.parse_statement(&statement, line_number).map_err(|error| error.at_line(line_number))?;
        }
    }
    match (parser.switches.first(), parser.blocks.first()) {
        (_, None) => SlurmTopology::from_switches(&parser.switches),
        (None, Some(_)) => SlurmTopology::from_blocks(parser.blocks, &parser.block_sizes),
        (Some(switch), Some(block)) => bail!(
            Inconsistent,
            "the topology has both switches and blocks (`{}` and `{}`); expected only one of the two",
            switch.name,
            block.name
        ),
    }
}

#[derive(Default)]
struct ConfParser {
    switches: Vec<SwitchDefinition>,
    blocks: Vec<SwitchDefinition>,
    block_sizes: Vec<usize>,
    expander: HostListExpander,
}

impl ConfParser {
    fn parse_statement(&mut self, statement: &str, line_number: usize) -> Result<()> {
        let fields = parse_fields(statement)?;
        let get_field =
            |name: &str| fields.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|&(_, value)| value);
        let Some(&(first_key, name)) = fields.first() else { return Ok(()) };
        // scontrol prints a size with each block, and prints aggregated blocks on separate lines.
        if let Some(sizes) = get_field("BlockSizes").or(get_field("BlockSize")) {
            self.add_block_sizes(sizes)?;
        }
        let definitions = match first_key.to_ascii_lowercase().as_str() {
            "switchname" if get_field("Nodes").or(get_field("Switches")).is_none() => {
                bail!(Syntax, "switch `{name}` has neither Nodes= nor Switches=; expected at least one")
            }
            "switchname" => &mut self.switches,
            "blockname" => &mut self.blocks,
            "blocksizes" | "aggregatedblock" => return Ok(()),
            _ => bail!(
                Unsupported,
                "the first key is `{first_key}`; expected SwitchName, BlockName or BlockSizes (only tree and block \
                 topologies are supported)"
            ),
        };
        let mut expand_field =
            |key| self.expander.expand_list(get_field(key).filter(|&list| list != "(null)").unwrap_or_default());
        definitions.push(SwitchDefinition {
            name: name.to_owned(),
            nodes: expand_field("Nodes")?,
            children: expand_field("Switches")?,
            line: Some(line_number),
        });
        Ok(())
    }

    fn add_block_sizes(&mut self, sizes: &str) -> Result<()> {
        for size in sizes.split(',') {
            let Ok(size) = size.trim().parse() else {
                bail!(Syntax, "the block size is `{size}`; expected an integer");
            };
            if self.block_sizes.last() != Some(&size) {
                self.block_sizes.push(size);
            }
        }
        Ok(())
    }
}

/// Returns the `Key=value` pairs of a statement.
fn parse_fields(statement: &str) -> Result<Vec<(&str, &str)>> {
    let mut fields = Vec::new();
    let mut rest = statement.trim();
    while !rest.is_empty() {
        let assignment = rest.split_once('=').filter(|(key, _)| !key.trim().contains(char::is_whitespace));
        let Some((key, after_key)) = assignment else {
            bail!(
                Syntax,
                "found `{rest:.40}`; expected Key=value (if the file uses Include, pass the output of \
                 `scontrol show topology` instead)"
            );
        };
        let (value, after_value) = split_value(after_key.trim_start());
        fields.push((key.trim(), value));
        rest = after_value.trim_start();
    }
    Ok(fields)
}

/// Splits off the leading value, which is quoted or ends at the first whitespace that does not follow a comma.
fn split_value(text: &str) -> (&str, &str) {
    if let Some(quoted) = text.strip_prefix('"') {
        return quoted.split_once('"').unwrap_or((quoted, ""));
    }
    let mut whitespace_offsets = text.match_indices(char::is_whitespace).map(|(offset, _)| offset);
    let end = whitespace_offsets.find(|&offset| !text[..offset].trim_end().ends_with(','));
    text.split_at(end.unwrap_or(text.len()))
}
