//! Seeded changes to a model, for property tests. A model is held as JSON, which is also YAML.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::source::yaml;

/// The document with its aliases written out.
pub fn to_json(text: &str) -> Value {
    yaml::parse(0, text).unwrap().to_json()
}

/// A JSON pointer to each value below the root, with the nearest key above it.
fn places(value: &Value, pointer: &str, key: &str, found: &mut Vec<(String, String)>) {
    let entries = value.as_object().into_iter().flatten();
    let entries =
        entries.map(|(key, child)| (key.replace('~', "~0").replace('/', "~1"), key.as_str(), child));
    let items =
        value.as_array().into_iter().flatten().enumerate().map(|(at, child)| (at.to_string(), key, child));
    for (part, key, child) in entries.chain(items) {
        let below = format!("{pointer}/{part}");
        places(child, &below, key, found);
        found.push((below, key.to_owned()));
    }
}

/// Changes one value. Most changes keep the shape right, so that they reach the rules and the checker.
pub fn mutate(model: &mut Value, rng: &mut Rng) {
    let mut found = Vec::new();
    places(model, "", "", &mut found);
    let Some((pointer, key)) = rng.choice(&found) else { return };
    let alike: Vec<_> = found.iter().filter(|(_, other)| other == key).collect();
    let donors =
        [rng.choice(alike), rng.choice(&found)].map(|it| model.pointer(&it.unwrap().0).unwrap().clone());
    let [alike, any] = donors;
    let target = model.pointer_mut(pointer).unwrap();
    match (rng.u8(..10), &mut *target) {
        (0, _) => *target = any,
        (1, _) => {
            *target =
                rng.choice([json!(null), json!([]), json!({}), json!(""), json!(0), json!(true)]).unwrap()
        }
        (2..=4, Value::Array(items)) if !items.is_empty() => drop(items.remove(rng.usize(..items.len()))),
        (5, Value::Array(items)) if !items.is_empty() => items.push(items[rng.usize(..items.len())].clone()),
        (6..=7, Value::Array(items)) => rng.shuffle(items),
        (2..=4, Value::Object(entries)) if !entries.is_empty() => {
            let key = rng.choice(entries.keys()).unwrap().clone();
            let value = entries.shift_remove(&key).unwrap();
            entries.extend(rng.bool().then(|| (any.as_str().map_or(key + "s", str::to_owned), value)));
        }
        (_, Value::String(word)) => *target = other_word(word, rng).unwrap_or(alike),
        _ => *target = alike,
    }
}

/// Another of the words that may stand where this one does.
fn other_word(word: &str, rng: &mut Rng) -> Option<Value> {
    const FAMILIES: [&[&str]; 8] = [
        &["read_committed", "snapshot", "serializable", "unspecified"],
        &["at_most_once", "at_least_once", "unspecified"],
        &["distinguishable", "identical_per_identity", "side_effect_free", "unspecified"],
        &["terminal", "retryable", "unspecified"],
        &["shared", "exclusive"],
        &["resumable", "guaranteed"],
        &["successor", "monotonic_after"],
        &["string", "bool", "int", "decimal", "uuid", "timestamp", "int?", "uuid?", "[int]"],
    ];
    let families: Vec<&[&str]> = FAMILIES.into_iter().filter(|family| family.contains(&word)).collect();
    rng.choice(families).and_then(|family| rng.choice(family)).map(|word| json!(word))
}

/// Deletes, repeats or replaces a few characters, as a slip in an editor would.
pub fn garble(text: &str, rng: &mut Rng) -> String {
    const SLIPS: [&str; 18] = [
        "", "\n", "\t", " ", ":", "- ", "{", "]", "&a ", "*a", "\"", "#", "é", "\r", "? ", "|", "!",
        "\n---\n",
    ];
    let start = text.floor_char_boundary(rng.usize(..=text.len()));
    let end = text.floor_char_boundary(start + rng.usize(..6));
    format!("{}{}{}", &text[..start], rng.choice(SLIPS).unwrap(), &text[end..])
}

/// Puts the keys of every map in a random order.
pub fn shuffle_keys(value: &mut Value, rng: &mut Rng) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| shuffle_keys(item, rng)),
        Value::Object(map) => {
            let mut entries: Vec<_> = std::mem::take(map).into_iter().collect();
            rng.shuffle(&mut entries);
            entries.iter_mut().for_each(|(_, child)| shuffle_keys(child, rng));
            map.extend(entries);
        }
        _ => {}
    }
}

/// Replaces a name wherever it is a key, a value, or the id of a source such as `input:ID`.
pub fn rename(value: &Value, old: &str, new: &str) -> Value {
    let text = |text: &str| match text.strip_suffix(old) {
        Some(kind) if kind.is_empty() || kind.ends_with(':') => format!("{kind}{new}"),
        _ => text.to_owned(),
    };
    match value {
        Value::String(word) => text(word).into(),
        Value::Array(items) => items.iter().map(|item| rename(item, old, new)).collect(),
        Value::Object(map) => map.iter().map(|(key, child)| (text(key), rename(child, old, new))).collect(),
        _ => value.clone(),
    }
}
