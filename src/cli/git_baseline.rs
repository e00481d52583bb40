//! `--baseline git:REF`: checks the model as it was at the merge base with REF.

use std::collections::HashSet;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use itertools::Itertools;

use super::limited::{self, Phase};
use super::{Failure, console};
use crate::check::{self, Options};
use crate::finding::run::{ModelFile, Run};
use crate::gate::baseline::EarlierRun;
use crate::language;
use crate::source::files;

/// A model that was absent or invalid then gives an empty baseline, which excuses nothing.
pub fn check(reference: &str, model: &ModelFile, options: &Options) -> Result<EarlierRun, Failure> {
    let unusable = |why: String| Failure::Usage(format!("--baseline git:{reference}: {why}"));
    let scratch = tempfile::tempdir().map_err(|error| unusable(error.to_string()))?;
    let empty = |why: String| {
        console::warning(format!("at the merge base with {reference}, {why}\nso every finding is new"));
        Ok(EarlierRun::default())
    };
    let Some(path) = check_out(reference, model, scratch.path()).map_err(unusable)? else {
        return empty(format!("there is no {}", model.path));
    };
    let then = match limited::run(options, Phase::Reading, {
        let path = path.clone();
        move || language::load(&path)
    })? {
        Ok(then) => then,
        Err(error) => return empty(format!("the model is invalid:\n{error}")),
    };
    // Half of the time is kept for today's model.
    let mut options = Options { shard: None, time_limit: options.time_limit / 2, ..options.clone() };
    if !options.only.is_empty() {
        let ids =
            check::ids(&*then)?.into_iter().filter(|id| options.hazards || !id.is_hazard()).collect_vec();
        options.only.retain(|text| ids.iter().any(|id| id.contains(text)));
        if options.only.is_empty() {
            return Ok(EarlierRun::default());
        }
    }
    let findings = match check::check(&*then, &options) {
        Ok(findings) => findings,
        Err(error @ check::CheckError::Internal(_)) => return Err(error.into()),
        Err(error) => return empty(format!("the model cannot be checked: {error}")),
    };
    if findings.cutoff.is_some() {
        console::warning(format!(
            "a limit stopped the check at the merge base with {reference}; what it missed counts as new"
        ));
    }
    Ok(EarlierRun::from(&Run { setup: check::setup(&path, &*then, &options), findings }))
}

/// Writes the files that the model may have had into `scratch`, and gives its path there.
fn check_out(reference: &str, model: &ModelFile, scratch: &Path) -> Result<Option<PathBuf>, String> {
    let root = files::resolve(&Path::new(".").join(&model.root));
    let main_file = root.join(model.files.first().ok_or("the results do not list the model's files")?);
    let top = Git { folder: &root, index: None }.run(&["rev-parse", "--show-toplevel"], "")?;
    let top = files::resolve(Path::new(top.trim_end_matches(['\n', '\r'])));
    let git = Git { folder: &top, index: None };
    let base = git.run(&["merge-base", "--end-of-options", "HEAD", reference], "").map_err(|why| {
        format!("there is no merge base with HEAD. {why}\nin a shallow clone, fetch both histories, as with `fetch-depth: 0`")
    })?;
    let base = base.trim();
    let listing = git.run(&["ls-tree", "-r", "-z", "--name-only", base], "")?;
    let tracked = listing.split_terminator('\0').map(|name| (name, top.join(name))).collect_vec();

    let mut then = main_file.clone();
    if tracked.iter().all(|(_, path)| *path != then) {
        let moves =
            git.run(&["diff", "-z", "--name-status", "--find-renames", "--diff-filter=R", base, "--"], "")?;
        let Some((_, old, _)) =
            moves.split('\0').tuples::<(_, _, _)>().find(|(.., new)| top.join(new) == main_file)
        else {
            return Ok(None);
        };
        then = top.join(old);
    }
    // It may have had other files than today: other declarations, imports beside it, another schema.
    let folder = files::folder_of(&then);
    let is_project = model.files[0].contains('/');
    let is_sketch = language::is_sketch(&then);
    let todays = model
        .files
        .iter()
        .flat_map(|name| [root.join(name), files::resolve(&root.join(name))])
        .collect::<HashSet<_>>();
    let is_wanted = |path: &PathBuf| {
        let is_beside = path.parent() == Some(folder) && path.extension() == then.extension();
        let is_sql = path.extension().is_some_and(|extension| extension == "sql");
        todays.contains(path)
            || is_beside
            || (is_project && path.starts_with(folder))
            || (is_sketch && is_sql)
    };
    let wanted: String =
        tracked.iter().filter(|(_, path)| is_wanted(path)).map(|(name, _)| format!("{name}\0")).collect();

    // An index of our own leaves the user's as it is.
    let (index, tree) = (scratch.join("index"), scratch.join("tree"));
    let git = Git { index: Some(&index), ..git };
    git.run(&["read-tree", base], "")?;
    git.run(&["checkout-index", "-z", "--stdin", &format!("--prefix={}/", tree.display())], &wanted)?;
    let model_then = if is_project { folder } else { &then };
    Ok(model_then.strip_prefix(&top).ok().map(|within| tree.join(within)))
}

struct Git<'a> {
    folder: &'a Path,
    index: Option<&'a Path>,
}

impl Git<'_> {
    fn run(&self, arguments: &[&str], input: &str) -> Result<String, String> {
        let mut command = Command::new("git");
        // A hook's variables may be relative to another folder.
        command.current_dir(self.folder).env_remove("GIT_DIR").env_remove("GIT_WORK_TREE");
        command.envs(self.index.map(|index| ("GIT_INDEX_FILE", index))).args(arguments);
        let spawned = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let mut child = spawned.map_err(|error| format!("git cannot be run: {error}"))?;
        let stdin = child.stdin.take();
        let output = std::thread::scope(|scope| {
            // If git stops reading, its exit code says why.
            scope.spawn(|| stdin.map(|mut stdin| stdin.write_all(input.as_bytes())));
            child.wait_with_output()
        });
        let output = output.map_err(|error| error.to_string())?;
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        if output.status.success() {
            Ok(text(&output.stdout))
        } else {
            Err(text(&output.stderr).trim().to_owned())
        }
    }
}
