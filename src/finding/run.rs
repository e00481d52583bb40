//! One run as gates and outputs see it: what was asked, and what was found.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::outline::Shapes;
use super::trace::Bounds;
use super::{ClaimId, Finding, Findings};
use crate::source::{Location, Sources, files};

#[derive(Clone, Debug, PartialEq)]
pub struct Run {
    pub setup: Setup,
    pub findings: Findings,
}

impl Run {
    /// The bounds of the search that found a finding's traces, which `--deepen` may have raised.
    pub fn found_within(&self, finding: &Finding) -> Bounds {
        let deepened = finding.traces.iter().filter(|_| self.setup.settings.deepen);
        deepened.fold(self.findings.bounds, |bounds, trace| bounds.join(trace.bounds))
    }
}

/// What is known of a run before it starts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Setup {
    pub model: ModelFile,
    pub settings: Settings,
    /// `[index, count]`, from 1.
    pub shard: Option<(u32, u32)>,
    /// Every obligation of the model, selected or not.
    pub requirements: Vec<Requirement>,
    #[serde(default)]
    pub shapes: Shapes,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ModelFile {
    /// As the user spelt it.
    pub path: String,
    /// The folder that locations are relative to.
    pub root: String,
    /// Every file that it was read from, relative to `root`.
    #[serde(default)]
    pub files: Vec<String>,
    /// Of the model's text, whatever its line endings.
    pub digest: String,
}

/// The options, bounds apart, that change what a finished run says.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    pub only: Vec<String>,
    pub no_hazards: bool,
    pub no_proof: bool,
    pub no_reduce: bool,
    pub cross_check: bool,
    pub assume_worst: bool,
    pub deepen: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Requirement {
    pub id: ClaimId,
    pub key: String,
    pub operation: String,
}

impl Setup {
    /// For each requirement, how many earlier ones of its list have the same key.
    pub fn occurrences(&self) -> impl Iterator<Item = (&Requirement, usize)> {
        let mut seen: HashMap<(&str, &str), usize> = HashMap::new();
        self.requirements.iter().map(move |requirement| {
            let count = seen.entry((requirement.id.family(), &requirement.key)).or_default();
            *count += 1;
            (requirement, *count - 1)
        })
    }
}

impl From<Finding> for Requirement {
    fn from(Finding { id, key, subject, .. }: Finding) -> Self {
        Self { id, key: key.unwrap_or_default(), operation: subject.operation().unwrap_or_default().into() }
    }
}

impl ModelFile {
    pub fn new(path: &Path, sources: &Sources) -> Self {
        let texts = sources.files.iter().map(|file| file.text.trim_start_matches('\u{feff}'));
        Self {
            path: path.display().to_string(),
            root: sources.root.display().to_string(),
            files: sources.files.iter().map(|file| file.name.clone()).collect(),
            digest: files::digest(texts.map(|text| text.lines().join("\n")).join("\0")),
        }
    }

    /// The file of a location, from the working directory.
    pub fn file(&self, location: &Location) -> PathBuf {
        let path = Path::new(&self.root).join(&location.file);
        path.strip_prefix(".").map_or_else(|_| path.clone(), Path::to_owned)
    }

    /// `file:line`, as editors and terminals link it.
    pub fn place(&self, location: &Location) -> String {
        format!("{}:{}", self.file(location).display(), location.line)
    }
}
