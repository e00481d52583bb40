//! A ledger with one file for each run.

use std::thread;

use crate::ledger::waive;
use crate::support::Scratch;
use crate::support::git::{commit, git, repository};
use crate::support::shop::BY_ORDER;
use crate::support::shop::Call::*;

const RECORD: &str = "--ledger .disproof/ledger/";

fn files(here: &Scratch) -> usize {
    std::fs::read_dir(here.path(".disproof/ledger")).unwrap().count()
}

#[test]
fn branches_merge_without_a_merge_driver() {
    let here = repository();
    here.shop(&[("mail", Unspecified, BY_ORDER), ("pay", Unspecified, BY_ORDER)]);
    here.check(RECORD).exits(0);
    here.check(RECORD).exits(0);
    assert_eq!(files(&here), 1);
    commit(&here);
    git(&here, "checkout -b other");
    waive(&here, "mail", "").exits(0);
    commit(&here);
    git(&here, "checkout main");
    waive(&here, "pay", "").exits(0);
    commit(&here);
    git(&here, "merge other -m merged");
    here.run_line("ledger").says("(2 waived); debt: 0");
    assert!(files(&here) == 3 && !here.path(".disproof/.gitattributes").exists());
}

#[test]
fn a_file_that_is_moved_into_a_folder_keeps_its_history() {
    let here = Scratch::new();
    here.shop(&[("pay", Deduplicated, BY_ORDER)]);
    here.check("--ledger old.jsonl").exits(0);
    here.write(".disproof/ledger/ledger.jsonl", here.read("old.jsonl"));
    here.shop(&[("pay", Repeats, BY_ORDER)]);
    here.check(RECORD).exits(1).says("regression: oblig.pay");
}

#[test]
fn runs_at_once_take_turns() {
    let here = Scratch::new();
    here.shop(&[("pay", Repeats, BY_ORDER)]);
    thread::scope(|scope| (0..6).for_each(|_| drop(scope.spawn(|| here.check(RECORD).exits(1)))));
    assert_eq!(files(&here), 1);
}
