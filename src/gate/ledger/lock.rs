//! Makes the writers of a ledger take turns. The lock is on a file of its own, since Windows cannot replace
//! a file that is held open.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use crate::source::files;

pub struct Lock {
    file: File,
    path: PathBuf,
}

impl Lock {
    /// Waits until no other process holds it.
    pub fn beside(guarded: &Path) -> io::Result<Self> {
        let folder = files::folder_of(guarded);
        fs::create_dir_all(folder)?;
        let path = folder.join(format!(".{}.lock", guarded.file_name().unwrap_or_default().display()));
        loop {
            let file = File::options().write(true).create(true).truncate(false).open(&path)?;
            file.lock()?;
            // The holder that we waited for may have removed the file.
            if is_still_at(&file, &path)? {
                return Ok(Self { file, path });
            }
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // A file that stays behind is empty, and the next writer uses it.
        if cfg!(unix) {
            let _ = fs::remove_file(&self.path);
        }
        let _ = self.file.unlock();
    }
}

#[cfg(unix)]
fn is_still_at(file: &File, path: &Path) -> io::Result<bool> {
    use std::os::unix::fs::MetadataExt;
    let held = file.metadata()?.ino();
    Ok(fs::metadata(path).is_ok_and(|named| named.ino() == held))
}

/// Other systems cannot tell, so there the file is never removed.
#[cfg(not(unix))]
fn is_still_at(_: &File, _: &Path) -> io::Result<bool> {
    Ok(true)
}
