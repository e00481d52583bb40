//! `check --watch`: runs again whenever a file changes.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, SystemTime};

use super::{Exit, Failure, console, flags};
use crate::language;
use crate::source::{Sources, files};

/// Polling sees an editor's save whether it rewrites or replaces the file, on any file system.
const POLL: Duration = Duration::from_millis(100);

type Snapshot = Vec<(PathBuf, u64, Option<SystemTime>)>;

/// The model and what it reads. While it is invalid that is not all known, so the files beside it count too.
pub fn files_of(model: &Path) -> Vec<PathBuf> {
    let paths = |sources: &Sources| sources.files.iter().map(|file| sources.root.join(&file.name)).collect();
    let mut watched: Vec<PathBuf> = match language::load(model) {
        Ok(loaded) => paths(loaded.sources()),
        Err(error) => {
            let beside = ["py", "sql"].map(|extension| files::paths_in(files::folder_of(model), extension));
            beside.into_iter().flatten().flatten().chain::<Vec<_>>(paths(error.sources())).collect()
        }
    };
    watched.push(model.into());
    watched
}

/// Ends at Ctrl-C, with the last run's result. A change interrupts the run that it makes stale.
pub fn repeat(
    paths: impl Fn() -> Vec<PathBuf>,
    run: impl Fn(Arc<AtomicBool>) -> Result<Exit, Failure>,
) -> Result<Exit, Failure> {
    let quit = flags::interrupt();
    loop {
        let paths = &paths();
        let before = snapshot(paths);
        let (stale, ended) = (Arc::new(AtomicBool::new(false)), AtomicBool::new(false));
        let wait = |until: &AtomicBool| {
            while !until.load(Ordering::SeqCst) && !quit.load(Ordering::SeqCst) && snapshot(paths) == before {
                thread::sleep(POLL);
            }
        };
        let result = thread::scope(|scope| {
            scope.spawn(|| {
                wait(&ended);
                stale.store(true, Ordering::SeqCst);
            });
            let _ended = SetOnDrop(&ended);
            run(Arc::clone(&stale))
        });
        if matches!(result, Err(Failure::Internal(_))) {
            return result;
        }
        let result = result.inspect_err(Failure::report).map_err(|_| Failure::Reported);
        console::eprint("\nWatching for changes. Ctrl-C ends.\n");
        wait(&quit);
        // An editor may still be writing.
        thread::sleep(POLL);
        if quit.load(Ordering::SeqCst) {
            return result;
        }
        console::clear();
    }
}

/// Releases the polling thread even if the run panics.
struct SetOnDrop<'a>(&'a AtomicBool);

impl Drop for SetOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::SeqCst);
    }
}

fn snapshot(paths: &[PathBuf]) -> Snapshot {
    let mut files = Vec::new();
    paths.iter().for_each(|path| note(path, &mut files));
    files.sort();
    files
}

/// Within a folder only YAML counts.
fn note(path: &Path, files: &mut Snapshot) {
    let Ok(entries) = fs::read_dir(path) else {
        files.extend(fs::metadata(path).map(|file| (path.to_owned(), file.len(), file.modified().ok())));
        return;
    };
    for entry in entries.flatten() {
        let is_yaml =
            entry.path().extension().is_some_and(|extension| extension == "yaml" || extension == "yml");
        if is_yaml || entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            note(&entry.path(), files);
        }
    }
}
