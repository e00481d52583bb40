//! The difference between a model's files and their repaired copies.

use std::path::{Component, Path};

use diffy::DiffOptions;
use itertools::Itertools;

use crate::source::{SourceFile, Sources};

/// Each file that differs, with its old text unless it is new.
pub fn changed_files<'s>(old: &'s Sources, new: &'s Sources) -> Vec<(Option<&'s str>, &'s SourceFile)> {
    let old_text =
        |name: &str| old.files.iter().find(|file| file.name == name).map(|file| file.text.as_str());
    new.files
        .iter()
        .map(|file| (old_text(&file.name), file))
        .filter(|(old, file)| *old != Some(&file.text))
        .collect()
}

/// A unified diff for `git apply`, run in the working directory or, if the model lies outside it, beside the model.
pub fn diff(old: &Sources, new: &Sources) -> String {
    let folder = folder_prefix(&old.root).unwrap_or_default();
    let patch = |(old, file): (Option<&str>, &SourceFile)| {
        let path = format!("{folder}{}", file.name);
        DiffOptions::new()
            .set_original_filename(old.map_or("/dev/null".into(), |_| format!("a/{path}")))
            .set_modified_filename(format!("b/{path}"))
            .create_patch(old.unwrap_or_default(), &file.text)
            .to_string()
    };
    changed_files(old, new).into_iter().map(patch).collect()
}

/// The way from the working directory down to `root`. Git takes no `..`, no link and no absolute path.
fn folder_prefix(root: &Path) -> Option<String> {
    let here = Path::new(".").canonicalize().ok()?;
    let root = here.join(root).canonicalize().ok()?;
    let parts = root.strip_prefix(here).ok()?.components().map(Component::as_os_str);
    Some(parts.map(|part| format!("{}/", part.to_string_lossy())).join(""))
}
