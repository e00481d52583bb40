//! Knows every file that a command reads, and refuses an output that would replace one. Ask before any work.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::Failure;
use crate::conseqa::read::{FOLDER, PROJECT_FILE};
use crate::finding::ClaimId;
use crate::finding::run::ModelFile;
use crate::source::files::{self, FileError};

/// Every path is resolved.
#[derive(Default)]
pub struct Guard {
    inputs: HashSet<PathBuf>,
    /// Folders that are read whole, so that even a new file would change them.
    folders: Vec<PathBuf>,
    outputs: HashSet<PathBuf>,
}

/// Both are written as `ID.json`, so they cannot share a folder.
#[derive(Clone, Copy, PartialEq)]
pub enum PerClaim {
    Traces,
    Cases,
}

pub fn is_stdout(path: &Path) -> bool {
    path == "-" || path == "/dev/stdout"
}

fn refuse(path: &Path, why: &str) -> Result<(), Failure> {
    Err(FileError::new(path, why).into())
}

impl Guard {
    pub fn of_model(model: &ModelFile) -> Self {
        let mut guard = Self::default();
        let paths = model.files.iter().map(|name| Path::new(&model.root).join(name));
        let project = paths
            .clone()
            .next()
            .filter(|first| first.ends_with(PROJECT_FILE) && model.files[0] != PROJECT_FILE);
        guard.reads(paths.chain(project.as_deref().map(|file| files::folder_of(file).into())));
        guard.reads([&model.path].into_iter().filter(|path| Path::new(path).is_file()));
        guard
    }

    /// A folder is read whole.
    pub fn reads(&mut self, paths: impl IntoIterator<Item = impl AsRef<Path>>) {
        for path in paths.into_iter().map(|path| files::resolve(path.as_ref())) {
            self.folders.extend(path.is_dir().then(|| path.clone()));
            self.inputs.insert(path);
        }
    }

    pub fn writes(&mut self, path: &Path) -> Result<(), Failure> {
        if is_stdout(path) || (path.exists() && !path.is_file()) {
            return Ok(());
        }
        let real = files::resolve(path);
        if self.inputs.contains(&real) {
            return refuse(
                path,
                "is an input of this command, and would be overwritten; an output must not replace it",
            );
        }
        self.require_outside_folders(path)?;
        Self::may_edit(path)?;
        if self.outputs.insert(real) {
            Ok(())
        } else {
            refuse(path, "is given twice, so it would be overwritten")
        }
    }

    /// For a file that the user has asked to change.
    pub fn may_edit(path: &Path) -> Result<(), Failure> {
        if files::is_read_only(&files::resolve(path)) {
            refuse(path, "is read-only, and is left as it is")
        } else {
            Ok(())
        }
    }

    /// A ledger is read and then added to.
    pub fn appends(&mut self, path: &Path, is_folder: bool) -> Result<(), Failure> {
        let real = files::resolve(path);
        if self.inputs.contains(&real) || !path.exists() {
            self.writes(path)?;
        }
        self.folders.extend(is_folder.then(|| real.clone()));
        self.inputs.insert(real);
        Ok(())
    }

    /// Ask after [`Self::writes`], so that those outputs are safe too.
    pub fn fills(&self, folder: &Path, with: PerClaim) -> Result<(), Failure> {
        self.require_outside_folders(folder)?;
        let real = files::resolve(folder);
        let is_exposed = |path: &&PathBuf| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            path.parent() == Some(&real) && name.ends_with(".json") && ClaimId::from(&*name).is_well_formed()
        };
        if let Some(path) = self.inputs.iter().chain(&self.outputs).find(is_exposed) {
            return refuse(path, "is named like the files that go into its folder, and would be overwritten");
        }
        let present = if real.is_dir() { files::paths_in(&real, "json")? } else { Vec::new() };
        match present.iter().filter(is_exposed).filter_map(|path| kind_of(path)).find(|&kind| kind != with) {
            Some(PerClaim::Traces) => {
                refuse(folder, "holds traces, which would be overwritten; choose another folder")
            }
            Some(PerClaim::Cases) => {
                refuse(folder, "holds cases, which would be overwritten; choose another folder")
            }
            None => Ok(()),
        }
    }

    pub fn require_outside_folders(&self, path: &Path) -> Result<(), Failure> {
        let real = files::resolve(path);
        let is_project = |folder: &Path| folder.ends_with(FOLDER) && folder.join(PROJECT_FILE).is_file();
        match real
            .ancestors()
            .find(|folder| is_project(folder) || self.folders.iter().any(|read| read == folder))
        {
            Some(folder) => refuse(
                path,
                &format!("is inside {}, which holds only inputs; write elsewhere", folder.display()),
            ),
            None => Ok(()),
        }
    }
}

fn kind_of(path: &Path) -> Option<PerClaim> {
    #[derive(Deserialize)]
    struct Keys {
        steps: Option<IgnoredAny>,
        schedules: Option<IgnoredAny>,
    }
    let Keys { steps, schedules } = files::read_json(path, "a trace or a case").ok()?;
    steps.map(|_| PerClaim::Traces).or(schedules.map(|_| PerClaim::Cases))
}
