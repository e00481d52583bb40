//! The id of an obligation or hazard.

use std::borrow::Borrow;
use std::fmt;
use std::ops::Deref;

use serde::{Deserialize, Serialize};

const HAZARD_PREFIX: &str = "hazard.";

/// Such as `oblig.charge.idempotency.0` or `hazard.deadlock.shop`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct ClaimId(String);

impl ClaimId {
    pub fn of_hazard(kind: &str, subject: &str) -> Self {
        Self(format!("{HAZARD_PREFIX}{kind}.{subject}"))
    }

    /// Whether it starts as an id does.
    pub fn is_well_formed(&self) -> bool {
        self.is_hazard() || self.0.starts_with("oblig.")
    }

    pub fn is_hazard(&self) -> bool {
        self.0.starts_with(HAZARD_PREFIX)
    }

    /// Without its index, if it has one: what stays the same when requirements shift within their list.
    pub fn family(&self) -> &str {
        match self.0.rsplit_once('.') {
            Some((family, index)) if !self.is_hazard() && index.parse::<usize>().is_ok() => family,
            _ => self,
        }
    }

    pub fn as_str(&self) -> &str {
        self
    }
}

impl Deref for ClaimId {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl Borrow<str> for ClaimId {
    fn borrow(&self) -> &str {
        self
    }
}

impl AsRef<str> for ClaimId {
    fn as_ref(&self) -> &str {
        self
    }
}

impl fmt::Display for ClaimId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(out)
    }
}

impl From<String> for ClaimId {
    fn from(text: String) -> Self {
        Self(text)
    }
}

impl From<&str> for ClaimId {
    fn from(text: &str) -> Self {
        Self(text.to_owned())
    }
}

impl PartialEq<str> for ClaimId {
    fn eq(&self, other: &str) -> bool {
        self.0 == other
    }
}

impl PartialEq<&str> for ClaimId {
    fn eq(&self, other: &&str) -> bool {
        self.0 == *other
    }
}

impl PartialEq<String> for ClaimId {
    fn eq(&self, other: &String) -> bool {
        self.0 == *other
    }
}
