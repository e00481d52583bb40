//! The direction of imports in `src/`. Code that is built only for tests may import anything.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use petgraph::algo::tarjan_scc;
use petgraph::graphmap::DiGraphMap;
use syn::visit::{self, Visit};
use syn::{Attribute, ItemMod, ItemUse, Meta, UseTree};

/// Each part of the crate, and the others that it may import.
const LAYERS: &[(&str, &[&str])] = &[
    ("source", &[]),
    ("search", &[]),
    ("finding", &["source"]),
    ("check", &["source", "search", "finding"]),
    ("gate", &["source", "finding"]),
    ("output", &["source", "finding", "gate"]),
    ("conseqa", &["source", "search", "finding", "check", "output"]),
    ("sketch", &["source", "search", "finding", "check", "output"]),
    ("testing", &["source", "finding", "gate", "output", "conseqa"]),
    ("explore", &["source", "finding", "check", "output"]),
    ("language", &["source", "check", "conseqa", "sketch"]),
    ("api", &["finding", "check", "language"]),
];

/// A goal asks about the slice and the step that hold it. The database's plans, rows, locks and errors name each other.
const KNOWN_CIRCLES: &[&str] =
    &["conseqa::system::goal", "conseqa::system::slice", "conseqa::system::step", "sketch::db::"];

/// From the root of the crate.
type ModulePath = Vec<String>;

#[derive(Default)]
struct Module {
    children: Vec<String>,
    /// As written. That of a `use` ends in the name which it brings in.
    paths: Vec<Vec<String>>,
}

fn is_for_tests(attributes: &[Attribute]) -> bool {
    attributes.iter().any(|it| matches!(&it.meta, Meta::List(list) if list.tokens.to_string() == "test"))
}

impl Module {
    fn add_use(&mut self, mut path: Vec<String>, tree: &UseTree) {
        match tree {
            UseTree::Path(inner) => self.add_use([path, vec![inner.ident.to_string()]].concat(), &inner.tree),
            UseTree::Group(group) => group.items.iter().for_each(|item| self.add_use(path.clone(), item)),
            UseTree::Name(syn::UseName { ident }) | UseTree::Rename(syn::UseRename { ident, .. }) => {
                path.extend((ident != "self").then(|| ident.to_string()));
                self.paths.push(path);
            }
            UseTree::Glob(_) => self.paths.push(path),
        }
    }
}

impl Visit<'_> for Module {
    fn visit_item_mod(&mut self, item: &ItemMod) {
        if item.content.is_none() && !is_for_tests(&item.attrs) {
            self.children.push(item.ident.to_string());
        }
    }

    fn visit_item_use(&mut self, item: &ItemUse) {
        if !is_for_tests(&item.attrs) {
            self.add_use(Vec::new(), &item.tree);
        }
    }

    fn visit_path(&mut self, path: &syn::Path) {
        if path.segments.len() > 1 {
            self.paths.push(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        }
        visit::visit_path(self, path);
    }
}

struct Crate(BTreeMap<ModulePath, Module>);

impl Crate {
    fn read() -> Self {
        let (mut modules, mut unread) = (BTreeMap::new(), vec![ModulePath::new()]);
        while let Some(path) = unread.pop() {
            let stem = Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(path.join("/"));
            let files = [stem.join("lib.rs"), stem.join("mod.rs"), stem.with_extension("rs")];
            let text = files.iter().find_map(|file| std::fs::read_to_string(file).ok()).unwrap();
            let mut module = Module::default();
            module.visit_file(&syn::parse_file(&text).unwrap());
            unread.extend(
                module.children.iter().map(|child| [&path[..], std::slice::from_ref(child)].concat()),
            );
            modules.insert(path, module);
        }
        Self(modules)
    }

    /// The module that defines what `written` names in `from`. `None` for another crate, or a local name.
    fn resolve(&self, from: &ModulePath, written: &[String]) -> Option<ModulePath> {
        let mut at = from.clone();
        for (index, name) in written.iter().enumerate() {
            match name.as_str() {
                "crate" => at.clear(),
                "self" => {}
                "super" => drop(at.pop()),
                _ if self.0[&at].children.contains(name) => at.push(name.clone()),
                _ if index == 0 => return None,
                _ => {
                    let mut imports = self.0[&at].paths.iter().filter(|path| path.last() == Some(name));
                    let origin = imports.find_map(|path| (at != *from).then(|| self.resolve(&at, path))?);
                    return origin.or(Some(at));
                }
            }
        }
        Some(at)
    }

    /// Each import, as one between the two siblings at which the paths of its modules part.
    fn imports_among_siblings(&self) -> BTreeSet<(String, String)> {
        let mut imports = BTreeSet::new();
        for (from, module) in &self.0 {
            for to in module.paths.iter().filter_map(|path| self.resolve(from, path)) {
                if let Some(fork) = from.iter().zip(&to).position(|(one, other)| one != other) {
                    imports.insert((from[..=fork].join("::"), to[..=fork].join("::")));
                }
            }
        }
        imports
    }
}

#[test]
fn each_part_imports_only_those_below_it() {
    let imports = Crate::read().imports_among_siblings();
    assert!(imports.contains(&("output".into(), "gate".into())), "imports are not being seen");
    let is_allowed = |from: &str, to: &str| {
        from == "cli" || LAYERS.iter().any(|(part, below)| *part == from && below.contains(&to))
    };
    let wrong: Vec<_> =
        imports.iter().filter(|(from, to)| !from.contains("::") && !is_allowed(from, to)).collect();
    assert!(wrong.is_empty(), "{wrong:?}");
}

#[test]
fn no_modules_import_each_other_in_a_circle() {
    let imports = Crate::read().imports_among_siblings();
    let graph: DiGraphMap<&str, ()> = imports.iter().map(|(from, to)| (&**from, &**to)).collect();
    let is_known = |module: &&str| KNOWN_CIRCLES.iter().any(|known| module.starts_with(known));
    let mut circles = tarjan_scc(&graph);
    circles.retain(|component| component.len() > 1 && !component.iter().all(is_known));
    assert!(circles.is_empty(), "{circles:#?}");
}
