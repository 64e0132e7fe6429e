//! `memops completions`.

use crate::{Cli, terminal};
use anyhow::Result;
use clap::CommandFactory;

#[derive(clap::Args)]
#[command(after_help = "For bash: memops completions bash > ~/.local/share/bash-completion/completions/memops")]
pub struct Args {
    shell: clap_complete::Shell,
}

pub fn run(args: &Args) -> Result<u8> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "memops", &mut script);
    terminal::print(script)?;
    Ok(0)
}
