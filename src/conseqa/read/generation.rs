//! Tells which generation of the format a file is in.

use super::grammar;
use super::place::Place;
use crate::conseqa::model::{Generation, NEWEST_DSL};
use crate::source::Diagnostic;
use crate::source::yaml::Node;

pub fn detect(node: &Node) -> Result<Generation, Diagnostic> {
    refuse_other_files(node)?;
    if let Some(dsl) = node.get("dsl") {
        return versioned(Place::of(dsl));
    }
    let root = Place::of(node);
    let operations: Vec<Place<'_>> = root.get("operations").values().collect();
    let in_operation = |key: &str| operations.iter().find_map(|operation| operation.get(key).given());
    if let Some(flows) = in_operation("flows") {
        let message = "operations with `flows` are older than the catalog generation, and cannot be read";
        return Err(Diagnostic::new(flows.origin, message).help("give each operation one `program`"));
    }
    let catalogs = ["effects", "effect_intents", "transaction_outputs", "transactions"];
    let ordered_topic = root.get("topics").values().any(|topic| topic.get("ordering").is_given());
    Ok(if catalogs.into_iter().any(|key| in_operation(key).is_some()) {
        Generation::Catalog
    } else if ordered_topic || in_operation("execution").is_some() {
        Generation::Inline
    } else if spells_topic_key(root.get("runtime")) {
        Generation::LayeredTopicKey
    } else {
        Generation::Layered
    })
}

fn refuse_other_files(root: &Node) -> Result<(), Diagnostic> {
    let has = |key: &str| root.get(key).is_some();
    let cause = if root.entries().is_none() {
        "this is not a model: a model is a map with keys such as `dsl`, `schemas` and `operations`"
    } else if has("obligations") && !has("operations") {
        "this is a report, not a model"
    } else if has("steps") && !has("operations") {
        "this is a trace, not a model"
    } else if !grammar::MODEL.key_names().any(has) {
        "this is not a model: it has none of a model's keys, such as `dsl`, `revision` or `operations`"
    } else {
        return Ok(());
    };
    Err(Diagnostic::new(root.origin, cause))
}

fn versioned(dsl: Place<'_>) -> Result<Generation, Diagnostic> {
    let message = match dsl.count().map(u8::try_from) {
        Some(Ok(number @ 1..=NEWEST_DSL)) => return Ok(Generation::Dsl(number)),
        Some(_) => format!("`dsl: {}` is not a version that this build of disproof reads", dsl.word()),
        None if dsl.text().is_some() => format!("`dsl` must be a whole number, not `{}`", dsl.word()),
        None => "`dsl` must be a whole number".to_owned(),
    };
    let help = format!("it reads dsl 1 to {NEWEST_DSL}, written without quotes, and models with no `dsl`");
    Err(Diagnostic::new(dsl.origin, message).help(help))
}

fn spells_topic_key(runtime: Place<'_>) -> bool {
    let mut subscriptions = runtime.get("subscriptions").values().flat_map(Place::values);
    runtime.get("topics").values().any(|topic| topic.get("ordering").is_map())
        || subscriptions.any(|entry| entry.get("dispatch").get("routing").get("key").word() == "topic_key")
}
