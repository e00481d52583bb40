//! `disproof init`.

use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use super::{Exit, Failure, console};
use crate::output::style::plain;
use crate::source::files::{FileError, folder_of};

const STARTER: &str = include_str!("starter.yaml");

const EXAMPLES: &str = "\
Examples:
  disproof init                   Write model.yaml
  disproof init specs/shop.yaml   Write it elsewhere";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The file to write, or a folder to write model.yaml in. An existing file is never overwritten
    #[arg(default_value = DEFAULT_NAME)]
    path: PathBuf,
}

const DEFAULT_NAME: &str = "model.yaml";

pub fn run(args: Args) -> Result<Exit, Failure> {
    let is_folder = args.path.is_dir() || args.path.to_string_lossy().ends_with(std::path::is_separator);
    let path = if is_folder { args.path.join(DEFAULT_NAME) } else { args.path };
    create(&path).map_err(|error| match error.kind() {
        ErrorKind::AlreadyExists if path.symlink_metadata().is_ok() => {
            FileError::new(&path, "already exists, and is left as it is; name another file")
        }
        _ => FileError::unwritable(&path, error),
    })?;
    let name = plain(path.to_string_lossy());
    let word = shlex::try_quote(&name).unwrap_or_default();
    console::print(&format!(
        "Wrote {name}. It has one bug.\n\n  \
         disproof check {word}   shows it\n  \
         disproof fix {word}     proposes a repair\n"
    ));
    Ok(Exit::Pass)
}

/// The file appears whole or not at all, and only if its name is free.
fn create(path: &Path) -> io::Result<()> {
    let folder = folder_of(path);
    std::fs::create_dir_all(folder)?;
    let mut draft = tempfile::Builder::new()
        .prefix(".disproof-")
        .make_in(folder, |draft| std::fs::File::create_new(draft))?;
    draft.write_all(STARTER.as_bytes())?;
    draft.persist_noclobber(path)?;
    Ok(())
}
