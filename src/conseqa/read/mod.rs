//! Reads a model of any generation, validates it, and lowers it to the normal form.
//!
//! Text becomes a [`yaml`] tree, the [`grammar`] checks its shape, and [`lower`] resolves names and applies
//! the rules. Each pass goes on after an error, and keeps quiet about what merely follows from one.

mod folder;
mod generation;
mod grammar;
mod lower;
mod place;
mod problems;
#[cfg(test)]
pub mod tests;

use std::path::Path;

pub use folder::{FOLDER, PROJECT_FILE, encode_id, is_project, nearest_project};
pub use grammar::json_schema;

use crate::conseqa::model::Model;
use crate::source::{LoadError, Sources, read_file, yaml};
use problems::Problems;

/// Reads a model file or a `.conseqa` folder.
#[cfg(test)]
pub fn load(path: &Path) -> Result<Model, LoadError> {
    parse_sources(read_sources(path)?)
}

/// Reads a model file or a `.conseqa` folder. It gives a model whenever each id and path resolves, with the
/// rules that it breaks. Such a model may be drawn, but not checked.
pub fn load_lenient(path: &Path) -> Result<(Model, Option<LoadError>), LoadError> {
    decode(read_sources(path)?)
}

/// Reads a model from text. Messages and traces call it `name`.
#[cfg(test)]
pub fn parse(name: &str, text: &str) -> Result<Model, LoadError> {
    parse_sources(Sources {
        files: vec![crate::source::SourceFile::new(name.into(), text.into())],
        ..Sources::default()
    })
}

/// Reads the sources of a model again, as after an edit. Make each edited file anew with `SourceFile::new`.
pub fn parse_sources(sources: Sources) -> Result<Model, LoadError> {
    match decode(sources)? {
        (model, None) => Ok(model),
        (_, Some(error)) => Err(error),
    }
}

fn read_sources(path: &Path) -> Result<Sources, LoadError> {
    match folder::at(path)? {
        Some(project) => folder::read(&project),
        None => read_file(path),
    }
}

fn decode(sources: Sources) -> Result<(Model, Option<LoadError>), LoadError> {
    let mut problems = Problems::default();
    let model = build(&sources, &mut problems).filter(|_| problems.is_whole());
    let diagnostics = problems.into_diagnostics();
    let Some(model) = model else { return Err(LoadError::new(sources, diagnostics)) };
    let error = (!diagnostics.is_empty()).then(|| LoadError::new(sources.clone(), diagnostics));
    Ok((Model { sources, ..model }, error))
}

fn build(sources: &Sources, problems: &mut Problems) -> Option<Model> {
    let mut root = if folder::is_project(sources) {
        folder::assemble(sources, problems)?
    } else {
        let text = sources.files.first().map_or("", |file| &file.text);
        problems.or_refuse(yaml::parse(0, text))?
    };
    let generation = generation::detect(&root).map_err(|error| problems.refuse(error)).ok()?;
    problems.follow_aliases(&root);
    grammar::check(&mut root, &grammar::MODEL, generation, problems);
    Some(lower::lower(&root, generation, problems))
}
