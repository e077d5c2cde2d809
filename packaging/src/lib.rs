//! `--generate`, with which every command prints its own man page or shell completions.
//!
//! They are therefore always consistent with `--help`, and available after `cargo install`.

use std::{
    io::{self, Write},
    process,
};

use clap::{Arg, ArgMatches, Command, Parser};
use clap_complete::{Generator, Shell};

const GENERATE_OPTION: &str = "generate";

/// Parses the command line. Like `--help`, `--generate` prints and exits.
pub fn parse_arguments<Options: Parser>() -> Options {
    Options::from_arg_matches(&get_argument_matches(Options::command())).unwrap_or_else(|error| error.exit())
}

/// Like [`parse_arguments`], but returns the raw matches, which also record the source of each value.
pub fn get_argument_matches(command: Command) -> ArgMatches {
    // Without this, clap reports the -1 in `--time -1` as an unknown option, instead of as an invalid value.
    let command = command.mut_args(|option| {
        let is_valued_option = !option.is_positional() && option.get_action().takes_values();
        option.allow_negative_numbers(is_valued_option)
    });
    let mut command = command.next_help_heading(None).arg(
        Arg::new(GENERATE_OPTION)
            .long(GENERATE_OPTION)
            .value_name("FORMAT")
            .value_parser(["man", "bash", "zsh", "fish"])
            .help("Print the man page, or the completions for a shell")
            .hide_short_help(true)
            .exclusive(true),
    );
    let matches = command.get_matches_mut();
    let Some(format) = matches.get_one::<String>(GENERATE_OPTION) else { return matches };
    let name = command.get_name().to_owned();
    if let Err(error) = write_generated_file(command.bin_name(&name), format, &mut io::stdout())
        && error.kind() != io::ErrorKind::BrokenPipe
    {
        let _ = writeln!(io::stderr(), "{name}: --generate {format}: cannot write to standard output: {error}");
        process::exit(1);
    }
    process::exit(0)
}

fn write_generated_file(mut command: Command, format: &str, output: &mut impl Write) -> io::Result<()> {
    command.build();
    match format.parse::<Shell>() {
        Ok(shell) => shell.try_generate(&command, output)?,
        Err(_) => clap_mangen::Man::new(command).render(output)?,
    }
    output.flush()
}
