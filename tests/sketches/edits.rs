//! A sketch as people save it, and a saved trace after they edit it.

use crate::support::Scratch;
use crate::{SHOP, check};

/// What the trace of the shop does on `edited`.
fn replayed(edited: &str) -> String {
    let here = Scratch::new();
    check(&here, SHOP, "--traces traces").exits(1);
    check(&here, edited, "");
    here.run_line("replay sketch.py traces --json").json()["results"][0]["result"]
        .as_str()
        .unwrap()
        .to_owned()
}

#[test]
fn a_trace_survives_edits_that_leave_the_bug() {
    let edits = [
        ("@request", "# A comment.\n\n\n@request"),
        (
            "    with transaction():\n",
            "    cache.incr('visits')\n    with transaction():\n        sql('select 1')\n",
        ),
        ("available - 1 where sku = :sku\")", "available - 1 where sku = :sku\")\n        sql('select 2')"),
        ("available - 1 where sku", "available - 1 where true and sku"),
        ("def last_copy", "def renamed"),
        ("    start(buy, \"book\")\n", "    start(buy, \"pen\")\n    start(buy, \"book\")\n"),
    ];
    for (old, new) in edits {
        assert_eq!(replayed(&SHOP.replacen(old, new, 1)), "violates", "{new}");
    }
}

#[test]
fn a_fix_blocks_the_trace_or_makes_it_harmless() {
    assert_eq!(
        replayed(&SHOP.replace("from stock where sku = :sku", "from stock where sku = :sku for update")),
        "blocked"
    );
    assert_eq!(
        replayed(&SHOP.replace("available - 1 where", "available - 1 where available > 0 and")),
        "harmless"
    );
}

#[test]
fn the_way_that_a_file_is_saved_changes_nothing() {
    let text = format!("from disproof import *\n{SHOP}");
    let output = |bytes: String| {
        let here = Scratch::new();
        here.write("sketch.py", bytes);
        here.run_line("check sketch.py").exits(1).stdout
    };
    let clean = output(text.clone());
    assert_eq!(output(format!("\u{feff}{}", text.replace('\n', "\r\n"))), clean);
    assert_eq!(output(text.replace("    ", "\t")), clean);
    assert_eq!(output(text.replace("= :sku\")", "= :sku; -- a comment\")")), clean);
    assert_eq!(output(text.replace("buy", "büy")), clean.replace("buy", "büy"));
    let shouted = output(text.replace("update stock set available", "UPDATE \\\"stock\\\" SET Available"));
    assert!(shouted.contains("available 0 → -1"), "{shouted}");
}
