//! A model as a `.conseqa` folder.

use std::fs;

use super::{accepted, assert_says, fixture, fixture_path, meaning};
use crate::conseqa::model::Model;
use crate::conseqa::read::{load, nearest_project, parse_sources};
use crate::source::LoadError;
use crate::source::SourceFile;

const PROJECT: &str = "generations/project";
const OPERATION: &str = "spec/operations/count_parcel.yaml";

/// Loads a copy of the project, with some files added or replaced.
fn load_with(files: &[(&str, &str)]) -> Result<Model, LoadError> {
    let scratch = tempfile::tempdir().unwrap();
    let original = load(&fixture_path(PROJECT)).unwrap().sources.files;
    let added = files.iter().map(|(name, text)| SourceFile::new(format!(".conseqa/{name}"), (*text).into()));
    for file in original.into_iter().chain(added) {
        let path = scratch.path().join(&file.name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, file.text).unwrap();
    }
    load(scratch.path())
}

#[test]
fn a_folder_gives_the_model_of_the_single_file() {
    let wanted = meaning(accepted(&fixture("generations/dsl6.yaml")));
    for path in ["", "/.conseqa", "/.conseqa/", "/.conseqa/project.yaml", "/.conseqa/spec/.."] {
        let model = load(&fixture_path(&format!("{PROJECT}{path}"))).unwrap();
        assert_eq!(meaning(parse_sources(model.sources.clone()).unwrap()), wanted);
        assert_eq!(meaning(model), wanted);
    }
    let ignored = [("intent/notes.md", "{"), ("spec/.DS_Store", "\0"), ("spec/schemas/.Scan.yaml.swp", "\0")];
    assert_eq!(meaning(load_with(&ignored).unwrap()), wanted);
    let older =
        [("project.yaml", "format: 9\ndsl: 6\nname: depot\nprompt: Count parcels.\npolicy: {a: 1}\n")];
    assert_eq!(meaning(load_with(&older).unwrap()), wanted);
}

#[test]
fn facts_are_located_in_their_own_files() {
    let folder = nearest_project(&fixture_path(PROJECT).join(".conseqa/spec/schemas")).unwrap();
    let model = load(&folder).unwrap();
    let location = model.sources.locate(model.transactions[0].isolation.origin);
    assert_eq!((location.file, location.line), (format!(".conseqa/{OPERATION}"), 12));
}

#[test]
fn a_wrong_folder_gets_one_error_that_names_the_file() {
    let operation = fixture(&format!("{PROJECT}/.conseqa/{OPERATION}"));
    let unfinished =
        "service: depot\ninputs: {}\nprogram: null\nrequirements: {idempotency: [], recoverability: []}";
    for (name, text, cause) in [
        ("project.yaml", "format: 11\ndsl: 6\nname: depot", "`format: 11` cannot be read"),
        ("project.yaml", "format: 10\ndsl: 7\nname: depot", "`dsl: 7` cannot be read"),
        ("project.yaml", "format: 10\ndsl: 6", "missing key `name`"),
        ("spec/notes.yaml", "{}", "is no part of a model"),
        ("spec/services/other.yml", "kind: job", "is no part of a model"),
        ("spec/services/a b.yaml", "kind: job", "rename it to `a%20b.yaml`"),
        ("spec/services/%61.yaml", "kind: job", "rename it to `a.yaml`"),
        ("spec/services/other.yaml", "", "the file is empty"),
        ("spec/services/other.yaml", "kind: jbo", "did you mean `job`?"),
        ("spec/services/store.yaml", "kind: job", "the id `store` is declared twice"),
        ("spec/operations/other.yaml", unfinished, "the model is unfinished"),
        (OPERATION, &operation.replace("ready_for_assembly", "done"), "unknown value `done`"),
        (OPERATION, &operation.replace("depot/scans", "scans"), "unknown topic `scans`"),
    ] {
        let error = load_with(&[(name, text)]).map(|_| name).unwrap_err();
        assert_says(&error, cause);
        assert_says(&error, name);
        assert_eq!(error.with_lines().len(), 1, "{error}");
    }
    assert_says(&load_with(&[("spec/schema/A.yaml", "{}")]).unwrap_err(), "did you mean `schemas`?");
    assert_says(&load(&fixture_path("invalid")).unwrap_err(), "holds no .conseqa/project.yaml");
}
