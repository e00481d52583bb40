//! Tests of reading, and the helpers that they share.

mod folder;
mod limits;
mod lowering;
pub mod mutate;
mod properties;
mod rules;
mod saved;
mod schema;
mod verdicts;

use std::path::{Path, PathBuf};

use super::{LoadError, parse};
use crate::conseqa::model::Model;
use crate::source::{Origin, Sources};

const BASE: &str = "invalid/base.yaml";

fn fixture_path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures").join(name)
}

fn fixture(name: &str) -> String {
    std::fs::read_to_string(fixture_path(name)).unwrap()
}

/// The name and text of each model in some folders of `fixtures/`, in order of name.
fn models_in(folders: &[&str]) -> Vec<(String, String)> {
    let list = |folder: &&str| {
        let names = fixture_path(folder).read_dir().unwrap().map(|entry| entry.unwrap().file_name());
        names.map(|name| format!("{folder}/{}", name.display())).collect::<Vec<_>>()
    };
    let mut names: Vec<String> =
        folders.iter().flat_map(list).filter(|name| name.ends_with(".yaml")).collect();
    names.sort();
    names.into_iter().map(|name| (name.clone(), fixture(&name))).collect()
}

#[track_caller]
fn edited(text: &str, old: &str, new: &str) -> String {
    assert_eq!(text.matches(old).count(), 1, "occurrences of `{old}`");
    text.replace(old, new)
}

#[track_caller]
fn accepted(text: &str) -> Model {
    parse("model.yaml", text).unwrap()
}

#[track_caller]
fn refused(text: &str) -> LoadError {
    parse("model.yaml", text).map(|_| "a model").unwrap_err()
}

#[track_caller]
fn assert_says(error: &LoadError, text: &str) {
    assert!(error.to_string().contains(text), "no `{text}` in:\n{error}");
}

fn text_at(model: &Model, origin: Origin) -> &str {
    &model.sources.files[origin.file as usize].text[origin.start as usize..origin.end as usize]
}

/// All that a model says, without where it says it.
fn meaning(model: Model) -> String {
    let text = format!("{:?}", Model { sources: Sources::default(), ..model });
    let mut parts = text.split("Origin {");
    parts.next().into_iter().chain(parts.map(|part| part.split_once('}').unwrap().1)).collect()
}
