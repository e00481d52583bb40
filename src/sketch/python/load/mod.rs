//! Reads a sketch's files, and finds what each top-level name stands for.

mod declare;
mod imports;
mod syntax;
mod text;

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use ruff_python_ast::Stmt;
use rustc_hash::FxHashMap;

use self::declare::Loader;
pub use self::syntax::{File, bound_names, is_filler};
pub use self::text::constant_text;
use super::code::CodeId;
use super::exception::{Class, Declared};
use super::role::Role;
use crate::sketch::snippet::Snippet;
use crate::source::{Diagnostic, LoadError, Origin, Sources, read_file};

/// A sketch with the files that it imports, parsed.
#[derive(Default)]
pub struct Modules {
    /// The top-level names of each Python file.
    pub(super) names: FxHashMap<u32, FxHashMap<String, Binding>>,
    pub(super) globals: Vec<Global>,
    /// Assignments and `def`s, in the order in which Python would run them. The prelude's come last.
    pub(super) definitions: Vec<Definition>,
    /// Of each `def`, as its decorator without options would give it.
    pub(super) roles: Vec<Role>,
    pub(super) classes: Vec<Declared>,
    /// Errors that leave the rest readable, and so wait for those of the compiler.
    pub(super) diagnostics: Vec<Diagnostic>,
    schemas: Vec<Snippet>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binding {
    Global(u32),
    Library(&'static str),
    /// Its definition has been refused.
    Broken,
}

pub struct Global {
    pub origin: Origin,
    pub meaning: Meaning,
}

pub enum Meaning {
    /// With its text, if that could be SQL.
    Constant(Option<Snippet>),
    Function(CodeId),
    Class(Class),
}

pub struct Definition {
    pub file: Arc<File>,
    index: usize,
    /// Those that it defines, in source order.
    pub globals: Range<u32>,
}

impl Definition {
    pub fn statement(&self) -> &Stmt {
        &self.file.body[self.index]
    }
}

impl Modules {
    /// Reads the sketch, its imports and its schema files into `Sources`, whose first file is the sketch.
    pub fn read(path: &Path) -> Result<(Self, Sources), LoadError> {
        Loader::load(read_file(path)?)
    }

    /// The same for a sketch of one file that is given as text.
    #[cfg(test)]
    pub fn parse(name: &str, text: &str) -> Result<(Self, Sources), LoadError> {
        Loader::load(Sources {
            files: vec![crate::source::SourceFile::new(name.into(), text.into())],
            ..Sources::default()
        })
    }

    /// The text of each `schema(...)`, in the order in which Python would run them.
    pub fn schemas(&self) -> Vec<Snippet> {
        self.schemas.clone()
    }

    pub(super) fn binding(&self, file: &File, name: &str) -> Option<Binding> {
        self.names.get(&file.index)?.get(name).copied()
    }

    pub(super) fn meaning(&self, file: &File, name: &str) -> Option<&Meaning> {
        match self.binding(file, name)? {
            Binding::Global(index) => Some(&self.globals[index as usize].meaning),
            _ => None,
        }
    }

    pub(super) fn text_named(&self, file: &File, name: &str) -> Option<Snippet> {
        match self.meaning(file, name)? {
            Meaning::Constant(text) => text.clone(),
            _ => None,
        }
    }
}
