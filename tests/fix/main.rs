//! `disproof fix`, through the binary.

mod files;
mod repairs;
#[path = "../support/mod.rs"]
mod support;

use serde_json::Value;
use support::Scratch;

/// A scratch folder whose `model.yaml` is this file of the repository, with each text replaced once.
fn model(path: &str, replacements: &[(&str, &str)]) -> Scratch {
    let here = Scratch::new();
    let mut text = std::fs::read_to_string(support::repo(path)).unwrap();
    for (old, new) in replacements {
        assert!(text.contains(old), "no `{old}` in {path}");
        text = text.replacen(old, new, 1);
    }
    here.write("model.yaml", text);
    here
}

fn titles(edits: &Value) -> Vec<&str> {
    edits.as_array().unwrap().iter().map(|edit| edit["title"].as_str().unwrap()).collect()
}
