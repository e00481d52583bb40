//! Calendar days, in UTC.

use std::fmt;
use std::str::FromStr;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

/// A valid `YYYY-MM-DD`, which sorts as text does.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Date(String);

impl Date {
    pub fn today() -> Self {
        Self::in_days(0)
    }

    pub fn in_days(days: u32) -> Self {
        let time = SystemTime::now() + Duration::from_hours(24) * days;
        Self(humantime::format_rfc3339(time).to_string()[.."YYYY-MM-DD".len()].to_owned())
    }
}

impl FromStr for Date {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match humantime::parse_rfc3339(&format!("{text}T00:00:00Z")) {
            Ok(_) if text.len() == "YYYY-MM-DD".len() => Ok(Self(text.to_owned())),
            _ => Err(format!("`{text}` is not a date; write YYYY-MM-DD, such as 2031-03-31")),
        }
    }
}

impl TryFrom<String> for Date {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl fmt::Display for Date {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_real_iso_days_parse() {
        assert!("2028-02-29".parse::<Date>().is_ok());
        for text in
            ["2027-02-29", "2027-13-01", "01/02/2027", "2027-3-1", "2027-03-01T00:00:00Z", "", "２027-03-01"]
        {
            assert!(text.parse::<Date>().is_err(), "{text}");
        }
    }
}
