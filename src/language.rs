//! The one place that tells which language a path is in, and reads it.

use std::path::Path;

use crate::check::Checkable;
use crate::conseqa;
use crate::sketch::Sketch;
use crate::source::LoadError;

pub type AnyModel = Box<dyn Checkable>;

pub fn load(path: &Path) -> Result<AnyModel, LoadError> {
    match load_lenient(path)? {
        (model, None) => Ok(model),
        (_, Some(error)) => Err(error),
    }
}

/// Also gives a model that can be drawn but not checked, with the rules that it breaks.
pub fn load_lenient(path: &Path) -> Result<(AnyModel, Option<LoadError>), LoadError> {
    if is_sketch(path) {
        return Ok((Box::new(Sketch::read(path)?), None));
    }
    let (model, broken_rules) = conseqa::read::load_lenient(path)?;
    Ok((Box::new(model), broken_rules))
}

pub fn is_sketch(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("py"))
}
