//! The other files of a sketch: modules and schemas.

use super::declare::{IMPORTS, Loader};
use super::syntax::{cleaned, reserved_letter};
use super::{Binding, File, constant_text};
use crate::sketch::python::{library, limits};
use crate::sketch::snippet::Snippet;
use crate::source::text::read_source;
use crate::source::{Diagnostic, Origin, nearest};
use ruff_python_ast::{ExprCall, StmtImportFrom};

impl Loader {
    /// The place in `Sources` of a file beside the sketch.
    fn file(&mut self, name: &str, wanted_at: Origin) -> Option<u32> {
        if let Some(index) = self.sources.files.iter().position(|file| file.name == name) {
            return Some(index as u32);
        }
        let path = self.sources.root.join(name);
        if !path.is_file() {
            return None;
        }
        if self.sources.files.len() == limits::FILES {
            self.fail(Diagnostic::new(
                wanted_at,
                format!("the sketch has more than {} files", limits::FILES),
            ));
            return None;
        }
        match read_source(&path, &self.sources.root, name.into()) {
            Ok(file) => self.sources.files.push(cleaned(&file)),
            Err(error) => {
                (self.unreadable, self.has_failed) = (Some(error), true);
                return None;
            }
        }
        Some(self.sources.files.len() as u32 - 1)
    }

    /// The names that a module has, sorted.
    fn exports(&mut self, file: &File, import: &StmtImportFrom) -> Option<Vec<(String, Binding)>> {
        let (module, origin) = (import.module.as_ref().map_or("", |name| name.as_str()), file.origin(import));
        if (module, import.level) == ("disproof", 0) {
            return Some(library::names().map(|name| (name.into(), Binding::Library(name))).collect());
        }
        let is_beside = import.level == 0 && !module.contains('.');
        let Some(index) = is_beside.then(|| self.file(&format!("{module}.py"), origin)).flatten() else {
            self.report(
                Diagnostic::new(origin, format!("cannot import from `{module}`"))
                    .help(IMPORTS)
                    .suggest(nearest(module, ["disproof"])),
            );
            return None;
        };
        if self.open.contains(&index) {
            self.fail(
                Diagnostic::new(origin, format!("`{module}.py` imports itself"))
                    .help("move what the files share into a third one"),
            );
        } else if !self.modules.names.contains_key(&index) && !self.has_failed {
            self.module(index);
        }
        let mut names: Vec<_> = self.modules.names.get(&index)?.clone().into_iter().collect();
        names.sort_by(|left, right| left.0.cmp(&right.0));
        Some(names).filter(|_| !self.has_failed)
    }

    pub fn import(&mut self, file: &File, import: &StmtImportFrom) {
        if import.module.as_ref().is_some_and(|module| module == "__future__")
            && import.names.iter().all(|alias| &alias.name == "annotations")
        {
            return;
        }
        let exports = self.exports(file, import);
        for alias in &import.names {
            let (origin, offered) = (file.origin(alias), exports.iter().flatten());
            if &alias.name == "*" {
                self.has_failed |= exports.is_none();
                offered
                    .filter(|(name, _)| !name.starts_with('_'))
                    .for_each(|(name, binding)| self.bind(file, name, *binding, origin));
                continue;
            }
            let found = offered.clone().find(|(name, _)| *name == *alias.name).map(|(_, binding)| *binding);
            if found.is_none() && exports.is_some() {
                let missing = Diagnostic::new(origin, format!("the module has no `{}`", alias.name));
                self.report(missing.suggest(nearest(&alias.name, offered.map(|(name, _)| name.as_str()))));
            }
            self.bind(
                file,
                alias.asname.as_ref().unwrap_or(&alias.name),
                found.unwrap_or(Binding::Broken),
                origin,
            );
        }
    }

    pub fn schema(&mut self, file: &File, call: &ExprCall) {
        let (argument, is_file) = match (&call.arguments.args[..], &call.arguments.keywords[..]) {
            ([text], []) => (text, false),
            ([], [keyword]) if keyword.arg.as_ref().is_some_and(|name| name == "file" || name == "text") => {
                (&keyword.value, keyword.arg.as_deref() == Some("file"))
            }
            _ => {
                return self.fail(Diagnostic::new(
                    file.origin(call),
                    "`schema` takes SQL text, or `file=\"schema.sql\"`",
                ));
            }
        };
        let origin = file.origin(argument);
        let Some(text) = constant_text(file, argument, &|name| self.modules.text_named(file, name)) else {
            return self.fail(
                Diagnostic::new(origin, "this must be constant text")
                    .help("write a string, or the name of a top-level one that is defined above"),
            );
        };
        if !is_file {
            return self.modules.schemas.push(text);
        }
        let Some(index) = self.file(&text.text, origin) else {
            return self.fail(
                Diagnostic::new(origin, format!("cannot find the file `{}`", text.text))
                    .help("the path starts at the folder of the sketch"),
            );
        };
        let text = &self.sources.files[index as usize].text;
        self.modules.diagnostics.extend(reserved_letter(index, text));
        self.modules.schemas.push(Snippet::verbatim(text, index, 0));
    }
}
