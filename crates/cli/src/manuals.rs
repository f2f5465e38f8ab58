//! `clutch manuals`: the man pages and shell completions, made from the definition of the command line.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Command;
use clap_complete::Shell;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, bold, roman};

/// Where each shell looks for completions.
const COMPLETIONS: [(Shell, &str); 3] = [
    (Shell::Bash, "bash-completion/completions/clutch"),
    (Shell::Fish, "fish/vendor_completions.d/clutch.fish"),
    (Shell::Zsh, "zsh/site-functions/_clutch"),
];

#[derive(clap::Args)]
pub struct Args {
    /// The folder to write under, such as ~/.local/share
    share: PathBuf,
}

pub fn main(Args { share }: Args, command: Command) -> Result<ExitCode> {
    let mut command = command.disable_help_subcommand(true);
    for (shell, file) in COMPLETIONS {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut command, "clutch", &mut script);
        write(&share.join(file), &script)?;
    }
    for command in [&command].into_iter().chain(command.get_subcommands()) {
        let page = Man::new(command.clone()).source(concat!("Clutch ", env!("CARGO_PKG_VERSION")));
        let mut text = Vec::new();
        page.render(&mut text)?;
        if command.has_subcommands() {
            environment().to_writer(&mut text)?;
        }
        write(&share.join("man/man1").join(page.get_filename()), &text)?;
    }
    Ok(ExitCode::SUCCESS)
}

fn environment() -> Roff {
    let mut section = Roff::new();
    section.control("SH", ["ENVIRONMENT"]);
    for setting in clutch_settings::ALL {
        // Every other piece stands between backticks.
        let pieces = setting.help.split('`').enumerate();
        let help: Vec<_> =
            pieces.map(|(index, piece)| if index % 2 == 1 { bold(piece) } else { roman(piece) }).collect();
        section.control("TP", []).text([bold(setting.name)]).text(help);
    }
    section
}

fn write(file: &Path, contents: &[u8]) -> Result<()> {
    let written = file.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(file, contents));
    written.with_context(|| format!("cannot write {}", file.display()))
}
