//! A trace in the Informal Trace Format, which Quint and Apalache tools read.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde_json::{Value, json};

use crate::finding::trace::{Fields, ItemKind, Step, Trace};

/// The version of our variables and their types.
const LAYOUT: &str = "1";
const ITEMS: &str = "Str -> (Str -> Str)";
const ITEM_VARIABLES: [(ItemKind, &str); 5] = [
    (ItemKind::Row, "rows"),
    (ItemKind::Uncommitted, "uncommitted"),
    (ItemKind::Lock, "locks"),
    (ItemKind::InFlight, "in_flight"),
    (ItemKind::Commit, "commits"),
];
const SKETCH_VARIABLES: [(ItemKind, &str); 2] = [(ItemKind::Cached, "cache"), (ItemKind::Call, "calls")];
const STEP_VARIABLES: [(&str, &str); 5] = [
    ("mbt::actionTaken", "Str"),
    ("actor", "Str"),
    ("description", "Str"),
    ("fault", "Bool"),
    ("clash", "Bool"),
];

type Items<'a> = BTreeMap<(ItemKind, &'a str), Option<&'a Fields>>;

/// State 0 comes before the first step, and state N after step N.
pub fn document(trace: &Trace) -> Value {
    let mut items = initial_items(trace);
    let of_sketch = SKETCH_VARIABLES.into_iter().filter(|_| trace.scenario.is_some());
    let variables = ITEM_VARIABLES.into_iter().chain(of_sketch).collect_vec();
    let mut states = vec![state(0, None, false, &items, &variables)];
    for (index, step) in trace.steps.iter().enumerate() {
        items.extend(step.changes.iter().map(|change| ((change.kind, &*change.item), change.after.as_ref())));
        states.push(state(index + 1, Some(step), trace.clash.contains(&index), &items, &variables));
    }
    let types = STEP_VARIABLES.into_iter().chain(variables.iter().map(|&(_, name)| (name, ITEMS)));
    json!({
        "#meta": {
            "format": "ITF",
            "format-description": "https://apalache-mc.org/docs/adr/015adr-trace.html",
            "source": trace.obligation,
            "status": "violation",
            "description": trace.conclusion,
            "disproof-format": LAYOUT,
            "varTypes": types.clone().collect::<BTreeMap<_, _>>(),
        },
        "vars": types.map(|(name, _)| name).collect_vec(),
        "states": states,
    })
}

/// An item starts as its first change finds it.
fn initial_items(trace: &Trace) -> Items<'_> {
    let changes = trace.steps.iter().flat_map(|step| &step.changes);
    let mut items = Items::new();
    for change in changes {
        items.entry((change.kind, &change.item)).or_insert(change.before.as_ref());
    }
    items
}

fn state(
    index: usize,
    step: Option<&Step>,
    clash: bool,
    items: &Items<'_>,
    variables: &[(ItemKind, &str)],
) -> Value {
    let mut state = json!({
        "#meta": { "index": index },
        "mbt::actionTaken": step.map_or(json!("init"), |step| json!(step.name.kind)),
        "actor": step.map_or("", |step| &step.actor),
        "description": step.map_or("", |step| &step.description),
        "fault": step.is_some_and(|step| step.fault),
        "clash": clash,
    });
    for &(wanted, variable) in variables {
        let of_kind = items.iter().filter(|((kind, _), _)| *kind == wanted);
        // Fields are a map too: a record with a field named `tag` would be read as a variant.
        let entries = of_kind.filter_map(|((_, item), fields)| {
            Some(json!([item, { "#map": (*fields)?.iter().collect_vec() }]))
        });
        state[variable] = json!({ "#map": entries.collect_vec() });
    }
    state
}
