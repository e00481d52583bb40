//! Turns a file into text, or says why it is none.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use super::yaml::{MOST_BYTES, too_large};
use super::{Diagnostic, LoadError};
use crate::source::{Origin, SourceFile, Sources};

/// One UTF-8 file, as it was saved.
pub fn read_file(path: &Path) -> Result<Sources, LoadError> {
    let root = path.parent().map(Path::to_path_buf).unwrap_or_default();
    let name = path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().into_owned();
    let file = read_source(path, &root, name)?;
    Ok(Sources { root, files: vec![file] })
}

pub fn read_source(path: &Path, root: &Path, name: String) -> Result<SourceFile, LoadError> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MOST_BYTES as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| unreadable(path, &error))?;
    if bytes.len() > MOST_BYTES {
        return Err(LoadError::unplaced(too_large(path.display())));
    }
    match String::from_utf8(bytes) {
        Ok(text) => Ok(SourceFile::new(name, text)),
        Err(error) => Err(not_utf8(root.into(), name, &error)),
    }
}

pub fn unreadable(path: &Path, error: &std::io::Error) -> LoadError {
    LoadError::unplaced(Diagnostic::unplaced(format_args!("cannot read {}: {error}", path.display())))
}

fn not_utf8(root: PathBuf, name: String, error: &std::string::FromUtf8Error) -> LoadError {
    let start = error.utf8_error().valid_up_to() as u32;
    let origin = Origin { file: 0, start, end: start + char::REPLACEMENT_CHARACTER.len_utf8() as u32 };
    let text = String::from_utf8_lossy(error.as_bytes()).into_owned();
    let diagnostic = Diagnostic::new(origin, "the file is not UTF-8").help("save it again, encoded as UTF-8");
    LoadError::new(Sources { root, files: vec![SourceFile::new(name, text)] }, vec![diagnostic])
}
