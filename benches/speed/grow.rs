//! Conseqa models of any size.

use itertools::Itertools;
use serde_json::{Value, json};

const MARKETPLACE: &str = include_str!("../../fixtures/bench/marketplace.yaml");
/// What each of its ids begins with.
const KINDS: &str = "service schema data object outbox topic machine order reservation op in tx fx read res out intent \
                     handle pool router layout";

/// The marketplace several times over, with nothing shared.
pub fn copies(count: usize) -> String {
    let (head, body) = MARKETPLACE.split_at(MARKETPLACE.find("services:").expect("it has services"));
    let (mut text, mut section, mut is_runtime) = (head.to_owned(), String::new(), false);
    for line in body.lines().chain(["#"]) {
        is_runtime |= line == "runtime:";
        let indent = line.len() - line.trim_start().len();
        if line.is_empty() || indent > if is_runtime { 2 } else { 0 } {
            section.extend([line, "\n"]);
        } else {
            text.extend((0..count).map(|copy| renamed(&section, copy)).chain([format!("{line}\n")]));
            section.clear();
        }
    }
    text
}

fn renamed(text: &str, copy: usize) -> String {
    let words = text.split_inclusive(|next: char| !next.is_alphanumeric() && !"._".contains(next));
    let rename = |word: &str| match word.split_once('.') {
        Some((kind, name)) if KINDS.split(' ').contains(kind) && name.starts_with(char::is_alphabetic) => {
            format!("{kind}.c{copy}_{name}")
        }
        _ => word.to_owned(),
    };
    words.map(rename).collect()
}

/// Each operation credits an account once and passes the message on. The last credits it at every delivery.
pub fn chain(length: usize) -> String {
    let mut model = empty(0);
    for at in 0..length {
        let (input, is_last) = (format!("input:in{at}"), at + 1 == length);
        let mut steps = vec![credit(&mut model, at, &input, !is_last)];
        steps.extend((!is_last).then(|| pass_on(at, &input)));
        add_operation(&mut model, at, steps);
    }
    model.to_string()
}

/// One operation with a branch on each flag of its message, and then a credit that is not deduplicated.
pub fn branches(flags: usize, taken_if: bool) -> String {
    let (mut model, input) = (empty(flags), "input:in0");
    let branch = |flag: usize| {
        let condition = json!({"kind": "eq", "value": field(input, &format!("f{flag}")), "equals": taken_if});
        json!({"kind": "branch", "condition": condition, "then": {"steps": [credit(&mut model, flag, input, true)]}})
    };
    let mut steps = (0..flags).map(branch).collect_vec();
    steps.push(credit(&mut model, flags, input, false));
    add_operation(&mut model, 0, steps);
    model.to_string()
}

fn empty(flags: usize) -> Value {
    let schema = |fields| json!({"kind": "canonical", "completeness": "complete", "fields": fields});
    let mut message = json!({"id": "uuid", "acct": "uuid", "amount": "int"});
    (0..flags).for_each(|flag| message[format!("f{flag}")] = "bool".into());
    json!({
        "dsl": 6, "revision": 1, "services": {"svc": {"kind": "worker"}},
        "schemas": {"Msg": schema(message), "Row": schema(json!({"acct": "uuid", "bal": "int"}))},
        "runtime": {"execution_pools": {"pool": {"member_concurrency": {"kind": "unbounded"}}}},
    })
}

fn field(source: &str, path: &str) -> Value {
    json!({"source": source, "path": path})
}

fn key(source: &str) -> Value {
    json!({"components": [field(source, "id")]})
}

fn credit(model: &mut Value, number: usize, input: &str, is_deduplicated: bool) -> Value {
    let (table, read) = (format!("tab{number}"), format!("r{number}"));
    model["data_models"]["db"]["objects"][&table] = json!({"schema": "Row", "identity": ["acct"]});
    let row =
        json!({"object": table, "predicate": {"kind": "eq", "field": "acct", "value": field(input, "acct")}});
    let roots = [field(&format!("transaction_read:{read}"), "bal"), field(input, "amount")];
    let repeats = match is_deduplicated {
        true => json!({"kind": "deduplicated_by", "key": key(input)}),
        false => json!({"kind": "not_deduplicated"}),
    };
    json!({"kind": "transaction", "transaction": {
        "id": format!("tx{number}"), "data_model": "db", "isolation": "serializable", "idempotency": repeats,
        "steps": [
            {"kind": "read", "bind": read, "target": row, "fields": {"kind": "all"}},
            {"kind": "update", "target": row, "fields": ["bal"], "values": {"kind": "deterministic", "from": roots}},
        ],
    }})
}

fn pass_on(number: usize, input: &str) -> Value {
    let link = json!({"source": key(input), "target": key(&format!("effect:pub{number}"))});
    let (topic, roots) =
        (format!("t{}", number + 1), ["id", "acct", "amount"].map(|path| field(input, path)));
    json!({
        "kind": "execute_effect", "effect_id": format!("pub{number}"),
        "effect": {"kind": "publication", "topic": topic, "schema": "Msg", "idempotency_key_propagation": [link]},
        "values": {"kind": "deterministic", "from": roots},
    })
}

fn add_operation(model: &mut Value, number: usize, mut steps: Vec<Value>) {
    let [name, input, topic] = ["op", "in", "t"].map(|kind| format!("{kind}{number}"));
    let key = key(&format!("input:{input}"));
    steps.push(json!({"kind": "complete"}));
    model["topics"][&topic] =
        json!({"messages": ["Msg"], "message_identity": {"kind": "keyed", "mapping": {"Msg": ["id"]}}});
    model["runtime"]["subscriptions"][&name][&input] =
        json!({"delivery": "at_least_once", "dispatch": {"pool": "pool"}});
    model["operations"][&name] = json!({
        "service": "svc",
        "inputs": {input: {"kind": "subscription", "topic": topic, "messages": {"kind": "all"}}},
        "program": {"steps": steps},
        "requirements": {
            "idempotency": [{"key": key, "result": "unspecified"}],
            "recoverability": [{"key": key, "completion": "guaranteed"}],
        },
    });
}
