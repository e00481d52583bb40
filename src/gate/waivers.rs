//! Waivers: a named person's decision to let a finding through until a date.

use std::path::Path;

use itertools::Itertools;

use super::date::Date;
use crate::finding::ClaimId;
use crate::source::files::{self, FileError};
use crate::source::yaml::{self, Node};
use crate::source::{Diagnostic, nearest};
use crate::source::{SourceFile, Sources};

#[derive(Clone, Debug, PartialEq)]
pub struct Waiver {
    pub id: ClaimId,
    /// If given, the waiver holds only while the id has this key.
    pub key: Option<String>,
    /// If there are none, the waiver holds only while its finding has at most one.
    pub culprits: Vec<String>,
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

    /// `culprit` is `None` for a finding without a trace. It `is_alone` if no other needs an excuse.
    pub fn covers(&self, culprit: Option<&str>, is_alone: bool) -> bool {
        if self.culprits.is_empty() {
            is_alone
        } else {
            self.culprits.iter().any(|name| Some(&**name) == culprit)
        }
    }

    pub fn has_expired(&self, today: &Date) -> bool {
        self.expires < *today
    }
}

/// The waiver of this obligation that lasts longest. It may have expired.
pub fn find<'a>(waivers: &'a [Waiver], id: &str, key: Option<&str>) -> Option<&'a Waiver> {
    waivers.iter().filter(|waiver| waiver.names(id, key)).max_by_key(|waiver| &waiver.expires)
}

/// A waiver file for these ids, each with its key and its culprits. `None` if there are none.
pub fn to_paste<'a>(
    failures: impl Iterator<Item = (&'a ClaimId, Option<&'a str>, Vec<&'a str>)>,
) -> Option<String> {
    const DAYS: u32 = 30;
    let expires = Date::in_days(DAYS);
    let mut items = String::new();
    for (id, key, culprits) in failures {
        items += &format!("  - id: {}\n", quoted(id));
        items.extend(key.filter(|key| !key.is_empty()).map(|key| format!("    key: {}\n", quoted(key))));
        if !culprits.is_empty() {
            items += &format!("    culprits: [{}]\n", culprits.into_iter().map(quoted).join(", "));
        }
        items += &format!("    actor: YOUR_NAME\n    reason: WHY_IT_CAN_WAIT\n    expires: {expires}\n");
    }
    (!items.is_empty()).then(|| format!("waivers:\n{items}"))
}

/// YAML for a text, in ASCII and letters alone, so that it survives a terminal.
fn quoted(text: &str) -> String {
    let is_word = text.starts_with(char::is_alphabetic)
        && text.chars().all(|c| c.is_alphanumeric() || "_.-".contains(c));
    if is_word && !text.eq_ignore_ascii_case("null") {
        return text.to_owned();
    }
    let escape = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        _ if c == ' ' || c.is_ascii_graphic() || c.is_alphanumeric() => c.into(),
        _ => format!("\\U{:08X}", u32::from(c)),
    };
    format!("\"{}\"", text.chars().map(escape).join(""))
}

pub fn read(path: &Path) -> Result<Vec<Waiver>, FileError> {
    let file = SourceFile::new(String::new(), files::read_text(path)?);
    let sources = Sources { files: vec![file], ..Sources::default() };
    let line = |origin| sources.locate(origin).line as usize;
    let refuse = |flaw: Diagnostic| {
        let message = flaw.message + &flaw.help.map(|help| format!("; {help}")).unwrap_or_default();
        FileError::at_line(path, flaw.origin.map_or(1, line), message)
    };
    let root = yaml::parse(0, &sources.files[0].text).map_err(|mut flaws| refuse(flaws.swap_remove(0)))?;
    let place = |item: &Node| format!("{}:{}", path.display(), line(item.origin));
    items(&root)
        .and_then(|items| items.iter().map(|item| waiver(item, place(item))).collect())
        .map_err(refuse)
}

fn items(root: &Node) -> Result<&[Node], Diagnostic> {
    let not_a_list = |node: &Node| Diagnostic::new(node.origin, "expected a list under the key `waivers`");
    require_known_keys(root, &["waivers", "format"])?;
    if let Some(format) = root.get("format").filter(|format| format.text() != Some("1")) {
        return Err(Diagnostic::new(format.origin, "this version reads only waivers in format 1"));
    }
    let list = root.get("waivers").ok_or_else(|| not_a_list(root))?;
    if list.is_null() { Ok(&[]) } else { list.items().ok_or_else(|| not_a_list(list)) }
}

fn waiver(item: &Node, place: String) -> Result<Waiver, Diagnostic> {
    require_known_keys(item, &["id", "actor", "reason", "expires", "key", "culprits"])?;
    let node =
        |key| item.get(key).ok_or_else(|| Diagnostic::new(item.origin, format!("a waiver needs `{key}`")));
    let text = |key| {
        let node = node(key)?;
        let text = node.text().map(str::trim).filter(|text| !text.is_empty());
        text.map(str::to_owned)
            .ok_or_else(|| Diagnostic::new(node.origin, format!("`{key}` is empty, or is not text")))
    };
    let day = node("expires")?;
    Ok(Waiver {
        id: text("id")?.into(),
        key: item.get("key").map(|_| text("key")).transpose()?,
        culprits: item.get("culprits").map(culprits).transpose()?.unwrap_or_default(),
        actor: text("actor")?,
        // YAML's block styles keep line breaks, which no output has room for.
        reason: text("reason")?.split_whitespace().join(" "),
        expires: text("expires")?.parse().map_err(|flaw| Diagnostic::new(day.origin, flaw))?,
        place,
        in_ledger: false,
    })
}

fn culprits(list: &Node) -> Result<Vec<String>, Diagnostic> {
    let items = list.items().unwrap_or(std::slice::from_ref(list));
    let names: Option<Vec<_>> = items.iter().map(|item| item.text().map(str::to_owned)).collect();
    names
        .filter(|names| !names.is_empty())
        .ok_or_else(|| Diagnostic::new(list.origin, "`culprits` must list at least one culprit, as text"))
}

fn require_known_keys(map: &Node, known: &[&str]) -> Result<(), Diagnostic> {
    let Some(stranger) = map.entries().into_iter().flatten().find(|entry| !known.contains(&entry.name()))
    else {
        return Ok(());
    };
    let flaw = Diagnostic::new(stranger.key.origin, format!("unknown key `{}`", stranger.name()));
    Err(flaw
        .help(format!("the keys are {}", known.join(", ")))
        .suggest(nearest(stranger.name(), known.iter().copied())))
}
