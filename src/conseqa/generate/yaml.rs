//! Lays a model out for a reader: what fits on a line stays on it. Its strings need no quotes.

use itertools::Itertools;
use serde_json::Value;

const WIDTH: usize = 120;

pub fn yaml(tree: &Value) -> String {
    block(tree, 0).join("\n") + "\n"
}

fn block(value: &Value, indent: usize) -> Vec<String> {
    let entry = |head: String, value: &Value| {
        let line = format!("{head} {}", flow(value));
        if indent + line.len() <= WIDTH || !(value.is_object() || value.is_array()) {
            return vec![line];
        }
        let mut lines = block(value, indent + 2).into_iter();
        let first = if head == "-" { format!("- {}", lines.next().unwrap_or_default()) } else { head };
        std::iter::once(first).chain(lines.map(|line| format!("  {line}"))).collect()
    };
    match value {
        Value::Object(map) if !map.is_empty() => {
            map.iter().flat_map(|(key, value)| entry(format!("{key}:"), value)).collect()
        }
        Value::Array(items) if !items.is_empty() => {
            items.iter().flat_map(|item| entry("-".into(), item)).collect()
        }
        _ => vec![flow(value)],
    }
}

fn flow(value: &Value) -> String {
    match value {
        Value::Object(map) => {
            format!("{{{}}}", map.iter().map(|(key, value)| format!("{key}: {}", flow(value))).join(", "))
        }
        Value::Array(items) => format!("[{}]", items.iter().map(flow).join(", ")),
        Value::String(text) if !text.ends_with('?') => text.clone(),
        _ => value.to_string(),
    }
}
