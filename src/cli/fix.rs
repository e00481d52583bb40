//! `disproof fix`

use std::path::{Path, PathBuf};

use super::flags::{ModelArg, SearchFlags};
use super::guard::Guard;
use super::limited::{self, Phase};
use super::{Exit, Failure, console};
use crate::check::Options;
use crate::conseqa::fix;
use crate::finding::Outcome;
use crate::finding::run::ModelFile;
use crate::output::style::plain;
use crate::source::Sources;
use crate::source::files::{self, FileError};

const EXAMPLES: &str = "\
Examples:
  disproof fix model.yaml                   Explain the repairs, and print them as a diff
  disproof fix model.yaml | git apply       Apply that diff
  disproof fix model.yaml --out fixed.yaml  Write the repaired model beside the old one";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    model: ModelArg,
    /// Repair only ids that contain this; repeatable
    #[arg(long, value_name = "TEXT")]
    only: Vec<String>,
    /// Neither repair hazards nor check that they get no worse
    #[arg(long)]
    no_hazards: bool,
    /// Look for other repairs even where checking them is slow
    #[arg(long)]
    alternatives: bool,
    /// Write the repaired model to this file or, for a .conseqa folder, into this new directory
    #[arg(long, value_name = "F", conflicts_with = "write")]
    out: Option<PathBuf>,
    /// Edit the model in place
    #[arg(long)]
    write: bool,
    /// Print one JSON object, which holds the diff
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    search: SearchFlags,
}

pub fn run(args: Args) -> Result<Exit, Failure> {
    let options = Options { only: args.only.clone(), hazards: !args.no_hazards, ..args.search.options() };
    let model = args.model.load_conseqa("fix", &options)?;
    let original = &model.sources.clone();
    let is_folder = crate::conseqa::read::is_project(original);
    if let Some(out) = args.out.as_deref().filter(|out| is_folder && out.join(".conseqa").exists()) {
        return Err(FileError::new(out, "already holds a .conseqa folder; to edit one, use --write").into());
    }
    let mut guard = Guard::of_model(&ModelFile::new(&args.model.path()?, original));
    match &args.out {
        Some(out) if is_folder => guard.require_outside_folders(out)?,
        Some(out) => guard.writes(out)?,
        None if args.write => {
            original.files.iter().try_for_each(|file| Guard::may_edit(&original.root.join(&file.name)))?
        }
        None => {}
    }
    let (asked, alternatives) = (options.clone(), args.alternatives);
    let plan = move || fix::plan(&model, &asked, alternatives);
    let plan = limited::run(&options, Phase::Last("looking for repairs"), plan)??;

    let diff = fix::diff(original, &plan.sources);
    if args.json {
        console::print_json(&plan.json(original));
    } else {
        console::print(&plan.text(original, console::width()));
        if !diff.is_empty() {
            console::print_data(&format!("\n{diff}"));
        }
    }
    match &args.out {
        Some(out) if is_folder => copy_folder(&plan.sources, out)?,
        Some(out) => write(out, &plan.sources.files[0].text)?,
        None if args.write => edit_in_place(original, &plan.sources)?,
        None if !diff.is_empty() && !args.json => console::eprint("\nTo make these edits, add --write.\n"),
        None => {}
    }
    Ok(match (plan.leaves(Outcome::Disproven), plan.leaves(Outcome::Incomplete)) {
        (true, _) => Exit::Fail,
        (_, true) => Exit::Incomplete,
        _ => Exit::Pass,
    })
}

fn write(path: &Path, text: &str) -> Result<(), FileError> {
    files::write(path, text)?;
    console::eprint(&format!("Wrote {}\n", plain(path.display())));
    Ok(())
}

fn copy_folder(sources: &Sources, out: &Path) -> Result<(), FileError> {
    let folder = out.join(".conseqa");
    for file in &sources.files {
        let within = file.name.split_once('/').map_or(&*file.name, |(_, within)| within);
        files::write(&folder.join(within), &file.text)?;
    }
    console::eprint(&format!("Wrote {}\n", plain(folder.display())));
    Ok(())
}

/// Writes nothing if a file was saved while the repairs were being checked.
fn edit_in_place(old: &Sources, new: &Sources) -> Result<(), FileError> {
    let changed = fix::changed_files(old, new);
    for (text, file) in &changed {
        let path = old.root.join(&file.name);
        if std::fs::read_to_string(&path).ok().as_deref() != *text {
            return Err(FileError::new(&path, "has changed since it was read, so nothing was written"));
        }
    }
    changed.iter().try_for_each(|(_, file)| write(&old.root.join(&file.name), &file.text))
}
