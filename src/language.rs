//! The one place that tells which language a path is in, and reads it.

use std::path::Path;

use crate::check::Checkable;
use crate::conseqa;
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
    let (model, broken_rules) = conseqa::read::load_lenient(path)?;
    Ok((Box::new(model), broken_rules))
}
