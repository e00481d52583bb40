//! `disproof completions`.

use clap::CommandFactory;
use clap_complete::Shell;

use super::{Cli, Exit, Failure, console};

const EXAMPLES: &str = "\
Examples:
  disproof completions bash > ~/.local/share/bash-completion/completions/disproof
  disproof completions fish > ~/.config/fish/completions/disproof.fish";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The shell to write them for
    shell: Shell,
}

pub fn run(args: Args) -> Result<Exit, Failure> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "disproof", &mut script);
    console::print_data(&String::from_utf8_lossy(&script));
    Ok(Exit::Pass)
}
