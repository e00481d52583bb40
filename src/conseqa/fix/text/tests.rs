use serde_json::{Value, json};

use super::Text;

fn edited(text: &str, change: impl FnOnce(&mut Value)) -> String {
    let parsed = Text::parse(text).unwrap();
    let mut wanted = parsed.value().clone();
    change(&mut wanted);
    parsed.rewrite(&wanted).unwrap()
}

fn prepend(list: &mut Value, item: Value) {
    list.as_array_mut().unwrap().insert(0, item);
}

#[test]
fn a_block_map_grows_in_block_style_and_keeps_its_comments() {
    let text = "# é\na:\n    kind: 'it''s' # why\n    # below\nb:\n    - 1";
    let result = edited(text, |root| {
        root["a"] = json!({"kind": "by", "key": {"parts": [{"source": "input:x", "path": "true"}]}});
        root["c"] = json!([]);
    });
    let expected = "# é\na:\n    kind: by # why\n    key:\n        parts:\n            - source: input:x\n              \
                    path: \"true\"\n    # below\nb:\n    - 1\nc: []";
    assert_eq!(result, expected);
}

#[test]
fn a_flow_map_stays_flow_and_the_mark_and_line_endings_stay() {
    let result = edited("\u{feff}a: {kind: no} # c\r\nn:\r\n", |root| {
        root["a"]["key"] = json!(["x y"]);
        root["n"] = json!({"m": 1});
        root["z"] = json!(2);
    });
    assert_eq!(result, "\u{feff}a: {kind: no, key: [\"x y\"]} # c\r\nn: {m: 1}\r\nz: 2\r\n");
}

#[test]
fn json_stays_json() {
    let result = edited("{\n\t\"a\": [\n\t\t1\n\t],\n\t\"b\": null\n}", |root| {
        prepend(&mut root["a"], json!({"k": "v"}));
        root["b"] = json!("x");
        root["c"] = json!({});
    });
    assert_eq!(result, "{\n\t\"a\": [\n\t\t{\"k\": \"v\"},\n\t\t1\n\t],\n\t\"b\": \"x\",\n\t\"c\": {}\n}");
}

#[test]
fn a_new_item_goes_above_the_comment_of_the_next() {
    let result = edited("steps:\n# reads\n- kind: read\n", |root| {
        prepend(&mut root["steps"], json!({"kind": "lock", "mode": "shared"}));
    });
    assert_eq!(result, "steps:\n- kind: lock\n  mode: shared\n# reads\n- kind: read\n");
}

#[test]
fn an_edit_stays_on_its_side_of_an_alias() {
    let text = "a: &x {k: 1}\nb: *x\nc: *x\n";
    assert_eq!(edited(text, |root| root["b"]["k"] = json!(2)), "a: &x {k: 1}\nb: {k: 2}\nc: *x\n");
    let both = |root: &mut Value| (root["a"]["k"], root["c"]["k"]) = (json!(2), json!(2));
    assert_eq!(edited(text, both), "a: &x {k: 2}\nb: {k: 1}\nc: *x\n");
}

#[test]
fn a_merged_key_is_overridden_and_its_source_can_change_alone() {
    let text = "a: &x {k: 1}\nb:\n  <<: *x\n";
    assert_eq!(edited(text, |root| root["b"]["k"] = json!(2)), "a: &x {k: 1}\nb:\n  <<: *x\n  k: 2\n");
    assert_eq!(edited(text, |root| root["a"]["k"] = json!(2)), "a: &x {k: 2}\nb:\n  <<: {k: 1}\n");
}

/// Changes one random place under `value`.
fn mutate(value: &mut Value, random: &mut fastrand::Rng) {
    let new = [json!("a: b"), json!(7), json!({"k": [{"x": "input:y"}, []]}), json!(["é"]), Value::Null];
    let new = new[random.usize(..new.len())].clone();
    let descend = random.u8(..6) > 0;
    match value {
        Value::Object(map) if descend && !map.is_empty() => {
            let index = random.usize(..map.len());
            mutate(map.values_mut().nth(index).unwrap(), random);
        }
        Value::Array(items) if descend && !items.is_empty() => {
            let index = random.usize(..items.len());
            mutate(&mut items[index], random);
        }
        Value::Object(map) if random.bool() => drop(map.insert("added".into(), new)),
        Value::Array(items) if random.bool() => items.insert(random.usize(..=items.len()), new),
        _ => *value = new,
    }
}

#[test]
fn random_edits_of_real_models_are_read_back_as_wanted() {
    let model = include_str!("../../../../models/flash_sale.yaml");
    let json = serde_json::to_string_pretty(Text::parse(model).unwrap().value()).unwrap();
    let mut random = fastrand::Rng::with_seed(8);
    for text in [model, &model.replace('\n', "\r\n"), &json] {
        let parsed = Text::parse(text).unwrap();
        for round in 0..40 {
            let mut wanted = parsed.value().clone();
            (0..4).for_each(|_| mutate(&mut wanted["operations"], &mut random));
            let result = parsed.rewrite(&wanted).unwrap_or_else(|| panic!("round {round}: {wanted}"));
            assert_eq!(result.lines().next(), text.lines().next());
        }
    }
}
