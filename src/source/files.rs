//! Reading and writing users' files: size limits, errors that name the place, and atomic writes.

use std::fmt;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Component, Path, PathBuf};

use bytesize::ByteSize;
use itertools::Itertools;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// The largest report, trace, ledger or result file that is read.
const MAX_SIZE: ByteSize = ByteSize::mib(128);

/// A file that cannot be read, understood or written.
#[derive(Debug, thiserror::Error)]
pub struct FileError {
    path: PathBuf,
    line: Option<usize>,
    message: String,
}

impl FileError {
    pub(crate) fn new(path: &Path, message: impl fmt::Display) -> Self {
        Self { path: path.to_owned(), line: None, message: message.to_string() }
    }

    /// Lines count from 1.
    pub(crate) fn at_line(path: &Path, line: usize, message: impl fmt::Display) -> Self {
        Self { line: Some(line), ..Self::new(path, message) }
    }

    pub(crate) fn unreadable(path: &Path, error: io::Error) -> Self {
        Self::new(path, format!("cannot be read: {error}"))
    }

    pub(crate) fn unwritable(path: &Path, error: io::Error) -> Self {
        Self::new(path, format!("cannot be written: {error}"))
    }
}

impl fmt::Display for FileError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(out, "{}:{line}: {}", self.path.display(), self.message),
            None => write!(out, "{}: {}", self.path.display(), self.message),
        }
    }
}

/// The UTF-8 text of a file, without its byte order mark.
pub fn read_text(path: &Path) -> Result<String, FileError> {
    let file = File::open(path).map_err(|error| FileError::unreadable(path, error))?;
    let too_large = || FileError::new(path, format!("is larger than the limit of {MAX_SIZE}"));
    if file.metadata().is_ok_and(|metadata| metadata.len() > MAX_SIZE.0) {
        return Err(too_large());
    }
    let mut bytes = Vec::new();
    file.take(MAX_SIZE.0 + 1).read_to_end(&mut bytes).map_err(|error| FileError::unreadable(path, error))?;
    if bytes.len() as u64 > MAX_SIZE.0 {
        return Err(too_large());
    }
    let text = str::from_utf8(&bytes).map_err(|error| {
        let line = bytes[..error.valid_up_to()].split(|&byte| byte == b'\n').count();
        FileError::at_line(path, line, "is not UTF-8 text; save it as UTF-8")
    })?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

/// `what` names the kind of file in errors, such as `a trace`.
pub fn read_json<T: DeserializeOwned>(path: &Path, what: &str) -> Result<T, FileError> {
    parse_json(path, &read_text(path)?, what)
}

/// As [`read_json`], for text that was read from `path`.
pub fn parse_json<T: DeserializeOwned>(path: &Path, text: &str, what: &str) -> Result<T, FileError> {
    if text.trim().is_empty() {
        return Err(FileError::new(path, format!("is empty, so it is not {what}")));
    }
    serde_json::from_str(text).map_err(|error| {
        FileError::at_line(path, error.line().max(1), format!("is not {what}: {}", json_flaw(&error)))
    })
}

/// What is wrong and in which column, for a message that already names the line.
pub fn json_flaw(error: &serde_json::Error) -> String {
    error.to_string().replace(&format!(" at line {} column", error.line()), " at column")
}

/// JSON indented by two spaces, with a final newline.
pub fn json_text(value: &impl Serialize) -> String {
    serde_json::to_string_pretty(value).expect("our types have string keys") + "\n"
}

pub fn write_json(path: &Path, value: &impl Serialize) -> Result<(), FileError> {
    write(path, json_text(value))
}

/// Replaces the file in one step, so that it is never half written. Makes its folder if need be.
pub fn write(path: &Path, contents: impl AsRef<[u8]>) -> Result<(), FileError> {
    replace(path, contents.as_ref()).map_err(|error| FileError::unwritable(path, error))
}

fn replace(path: &Path, contents: &[u8]) -> io::Result<()> {
    // Resolving the path keeps a symbolic link in place.
    let target = resolve(path);
    let existing = fs::metadata(path).or_else(|_| fs::metadata(&target)).ok();
    // A pipe or a device, such as /dev/stdout, must not be renamed over.
    if existing.as_ref().is_some_and(|metadata| !metadata.is_file()) {
        return fs::write(path, contents);
    }
    // A rename would not ask.
    if is_read_only(&target) {
        return Err(io::Error::new(io::ErrorKind::PermissionDenied, "it is read-only"));
    }
    let folder = folder_of(&target);
    fs::create_dir_all(folder)?;
    let create = |path: &Path| File::create_new(path);
    let mut draft = tempfile::Builder::new().prefix(".disproof-").make_in(folder, create)?;
    if let Some(metadata) = existing {
        draft.as_file().set_permissions(metadata.permissions())?;
    }
    draft.as_file_mut().write_all(contents)?;
    draft.as_file().sync_data()?;
    draft.persist(&target)?;
    Ok(())
}

pub fn is_read_only(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|metadata| metadata.is_file() && metadata.permissions().readonly())
}

/// The one name of the file that a path leads to, or would lead to once its folders were made.
pub fn resolve(path: &Path) -> PathBuf {
    if let Ok(real) = fs::canonicalize(path) {
        return real;
    }
    let mut real = PathBuf::new();
    for part in std::path::absolute(path).unwrap_or_else(|_| path.into()).components() {
        match part {
            Component::ParentDir => drop(real.pop()),
            Component::Normal(name) => real = fs::canonicalize(real.join(name)).unwrap_or(real.join(name)),
            _ => real.push(part),
        }
    }
    real
}

/// The folder that holds a file; `.` for a bare name.
pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// A file itself, or the files of a folder that have this extension, in order of name.
pub fn paths_in(path: &Path, extension: &str) -> Result<Vec<PathBuf>, FileError> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut paths: Vec<PathBuf> = fs::read_dir(path)
        .and_then(|entries| entries.map_ok(|entry| entry.path()).collect())
        .map_err(|error| FileError::unreadable(path, error))?;
    paths.retain(|path| path.is_file() && path.extension().is_some_and(|own| own == extension));
    paths.sort();
    Ok(paths)
}

/// A file name for an id, without extension. It is safe on every system, and two ids get two names even
/// where case is ignored.
pub fn name_for(id: &str) -> String {
    const LONGEST: usize = 150;
    let plain = |c: char| matches!(c, 'a'..='z' | '0'..='9' | '_' | '-' | '.');
    if id.len() <= LONGEST && id.chars().all(plain) && id.starts_with(char::is_alphanumeric) {
        return id.to_owned();
    }
    let safe = |c: char| if plain(c.to_ascii_lowercase()) { c } else { '_' };
    let stem: String = id.chars().take(LONGEST).map(safe).collect();
    format!("{}+{}", stem.trim_start_matches(['.', '-']), &digest(id)[..12])
}

/// SHA-256 in hexadecimal.
pub fn digest(bytes: impl AsRef<[u8]>) -> String {
    use sha2::{Digest, Sha256};
    Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_byte_order_mark_is_dropped_and_other_encodings_are_refused_by_line() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("new/x.json");
        write(&path, "\u{feff}[1,\r\n2]").unwrap();
        assert_eq!(read_json::<Vec<u8>>(&path, "a list").unwrap(), [1, 2]);
        write(&path, b"[1,\n\"caf\xe9\"]").unwrap();
        assert!(read_text(&path).unwrap_err().to_string().contains("x.json:2: is not UTF-8"));
    }

    #[test]
    fn an_oversized_file_is_refused() {
        let file = tempfile::NamedTempFile::new().unwrap();
        file.as_file().set_len(MAX_SIZE.0 + 1).unwrap();
        assert!(read_text(file.path()).unwrap_err().to_string().contains("larger than the limit"));
    }

    #[cfg(unix)]
    #[test]
    fn writing_keeps_a_link_and_the_mode() {
        use std::os::unix::fs::{PermissionsExt, symlink};
        let folder = tempfile::tempdir().unwrap();
        let (real, link) = (folder.path().join("real"), folder.path().join("link"));
        write(&real, "old").unwrap();
        fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
        symlink(&real, &link).unwrap();
        write(&link, "new").unwrap();
        assert_eq!(read_text(&real).unwrap(), "new");
        assert_eq!(fs::metadata(&real).unwrap().permissions().mode() & 0o777, 0o640);
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);
    }

    #[test]
    fn file_names_are_safe_and_distinct() {
        assert_eq!(name_for("oblig.pay.idempotency.0"), "oblig.pay.idempotency.0");
        let long = "x".repeat(400);
        let ids = ["a/b", "a_b", "a\\b", "A_b", "../a", "é", "è", &long, &format!("{long}y")];
        let names = ids.map(name_for);
        assert!(names.iter().map(|name| name.to_lowercase()).all_unique());
        assert!(
            names
                .iter()
                .all(|name| name.len() < 200 && !name.contains(['/', '\\']) && !name.starts_with('.'))
        );
    }
}
