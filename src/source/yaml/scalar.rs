//! What a scalar means under the core schema of YAML 1.2.

#[derive(Clone, Debug)]
pub struct Scalar {
    pub text: String,
    /// Quotes, a tag or its place as a key make it a string, whatever it looks like.
    pub is_string: bool,
}

impl Scalar {
    pub fn plain(text: &str) -> Self {
        Self { text: text.into(), is_string: false }
    }

    pub fn string(text: &str) -> Self {
        Self { text: text.into(), is_string: true }
    }

    fn bare(&self) -> Option<&str> {
        (!self.is_string).then_some(&self.text)
    }

    pub fn is_null(&self) -> bool {
        matches!(self.bare(), Some("" | "~" | "null" | "Null" | "NULL"))
    }

    pub fn boolean(&self) -> Option<bool> {
        match self.bare()? {
            "true" | "True" | "TRUE" => Some(true),
            "false" | "False" | "FALSE" => Some(false),
            _ => None,
        }
    }

    pub fn integer(&self) -> Option<i128> {
        let text = self.bare()?;
        let (digits, radix) = match text.split_at_checked(2) {
            Some(("0x", digits)) if !digits.starts_with(['+', '-']) => (digits, 16),
            Some(("0o", digits)) if !digits.starts_with(['+', '-']) => (digits, 8),
            _ => (text, 10),
        };
        i128::from_str_radix(digits, radix).ok()
    }

    /// A number that is no 64-bit integer stays text.
    pub fn to_json(&self) -> serde_json::Value {
        match (self.boolean(), self.integer().and_then(|number| i64::try_from(number).ok())) {
            (Some(truth), _) => truth.into(),
            (_, Some(number)) => number.into(),
            _ if self.is_null() => serde_json::Value::Null,
            _ => self.text.as_str().into(),
        }
    }

    /// An integer of any size, or a float.
    pub fn is_number(&self) -> bool {
        let Some(text) = self.bare() else { return false };
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        // Rust also parses `inf` and `nan`, which YAML spells with a dot.
        let is_float = unsigned.starts_with(|it: char| it.is_ascii_digit() || it == '.')
            && unsigned.parse::<f64>().is_ok();
        is_float
            || self.integer().is_some()
            || matches!(unsigned, ".inf" | ".Inf" | ".INF" | ".nan" | ".NaN" | ".NAN")
    }
}
