//! A model kept as a `.conseqa` folder: one file for each declaration.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::grammar;
use super::place::Place;
use super::problems::Problems;
use crate::conseqa::model::Generation;
use crate::source::text::{read_source, unreadable};
use crate::source::yaml::{self, Entry, MOST_BYTES, Node, Value};
use crate::source::{Diagnostic, LoadError, nearest};
use crate::source::{Origin, Sources};

pub const FOLDER: &str = ".conseqa";
pub const PROJECT_FILE: &str = "project.yaml";
const MOST_FILES: usize = 50_000;
/// The directories under `spec/` that hold declarations.
const TABLES: [&str; 12] = [
    "services",
    "schemas",
    "data_models",
    "topics",
    "state_machines",
    "operations",
    "runtime/topics",
    "runtime/subscriptions",
    "runtime/outboxes",
    "runtime/execution_pools",
    "runtime/routers",
    "runtime/storage_layouts",
];

/// The `.conseqa` folder in `from` or the nearest directory above it, short of the home directory.
pub fn nearest_project(from: &Path) -> Option<PathBuf> {
    let home = std::env::home_dir().and_then(|home| home.canonicalize().ok());
    let from = if from.as_os_str().is_empty() { Path::new(".") } else { from };
    project_above(&from.canonicalize().ok()?, home.as_deref())
}

fn project_above(from: &Path, home: Option<&Path>) -> Option<PathBuf> {
    from.ancestors()
        .take_while(|directory| Some(*directory) != home)
        .map(|directory| directory.join(FOLDER))
        .find(|folder| folder.join(PROJECT_FILE).is_file())
}

/// The project that `path` means: the folder itself, the directory that holds it, or its project file.
pub fn at(path: &Path) -> Result<Option<PathBuf>, LoadError> {
    if !path.is_dir() {
        let is_project_file = path.ends_with(Path::new(FOLDER).join(PROJECT_FILE));
        return Ok(path.parent().filter(|_| is_project_file).map(Path::to_path_buf));
    }
    let found = [path.join(FOLDER), path.into()].into_iter().find(|it| it.join(PROJECT_FILE).is_file());
    found.map(Some).ok_or_else(|| {
        let message = format!("{} is a directory, and holds no {FOLDER}/{PROJECT_FILE}", path.display());
        LoadError::unplaced(Diagnostic::unplaced(message).help("name a model file or a `.conseqa` folder"))
    })
}

/// The project file, then every declaration in order of path.
pub fn read(folder: &Path) -> Result<Sources, LoadError> {
    let (root, name) = match (folder.parent(), folder.file_name()) {
        (Some(parent), Some(name)) => (parent, name.to_string_lossy()),
        _ => (folder, ".".into()),
    };
    let mut listing = Listing { spec: folder.join("spec"), ..Listing::default() };
    if listing.spec.exists() {
        listing.visit("")?;
    }
    if !listing.strays.is_empty() {
        return Err(LoadError::new(Sources::default(), listing.strays));
    }
    let declarations = listing.files.iter().sorted().map(|file| format!("spec/{file}"));
    let mut sources = Sources { root: root.into(), files: Vec::new() };
    let mut bytes = 0;
    for within in std::iter::once(PROJECT_FILE.to_owned()).chain(declarations) {
        let file = read_source(&folder.join(&within), root, format!("{name}/{within}"))?;
        bytes += file.text.len();
        if bytes > MOST_BYTES {
            return Err(LoadError::unplaced(yaml::too_large(folder.display())));
        }
        sources.files.push(file);
    }
    Ok(sources)
}

#[derive(Default)]
struct Listing {
    spec: PathBuf,
    /// Relative to `spec`.
    files: Vec<String>,
    strays: Vec<Diagnostic>,
}

impl Listing {
    fn visit(&mut self, within: &str) -> Result<(), LoadError> {
        let directory = self.spec.join(within);
        for entry in directory.read_dir().map_err(|error| unreadable(&directory, &error))? {
            let path = entry.map_err(|error| unreadable(&directory, &error))?.path();
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            if name.starts_with('.') {
                continue;
            }
            let relative = if within.is_empty() { name.to_string() } else { format!("{within}/{name}") };
            if path.is_dir() && (relative == "runtime" || TABLES.contains(&&*relative)) {
                self.visit(&relative)?;
            } else if path.is_file() && TABLES.contains(&within) && name.ends_with(".yaml") {
                self.files.push(relative);
            } else {
                let stray = Diagnostic::unplaced(format_args!("{} is no part of a model", path.display()))
                    .help("`spec/` holds only KIND/ID.yaml and runtime/KIND/ID.yaml");
                self.strays.push(stray.suggest(nearest(&relative, TABLES).filter(|it| **it != relative)));
            }
            if self.files.len() + self.strays.len() > MOST_FILES {
                let message = format!("{} is over the limit of {MOST_FILES} files", self.spec.display());
                return Err(LoadError::unplaced(Diagnostic::unplaced(message)));
            }
        }
        Ok(())
    }
}

pub fn is_project(sources: &Sources) -> bool {
    let project_file = sources.files.first().and_then(|file| file.name.strip_suffix(PROJECT_FILE));
    project_file.is_some_and(|folder| folder.ends_with('/'))
}

/// The tree that the same model has as a single file.
pub fn assemble(sources: &Sources, problems: &mut Problems) -> Option<Node> {
    let mut budget = yaml::Budget::default();
    let parsed = sources.files.iter().zip(0..).map(|(file, index)| budget.parse(index, &file.text));
    let trees: Vec<Option<Node>> = parsed.map(|tree| problems.or_refuse(tree)).collect();
    let mut trees = trees.into_iter().collect::<Option<Vec<Node>>>()?.into_iter();
    let mut project = trees.next()?;
    check_project(&mut project, problems)?;

    let spec = sources.files[0].name.replace(PROJECT_FILE, "spec/");
    let mut tables: BTreeMap<&str, Vec<Entry>> = BTreeMap::new();
    for (file, mut tree) in sources.files[1..].iter().zip(trees) {
        let (table, name) = file.name.strip_prefix(&spec)?.rsplit_once('/')?;
        let origin = Origin { end: tree.origin.start, ..tree.origin };
        let id = decode_id(name.strip_suffix(".yaml")?, origin, problems);
        if table == "operations" {
            drop_authoring_keys(&mut tree, problems);
        }
        tables.entry(table).or_default().push(Entry::new(&id, origin, tree));
    }

    let origin = project.origin;
    let entry = |key: &str, value| Entry::new(key, origin, value);
    let mut root = vec![entry("dsl", Node::plain("6", origin)), entry("revision", Node::plain("0", origin))];
    let mut runtime = Vec::new();
    for (table, entries) in tables {
        let map = Node::new(Value::Map(entries), origin);
        match table.strip_prefix("runtime/") {
            Some(table) => runtime.push(entry(table, map)),
            None => root.push(entry(table, map)),
        }
    }
    root.push(entry("runtime", Node::new(Value::Map(runtime), origin)));
    Some(Node::new(Value::Map(root), origin))
}

fn check_project(project: &mut Node, problems: &mut Problems) -> Option<()> {
    for (key, known, hint) in [("format", 9..=10, "formats 9 and 10"), ("dsl", 6..=6, "dsl 6")] {
        let value = Place::of(project).get(key);
        if let Some(number) = value.count().filter(|number| !known.contains(number)) {
            let message = format!("a folder with `{key}: {number}` cannot be read");
            problems
                .refuse(Diagnostic::new(value.origin, message).help(format_args!("disproof reads {hint}")));
            return None;
        }
    }
    if Place::of(project).get("format").count() == Some(9) {
        project.remove("prompt");
    }
    grammar::check(project, &grammar::PROJECT, Generation::Dsl(6), problems);
    Some(())
}

/// `stage` and `sketch` record how far the author has come, and mean nothing to the model.
fn drop_authoring_keys(operation: &mut Node, problems: &mut Problems) {
    operation.remove("sketch");
    if let Some(mut stage) = operation.remove("stage") {
        grammar::check(&mut stage, &grammar::STAGE, Generation::Dsl(6), problems);
    }
    let origin = operation.origin;
    if operation.entries().is_some() && operation.get("program").is_none_or(Node::is_null) {
        problems.refuse(Diagnostic::new(origin, "the model is unfinished: this operation has no `program`"));
        // A stand-in, so that the rest of the operation is checked without a second error for this.
        let steps = Entry::new("steps", origin, Node::new(Value::List(Vec::new()), origin));
        operation.remove("program");
        if let Value::Map(entries) = operation.value_mut() {
            entries.push(Entry::new("program", origin, Node::new(Value::Map(vec![steps]), origin)));
        }
    }
}

fn decode_id(stem: &str, origin: Origin, problems: &mut Problems) -> String {
    let id = percent_encoding::percent_decode_str(stem).decode_utf8_lossy().into_owned();
    let spelling = encode_id(&id);
    if spelling != stem {
        let message = format!("the file name `{stem}.yaml` does not spell an id");
        problems
            .refuse(Diagnostic::new(origin, message).help(format_args!("rename it to `{spelling}.yaml`")));
    }
    id
}

pub fn encode_id(id: &str) -> String {
    const ESCAPED: &percent_encoding::AsciiSet =
        &percent_encoding::NON_ALPHANUMERIC.remove(b'_').remove(b'-').remove(b'.');
    let encoded = percent_encoding::utf8_percent_encode(id, ESCAPED).to_string();
    encoded.strip_prefix('.').map_or_else(|| encoded.clone(), |rest| format!("%2E{rest}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_search_for_a_project_goes_up_and_stops_short_of_home() {
        let top = tempfile::tempdir().unwrap();
        let (project, deep) = (top.path().join(FOLDER), top.path().join("a/b"));
        std::fs::create_dir_all(&project).unwrap();
        std::fs::write(project.join(PROJECT_FILE), "").unwrap();
        assert_eq!(project_above(&deep, None), Some(project));
        assert_eq!(project_above(&deep, Some(top.path())), None);
    }

    #[test]
    fn an_id_has_one_spelling() {
        assert_eq!(encode_id(".a.b-c_d/é"), "%2Ea.b-c_d%2F%C3%A9");
    }
}
