//! Cuts a generated model down to the parts that matter.

use serde_json::Value;

use super::yaml;

/// Removes entries one at a time for as long as `still_shows` holds for the text. That test also gets
/// models that are no longer valid.
pub fn shrink(mut tree: Value, still_shows: impl Fn(&str) -> bool) -> String {
    loop {
        let before = tree.clone();
        shrink_below(&mut tree, "", &still_shows);
        if tree == before {
            return yaml(&tree);
        }
    }
}

fn shrink_below(tree: &mut Value, pointer: &str, still_shows: &impl Fn(&str) -> bool) {
    let children: Vec<String> = match tree.pointer(pointer) {
        Some(Value::Object(map)) => map.keys().cloned().collect(),
        Some(Value::Array(items)) => (0..items.len()).map(|index| index.to_string()).collect(),
        _ => return,
    };
    // From the back, so that users go before what they use, and indices stay right.
    for child in children.iter().rev() {
        let mut smaller = tree.clone();
        match smaller.pointer_mut(pointer) {
            Some(Value::Object(map)) => drop(map.shift_remove(child)),
            Some(Value::Array(items)) => drop(items.remove(child.parse().expect("an index"))),
            _ => unreachable!("it has children"),
        }
        if still_shows(&yaml(&smaller)) {
            *tree = smaller;
        } else {
            shrink_below(tree, &format!("{pointer}/{child}"), still_shows);
        }
    }
}
