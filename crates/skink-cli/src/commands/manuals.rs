//! `skink completions` and `skink man`. Both are generated from the definitions of the arguments.

use std::io::{self, Write};

use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;
use clap_mangen::Man;

use crate::output::print;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  skink completions bash > ~/.local/share/bash-completion/completions/skink
  skink completions zsh > ~/.zfunc/_skink
  skink completions fish > ~/.config/fish/completions/skink.fish")]
pub struct Completions {
    shell: Shell,
}

#[derive(clap::Args)]
#[command(after_help = "Examples:
  skink man | man -l -
  skink man > ~/.local/share/man/man1/skink.1")]
pub struct ManPage {}

pub fn completions(arguments: &Completions) -> Result<()> {
    Ok(print(|out| {
        clap_complete::generate(arguments.shell, &mut crate::Arguments::command(), "skink", out);
        Ok(())
    })?)
}

/// Prints one page, with a section for each command.
pub fn man() -> Result<()> {
    let mut root = crate::Arguments::command().disable_help_subcommand(true);
    root.build();
    Ok(print(|out| {
        let page = Man::new(root.clone());
        page.render_title(out)?;
        page.render_name_section(out)?;
        page.render_synopsis_section(out)?;
        examples(out, &root)?;
        for command in root.get_subcommands() {
            let (page, mut text) = (Man::new(command.clone()), Vec::new());
            page.render_synopsis_section(&mut text)?;
            page.render_description_section(&mut text)?;
            page.render_options_section(&mut text)?;
            writeln!(out, ".SH SKINK {}", command.get_name().to_uppercase())?;
            writeln!(out, "{}", String::from_utf8_lossy(&text).replace(".SH ", ".SS "))?;
            examples(out, command)?;
        }
        Ok(())
    })?)
}

fn examples(out: &mut Vec<u8>, command: &clap::Command) -> io::Result<()> {
    let text = command.get_after_help().map(ToString::to_string).unwrap_or_default();
    writeln!(out, ".PP\n.nf\n{}\n.fi", text.replace('\\', r"\e").replace('-', r"\-").replace('\'', r"\(aq"))
}
