//! Where each part of a model was written.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// A byte range of one source file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Origin {
    pub file: u32,
    pub start: u32,
    pub end: u32,
}

/// An origin as people and stored files name it. Lines and columns count from 1.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Location {
    /// Relative to [`Sources::root`], with `/` between parts, so that stored files hold no machine's paths.
    pub file: String,
    pub line: u32,
    pub column: u32,
    /// Just past the part of it that is on this line. 0 in a file that does not say.
    #[serde(default)]
    pub end_column: u32,
}

#[derive(Clone, Debug)]
pub struct SourceFile {
    /// Relative to [`Sources::root`].
    pub name: String,
    pub text: String,
    line_starts: Vec<u32>,
}

impl SourceFile {
    pub fn new(name: String, text: String) -> Self {
        let after_breaks = text.match_indices('\n').map(|(at, _)| at as u32 + 1);
        let line_starts = std::iter::once(0).chain(after_breaks).collect();
        Self { name, text, line_starts }
    }
}

/// The files of one model.
#[derive(Clone, Debug, Default)]
pub struct Sources {
    /// The folder that holds the model file or the `.conseqa` folder, as the user spelt it.
    pub root: PathBuf,
    pub files: Vec<SourceFile>,
}

impl Sources {
    pub fn locate(&self, origin: Origin) -> Location {
        let file = &self.files[origin.file as usize];
        let line = file.line_starts.partition_point(|&start| start <= origin.start);
        let before = file.text.get(file.line_starts[line - 1] as usize..origin.start as usize);
        let column = before.map_or(0, |text| text.chars().count()) + 1;
        let written = file.text.get(origin.start as usize..origin.end as usize).unwrap_or_default();
        let end = column + written.lines().next().map_or(0, |text| text.trim_end().chars().count());
        Location { file: file.name.clone(), line: line as u32, column: column as u32, end_column: end as u32 }
    }
}
