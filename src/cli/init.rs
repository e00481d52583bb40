//! `disproof init`.

use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use super::{Exit, Failure, console};
use crate::language::is_sketch;
use crate::output::style::plain;
use crate::sketch::{Sketch, starter};
use crate::source::files::{FileError, folder_of, read_text};

const STARTER: &str = include_str!("starter.yaml");

const EXAMPLES: &str = "\
Examples:
  disproof init shop.py                     Write a sketch
  disproof init shop.py --schema dump.sql   Write one on your own tables
  disproof init                             Write a Conseqa model, model.yaml";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The file to write, which is a sketch if it ends in .py, or a folder to write model.yaml in. An existing file is never overwritten
    #[arg(default_value = DEFAULT_NAME)]
    path: PathBuf,
    /// Start the sketch from the tables in this file, such as the output of `pg_dump --schema-only`
    #[arg(long, value_name = "FILE")]
    schema: Option<PathBuf>,
}

const DEFAULT_NAME: &str = "model.yaml";

pub fn run(args: Args) -> Result<Exit, Failure> {
    let is_folder = args.path.is_dir() || args.path.to_string_lossy().ends_with(std::path::is_separator);
    let path = if is_folder { args.path.join(DEFAULT_NAME) } else { args.path };
    let text = match (&args.schema, is_sketch(&path)) {
        (None, false) => STARTER.to_owned(),
        (None, true) => starter::PLAIN.to_owned(),
        (Some(schema), true) => sketch_on(schema, &path)?,
        (Some(_), false) => {
            return Err(Failure::Usage(
                "--schema starts a sketch, so name a .py file: disproof init NAME.py --schema FILE".into(),
            ));
        }
    };
    create(&path, &text).map_err(|error| match error.kind() {
        ErrorKind::AlreadyExists if path.symlink_metadata().is_ok() => {
            FileError::new(&path, "already exists, and is left as it is; name another file")
        }
        _ => FileError::unwritable(&path, error),
    })?;
    let name = plain(path.to_string_lossy());
    let word = shlex::try_quote(&name).unwrap_or_default();
    let next = match is_sketch(&path) {
        true => format!(" Its comments say how to repair it.\n\n  disproof check {word}   shows it"),
        false => {
            format!("\n\n  disproof check {word}   shows it\n  disproof fix {word}     proposes a repair")
        }
    };
    console::print(&format!("Wrote {name}. It has one bug.{next}\n"));
    Ok(Exit::Pass)
}

/// A sketch for `path` that reads `schema`. Errors in the schema are reported now.
fn sketch_on(schema: &Path, path: &Path) -> Result<String, Failure> {
    read_text(schema)?;
    if !schema.is_file() {
        return Err(FileError::new(
            schema,
            "is no ordinary file; save it, since the sketch reads it at each check",
        )
        .into());
    }
    let folder = folder_of(path);
    let unwritable = |error| FileError::unwritable(path, error);
    std::fs::create_dir_all(folder).map_err(unwritable)?;
    let file = relative(schema, folder).map_err(unwritable)?;
    let file = file.to_str().ok_or_else(|| FileError::new(schema, "has a name that is not UTF-8"))?;
    let draft = tempfile::Builder::new()
        .prefix(".disproof-")
        .suffix(".py")
        .tempfile_in(folder)
        .map_err(unwritable)?;
    std::fs::write(&draft, starter::bare(file)).map_err(unwritable)?;
    starter::on_tables(Sketch::read(draft.path())?, file)
        .ok_or_else(|| FileError::new(schema, "declares no table").into())
}

fn relative(file: &Path, folder: &Path) -> io::Result<PathBuf> {
    let (file, folder) =
        (folder_of(file).canonicalize()?.join(file.file_name().unwrap_or_default()), folder.canonicalize()?);
    let shared = file.iter().zip(&folder).take_while(|(left, right)| left == right).count();
    Ok(folder.iter().skip(shared).map(|_| "..".as_ref()).chain(file.iter().skip(shared)).collect())
}

/// The file appears whole or not at all, and only if its name is free.
fn create(path: &Path, text: &str) -> io::Result<()> {
    let folder = folder_of(path);
    std::fs::create_dir_all(folder)?;
    let mut draft = tempfile::Builder::new()
        .prefix(".disproof-")
        .make_in(folder, |draft| std::fs::File::create_new(draft))?;
    draft.write_all(text.as_bytes())?;
    draft.persist_noclobber(path)?;
    Ok(())
}
