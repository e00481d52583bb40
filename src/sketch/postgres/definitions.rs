//! The part of a schema that goes to the server.
//!
//! A dump can hold statements that reach beyond their database, such as `create role` or `alter database`. So only
//! kinds that stay inside it are sent. A sketch cannot touch a view, or a table with a trigger, rule or policy, so those
//! are left out too.

use super::words::{Word, find, rewritten, words};

pub struct Definition {
    pub text: String,
    pub need: Need,
}

/// Whether a replay can go on if the server refuses a definition, as it may for want of an extension.
#[derive(Debug, PartialEq, Eq)]
pub enum Need {
    /// If it matters, a later one fails too.
    Optional,
    /// Only if the trace does not use this table, which is named without its schema.
    ForTable(String),
    Always,
}

/// Words that may stand between `create` and the kind of object.
const MODIFIERS: [&str; 3] = ["or", "replace", "unlogged"];

pub fn definitions(statements: &[String]) -> Vec<Definition> {
    statements.iter().filter_map(|text| definition(text)).collect()
}

fn definition(text: &str) -> Option<Definition> {
    let words = words(text);
    let opening: Vec<_> =
        words.iter().map(|word| &*word.text).filter(|word| !MODIFIERS.contains(word)).collect();
    let outermost = |wanted: &str| words.iter().position(|word| word.depth == 0 && word.text == wanted);
    let table_after = |word: &str| Some(Need::ForTable(table_name(&words[outermost(word)? + 1..])?));
    let need = match opening[..] {
        // psql would take it for a command.
        _ if opening.contains(&"\\") => return None,
        ["alter", .., "owner", "to", _] if outermost(",").is_none() => return None,
        ["create", "schema", "if", "not", "exists", name, ..] | ["create", "schema", name, ..] => {
            let text = format!("create schema if not exists {name}");
            return (name != "authorization").then_some(Definition { text, need: Need::Optional });
        }
        // Rewritten, a schema's own `uuid_generate_v4` would replace our function.
        ["create", "function", ..] => {
            return Some(Definition { text: text.to_owned(), need: Need::Optional });
        }
        ["create", "table", ..] if outermost("as").is_some() => return None,
        ["create" | "alter", "table", ..] => table_after("table")?,
        ["create", "unique", "index", ..] => table_after("on")?,
        ["create", "index" | "sequence" | "type" | "domain" | "extension" | "collation", ..]
        | ["alter", "sequence" | "type", ..] => Need::Optional,
        ["select", ..] if find(&words, &["set_config"]).is_some() => return None,
        ["insert" | "update" | "delete" | "select" | "with", ..] => Need::Always,
        _ => return None,
    };
    Some(Definition { text: rewritten(text), need })
}

fn table_name(words: &[Word]) -> Option<String> {
    let start = words.iter().position(|word| !["if", "not", "exists", "only"].contains(&&*word.text))?;
    let has_schema = words.get(start + 1).is_some_and(|word| word.text == ".");
    Some(words.get(if has_schema { start + 2 } else { start })?.name())
}
