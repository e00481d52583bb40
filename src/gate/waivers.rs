//! Waivers: a named person's decision to let a finding through until a date.

use std::path::Path;

use super::date::Date;
use crate::files::FileError;

#[derive(Clone, Debug, PartialEq)]
pub struct Waiver {
    pub id: String,
    /// If given, the waiver holds only while the id has this key.
    pub key: Option<String>,
    pub actor: String,
    pub reason: String,
    /// The last day on which it holds.
    pub expires: Date,
    /// Where it is written, for messages.
    pub place: String,
    /// The ledger never erases a waiver, so there is no point in asking for its removal.
    pub in_ledger: bool,
}

impl Waiver {
    /// Whether it is about this obligation, in date or not.
    pub fn names(&self, id: &str, key: Option<&str>) -> bool {
        self.id == id && (self.key.is_none() || key.is_none() || self.key.as_deref() == key)
    }

    pub fn has_expired(&self, today: &Date) -> bool {
        self.expires < *today
    }
}

/// The waiver of this obligation that lasts longest. It may have expired.
pub fn find<'a>(waivers: &'a [Waiver], id: &str, key: Option<&str>) -> Option<&'a Waiver> {
    waivers.iter().filter(|waiver| waiver.names(id, key)).max_by_key(|waiver| &waiver.expires)
}

pub fn read(path: &Path) -> Result<Vec<Waiver>, FileError> {
    Err(FileError::new(path, "needs the YAML reader"))
}
