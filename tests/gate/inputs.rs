//! No output replaces what a command reads.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use crate::support::Scratch;

fn contents(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let of = |path: PathBuf| match fs::read(&path) {
        Ok(bytes) => BTreeMap::from([(path, bytes)]),
        Err(_) => contents(&path),
    };
    entries.flat_map(of).collect()
}

/// Each command must be refused before it prints or writes anything.
#[track_caller]
pub fn refused(here: &Scratch, complaint: &str, lines: &[&str]) {
    let before = contents(here.root());
    for line in lines {
        assert_eq!(here.run_line(line).exits(2).complains(complaint).stdout, "", "{line}");
        assert!(contents(here.root()) == before, "{line}");
    }
}

#[test]
fn no_spelling_of_an_input_is_written() {
    let here = Scratch::new();
    here.fault("credit");
    here.copy("fixtures/faults/credit-waivers.yaml", "waivers.yaml");
    here.write(".disproof/spec.md", "# Credit\n");
    here.check("--report r.json --ledger ledger.jsonl");
    (1..=2)
        .for_each(|n| here.write(&format!("s{n}.json"), here.check(&format!("--json --shard {n}/2")).stdout));
    let lines = [
        "model.yaml --baseline r.json --report r.json",
        "model.yaml --junit nodir/../model.yaml",
        "model.yaml --waivers waivers.yaml --html ./waivers.yaml",
        "model.yaml --ledger ledger.jsonl --sarif ledger.jsonl",
        "model.yaml --ledger new.jsonl --markdown .disproof/spec.md",
        "model.yaml --ledger model.yaml",
        "merge s1.json s2.json --report s1.json",
        "merge s1.json s2.json --report model.yaml",
        "viz model.yaml --report r.json --out a/../r.json",
        "fix model.yaml --out model.yaml",
    ];
    refused(&here, "would be overwritten", &lines);
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink("model.yaml", here.path("link")).unwrap();
        refused(&here, "would be overwritten", &["model.yaml --junit link", "link --junit no/../link"]);
    }
}

#[test]
fn nothing_is_written_into_a_folder_that_is_read_whole() {
    let here = Scratch::new();
    here.project("distinguishable");
    let lines = [
        "check --report .conseqa/spec/operations/report.yaml",
        "check . --report .conseqa/report.json",
        "check .conseqa --traces .conseqa/spec/traces",
        "check --ledger .conseqa/spec/ledger",
        "check --ledger ledger/ --report ledger/report.jsonl",
        "viz --out .conseqa/page.html",
        "cases --out .conseqa/spec/operations",
        "fix --out .conseqa/spec",
    ];
    refused(&here, "which holds only inputs", &lines);
    here.run_line("check . --report report.json").exits(1);
    here.run_line("viz .conseqa/project.yaml").exits(0).complains("Wrote model.html");
}

#[test]
fn traces_and_cases_do_not_replace_each_other() {
    let here = Scratch::new();
    here.fault("credit");
    for _ in 0..2 {
        here.check("--traces traces").exits(1);
        here.run_line("cases model.yaml --out cases").exits(0);
    }
    refused(&here, "holds traces", &["cases model.yaml --out traces"]);
    refused(&here, "holds cases", &["model.yaml --traces cases"]);
}

#[test]
fn a_read_only_file_stays() {
    let here = Scratch::new();
    here.fault("credit");
    here.write("kept", "");
    for name in ["model.yaml", "kept"] {
        let mut permissions = fs::metadata(here.path(name)).unwrap().permissions();
        permissions.set_readonly(true);
        fs::set_permissions(here.path(name), permissions).unwrap();
    }
    refused(&here, "is read-only", &["fix model.yaml --write", "model.yaml --report kept"]);
}
