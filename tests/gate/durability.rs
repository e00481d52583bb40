use std::thread;

use crate::ledger::{LEDGER, waive};
use crate::support::Scratch;
use crate::support::shop::BY_ORDER;
use crate::support::shop::Call::*;

#[test]
fn runs_at_once_lose_no_entry() {
    let here = Scratch::new();
    let names = ["a", "b", "c", "d", "e", "f", "g", "h"];
    here.shop(&names.map(|name| (name, Repeats, BY_ORDER)));
    thread::scope(|scope| {
        for name in names {
            let here = &here;
            scope.spawn(move || {
                here.check(&format!("--only oblig.{name}. --ledger {LEDGER}")).exits(1);
                for _ in 0..3 {
                    waive(here, name, "").exits(0);
                }
            });
        }
    });
    let ledger = here.read(LEDGER);
    let count = |status: &str| ledger.matches(&format!("\"status\":\"{status}\"")).count();
    assert_eq!(["pending", "failed", "waived"].map(count), [8, 8, 24]);
}

/// A limit on file size cuts a write short at a known point. Its signal kills the process there; with the
/// signal ignored, the write fails as on a full disk.
#[cfg(unix)]
#[test]
fn a_kill_in_mid_write_or_a_full_disk_leaves_every_file_as_it_was() {
    use crate::support::Run;
    let here = Scratch::new();
    let shop = |call| here.shop(&["a", "b", "c", "d"].map(|name| (name, call, BY_ORDER)));
    shop(Repeats);
    here.check(&format!("--report report.json --ledger {LEDGER}")).exits(1);
    let files = || [here.read("report.json"), here.read(LEDGER)];
    let before = files();
    shop(Unspecified);
    for output in ["--report report.json".to_owned(), format!("--ledger {LEDGER}")] {
        let limited = |prelude: &str| {
            let script = format!("{prelude} ulimit -c 0; ulimit -f 1; exec \"$0\" check model.yaml {output}");
            Run::from(
                here.program("sh").args(["-c", &script, env!("CARGO_BIN_EXE_disproof")]).output().unwrap(),
            )
        };
        limited("").exits(-1);
        assert_eq!(files(), before);
        limited("trap '' XFSZ;").exits(2).complains("cannot be written").says("CONDITIONAL");
        assert_eq!(files(), before);
    }
    here.check(&format!("--ledger {LEDGER}")).exits(0);
    assert!(here.read(LEDGER).strip_prefix(&before[1]).is_some_and(|added| added.contains("deferred")));
}
