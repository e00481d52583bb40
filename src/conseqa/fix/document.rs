//! A model's files as one tree of values, and changes to that tree.

use itertools::Itertools;
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use super::text::Text;
use crate::conseqa::read;
use crate::source::{SourceFile, Sources};

/// The keys and list indices that lead from the root of the model to a value.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Place(Vec<String>);

impl Place {
    pub fn of(parts: &[&str]) -> Self {
        Self(parts.iter().map(|&part| part.to_owned()).collect())
    }

    pub fn at(&self, part: impl ToString) -> Self {
        Self(self.0.iter().cloned().chain([part.to_string()]).collect())
    }

    pub fn parent(&self) -> Self {
        Self(self.0.iter().dropping_back(1).cloned().collect())
    }

    pub fn set(&self, key: &str, value: impl Into<Value>) -> Change {
        Change::Set(self.at(key), value.into())
    }

    pub fn ensure(&self, key: &str, value: impl Into<Value>) -> Change {
        Change::Ensure(self.at(key), value.into())
    }

    fn find<'v>(&self, root: &'v Value) -> &'v Value {
        self.0.iter().fold(root, |value, part| match part.parse::<usize>() {
            Ok(index) if value.is_array() => &value[index],
            _ => &value[part],
        })
    }

    /// Makes the maps on the way.
    fn reach<'v>(&self, root: &'v mut Value) -> Option<&'v mut Value> {
        self.0.iter().try_fold(root, |value, part| match value {
            Value::Array(items) => items.get_mut(part.parse::<usize>().ok()?),
            Value::Object(_) | Value::Null => Some(&mut value[part]),
            _ => None,
        })
    }
}

/// Every place is one of the unedited model, so changes combine in any order.
#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    Set(Place, Value),
    /// Sets a value that is still missing after every `Set`.
    Ensure(Place, Value),
    /// Puts an item before the one with this index, or at the end if there is none.
    Insert(Place, usize, Value),
}

impl Change {
    pub fn contradicts(&self, other: &Change) -> bool {
        let (Self::Set(here, _), Self::Set(there, _)) = (self, other) else { return false };
        self != other && (here.0.starts_with(&there.0) || there.0.starts_with(&here.0))
    }

    /// Insertions come last, inner and later ones first, since they shift what follows them.
    fn turn(&self) -> (u8, std::cmp::Reverse<(usize, usize)>) {
        let (phase, position) = match self {
            Self::Set(..) => (0, (0, 0)),
            Self::Ensure(..) => (1, (0, 0)),
            Self::Insert(list, index, _) => (2, (list.0.len(), *index)),
        };
        (phase, std::cmp::Reverse(position))
    }

    fn apply(&self, root: &mut Value) -> Option<()> {
        match self {
            Self::Set(place, value) => *place.reach(root)? = value.clone(),
            Self::Ensure(place, value) if place.find(root).is_null() => *place.reach(root)? = value.clone(),
            Self::Ensure(..) => {}
            Self::Insert(list, index, value) => {
                let items = list.reach(root)?.as_array_mut()?;
                items.insert(items.len().min(*index), value.clone());
            }
        }
        Some(())
    }
}

struct File<'s> {
    source: &'s SourceFile,
    text: Text<'s>,
    /// `None` for a folder's `project.yaml`.
    place: Option<Place>,
}

pub struct Document<'s> {
    sources: &'s Sources,
    files: Vec<File<'s>>,
    root: Value,
}

/// The maps of which a repair can make a new entry, and so a new file in a folder.
const GROWING: [&str; 5] = ["topics", "subscriptions", "outboxes", "execution_pools", "routers"];

impl<'s> Document<'s> {
    pub fn new(sources: &'s Sources) -> Option<Self> {
        let mut document = Self { sources, files: Vec::new(), root: json!({}) };
        for source in &sources.files {
            let text = Text::parse(&source.text)?;
            let place = if read::is_project(sources) {
                place_in_folder(&source.name)
            } else {
                Some(Place::default())
            };
            if let Some(place) = &place {
                *place.reach(&mut document.root)? = text.value().clone();
            }
            document.files.push(File { source, text, place });
        }
        Some(document)
    }

    /// Null if nothing is there.
    pub fn get(&self, place: &Place) -> &Value {
        place.find(&self.root)
    }

    /// The place of each value at or below `from` that passes the test, in the order written.
    pub fn search(&self, from: &Place, test: &impl Fn(&Value) -> bool) -> Vec<Place> {
        let mut found = Vec::new();
        collect(self.get(from), &mut from.clone(), test, &mut found);
        found
    }

    /// The files with these changes made. Old files keep their order, and new ones follow.
    pub fn edited<'c>(&self, changes: impl Iterator<Item = &'c Change>) -> Option<Sources> {
        let mut root = self.root.clone();
        for change in changes.sorted_by_key(|change| change.turn()) {
            change.apply(&mut root)?;
        }
        let mut files = Vec::new();
        for File { source, text, place } in &self.files {
            let wanted = place.as_ref().map_or(text.value(), |place| place.find(&root));
            files.push(SourceFile::new(source.name.clone(), text.rewrite(wanted)?));
        }
        files.extend(self.new_files(&root));
        Some(Sources { root: self.sources.root.clone(), files })
    }

    fn new_files(&self, root: &Value) -> Vec<SourceFile> {
        let Some(project) = self.files.iter().find(|file| file.place.is_none()) else { return Vec::new() };
        let mut files = Vec::new();
        for kind in GROWING {
            for (id, value) in root["runtime"][kind].as_object().into_iter().flatten() {
                let place = Place::of(&["runtime", kind, id]);
                if self.get(&place).is_null() {
                    let folder = project.source.name.split('/').next().unwrap_or_default();
                    let name = format!("{folder}/spec/runtime/{kind}/{}.yaml", read::encode_id(id));
                    files.push(SourceFile::new(name, project.text.sibling(value)));
                }
            }
        }
        files
    }
}

/// What a file such as `.conseqa/spec/KIND/ID.yaml` declares.
fn place_in_folder(name: &str) -> Option<Place> {
    let (_, within) = name.strip_suffix(".yaml")?.split_once("/spec/")?;
    Some(Place(within.split('/').map(|part| percent_decode_str(part).decode_utf8_lossy().into()).collect()))
}

fn collect(value: &Value, place: &mut Place, test: &impl Fn(&Value) -> bool, found: &mut Vec<Place>) {
    if test(value) {
        found.push(place.clone());
    }
    let entries = value.as_object().into_iter().flatten().map(|(key, child)| (key.clone(), child));
    let items = value.as_array().into_iter().flatten().enumerate();
    for (part, child) in entries.chain(items.map(|(index, child)| (index.to_string(), child))) {
        place.0.push(part);
        collect(child, place, test, found);
        place.0.pop();
    }
}
