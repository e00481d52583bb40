use serde_json::{Value, json};

use crate::support::git::{commit, git, repository};
use crate::support::shop::Call::*;
use crate::support::shop::{BY_ORDER, Call, id};
use crate::support::{Run, Scratch};
use crate::{FUTURE, PAST};

pub const LEDGER: &str = ".disproof/ledger.jsonl";

/// Writes the model, and checks it with the ledger.
fn record(here: &Scratch, calls: &[(&str, Call)], flags: &str) -> Run {
    here.shop(&calls.iter().map(|&(name, call)| (name, call, BY_ORDER)).collect::<Vec<_>>());
    here.check(&format!("--ledger {LEDGER} {flags}"))
}

pub fn waive(here: &Scratch, operation: &str, flags: &str) -> Run {
    here.run_line(&format!("ledger waive {} --actor payments --reason accepted {flags}", id(operation)))
}

fn column(here: &Scratch, action: &str, list: &str, key: &str) -> Vec<Value> {
    let output = here.run_line(&format!("ledger {action} --json")).exits(0).json();
    output[list].as_array().unwrap().iter().map(|item| item[key].clone()).collect()
}

fn statuses(here: &Scratch) -> Vec<Value> {
    column(here, "status", "obligations", "status")
}

fn history(here: &Scratch, operation: &str) -> Vec<Value> {
    column(here, &format!("history {}", id(operation)), "entries", "status")
}

fn features(here: &Scratch) -> Vec<Value> {
    column(here, "status", "obligations", "feature")
}

#[test]
fn a_team_adopts_adds_a_bug_waives_expires_fixes_and_regresses() {
    let here = repository();
    record(&here, &[("pay", Repeats)], "--report baseline.json").exits(1);
    let gate = "--baseline baseline.json";
    record(&here, &[("pay", Repeats)], gate).exits(0);
    commit(&here);

    let two_bugs = [("pay", Repeats), ("ship", Repeats)];
    record(&here, &two_bugs, gate).exits(1).says("fails: oblig.ship.idempotency.0");
    waive(&here, "ship", "").exits(0);
    record(&here, &two_bugs, gate).exits(1).says("has no expiry");
    waive(&here, "ship", &format!("--expires {FUTURE}")).exits(0);
    record(&here, &two_bugs, gate).exits(0).says("1 waived");
    assert_eq!(statuses(&here), ["failed", "waived"]);
    waive(&here, "ship", &format!("--expires {PAST}")).exits(0);
    record(&here, &two_bugs, gate).exits(1).says("the waiver by payments expired on 2001-01-01");
    assert_eq!(statuses(&here), ["failed", "failed"]);

    waive(&here, "ship", &format!("--expires {FUTURE}")).exits(0);
    record(&here, &[("pay", Repeats), ("ship", Deduplicated)], gate).exits(0);
    record(&here, &two_bugs, gate).exits(1).says("regression: oblig.ship.idempotency.0");
    let story = "pending failed waived waived waived waived pending discharged failed";
    assert_eq!(history(&here, "ship"), story.split(' ').collect::<Vec<_>>());
}

#[test]
fn two_branches_ledgers_merge_and_one_repays_the_others_debt() {
    let here = repository();
    record(&here, &[("mail", Unspecified), ("pay", Unspecified)], "--feature signup").exits(0);
    commit(&here);
    git(&here, "checkout -b repay");
    record(&here, &[("mail", Deduplicated), ("pay", Unspecified)], "")
        .exits(0)
        .says("due: oblig.mail.idempotency.0");
    commit(&here);
    git(&here, "checkout main");
    waive(&here, "pay", "").exits(0);
    commit(&here);

    git(&here, "merge repay -m merged");
    assert!(!here.read(LEDGER).contains("<<<"));
    assert_eq!(statuses(&here), ["discharged", "waived"]);
    let merged = here.read(LEDGER);
    here.check(&format!("--ledger {LEDGER}")).exits(0).says("Gate: passed");
    assert_eq!(here.read(LEDGER), merged);

    let shuffled: Vec<_> = merged.lines().rev().chain(["======="]).chain(merged.lines()).collect();
    here.write(LEDGER, format!("\u{feff}<<<<<<< HEAD\r\n{}\r\n>>>>>>> repay", shuffled.join("\r\n")));
    assert_eq!(history(&here, "mail"), ["pending", "deferred", "pending", "discharged"]);
}

#[test]
fn debt_passes_keeps_its_key_and_can_be_moved() {
    let here = repository();
    let calls = [("mail", Unspecified), ("pay", Repeats)];
    record(&here, &calls, "--only mail --feature signup").exits(0).says("verified with debt (2 owed");
    assert_eq!(statuses(&here), ["deferred", "pending"]);
    record(&here, &calls, "--only mail --feature other").exits(0);
    here.run_line("ledger debt").says("signup: 2 owed").says("waits for:");
    here.run_line(&format!("ledger move {} --to billing", id("pay"))).exits(0);
    here.run_line("ledger move --from signup --to welcome").exits(0);
    assert_eq!(column(&here, "debt", "features", "key"), ["billing", "welcome"]);
    here.run_line("ledger move --from signup --to welcome").exits(2).complains("no debt under `signup`");
}

#[test]
fn the_feature_key_comes_from_the_first_source_that_has_one() {
    let here = repository();
    here.shop(&[("mail", Unspecified, BY_ORDER)]);
    let key = |variables: &[(&str, &str)], flags: &[&str]| {
        here.write(LEDGER, "");
        let mut command = here.command(&["check", "model.yaml", "--ledger", LEDGER]);
        Run::from(command.args(flags).envs(variables.iter().copied()).output().unwrap()).exits(0);
        features(&here)[0]["key"].clone()
    };
    assert_eq!(key(&[], &[]), "main");
    assert_eq!(key(&[("GITHUB_HEAD_REF", "topic")], &[]), "topic");
    here.write(".disproof/spec.md", "# Billing\nNothing.\n# Welcome mail\nThe operation `mail` sends it.\n");
    assert_eq!(key(&[], &[]), "Welcome mail");
    let label = ("CI_MERGE_REQUEST_LABELS", "bug,disproof:feature=signup");
    assert_eq!(key(&[label], &[]), "signup");
    assert_eq!(key(&[label, ("CI_COMMIT_MESSAGE", "Send mail\n\nCloses #7")], &[]), "#7");
    assert_eq!(key(&[label, ("CI_COMMIT_MESSAGE", "New fixtures #3 <!-- Fixes #1 -->")], &[]), "signup");
    let elsewhere = ("CI_COMMIT_MESSAGE", "Fixes https://example.com/other/lib/issues/9");
    assert_eq!(key(&[elsewhere], &[]), "other/lib#9");
    let github = [("GITHUB_EVENT_PATH", "event.json")];
    for (body, expected) in [(Value::Null, "labelled"), (json!("Fixes #9."), "#9")] {
        let request = json!({ "body": body, "labels": [{ "name": "disproof:feature=labelled" }] });
        here.write("event.json", json!({ "pull_request": request }).to_string());
        assert_eq!(key(&github, &[]), expected);
    }
    assert_eq!(key(&github, &["--feature", "given"]), "given");
}

#[test]
fn without_a_source_debt_joins_its_operations_and_no_key_is_invented() {
    let here = repository();
    record(&here, &[("mail", Unspecified)], "--feature signup").exits(0);
    commit(&here);
    git(&here, "checkout --detach");
    here.shop(&[("mail", Unspecified, &["order_id", "user_id"]), ("pay", Unspecified, BY_ORDER)]);
    here.check(&format!("--ledger {LEDGER} --only mail.idempotency.0")).exits(0);
    let inferred = json!({ "key": "signup", "inferred": true });
    assert_eq!(features(&here), [json!({ "key": "signup" }), inferred, Value::Null]);
}

#[test]
fn a_removed_obligation_is_owed_until_it_is_waived() {
    let here = Scratch::new();
    record(&here, &[("mail", Deduplicated), ("pay", Repeats)], "").exits(1);
    record(&here, &[("mail", Deduplicated)], "")
        .exits(0)
        .says("removed: oblig.pay")
        .says("verified with debt");
    waive(&here, "pay", "").exits(0);
    record(&here, &[("mail", Deduplicated)], "").exits(0).says("Gate: passed");
    waive(&here, "mail", "").exits(2).complains("nothing to waive");
    waive(&here, "typo", "").exits(2).complains("the ledger has no oblig.typo");
}

#[test]
fn history_and_waivers_follow_the_key_when_ids_shift() {
    let here = Scratch::new();
    record(&here, &[("pay", Repeats)], "").exits(1);
    waive(&here, "pay", &format!("--expires {FUTURE}")).exits(0);
    here.shop(&[("pay", Repeats, &["user_id", "order_id"])]);
    let run = here.check(&format!("--ledger {LEDGER}")).exits(1);
    run.says("shifted: oblig.pay.idempotency.1").says("fails: oblig.pay.idempotency.0").never_says("removed");
    assert_eq!(statuses(&here), ["failed", "waived"]);
}

#[test]
fn clean_discharges_only_on_request_and_never_a_failure_of_the_same_model() {
    let here = Scratch::new();
    let search = "--no-proof --requests 1";
    record(&here, &[("pay", Deduplicated)], search).exits(0);
    assert_eq!(statuses(&here), ["inconclusive"]);
    for (flags, grade) in [(search, "bounded"), ("", "proven"), (search, "proven")] {
        record(&here, &[("pay", Deduplicated)], &format!("{flags} --accept-bounded")).exits(0);
        assert_eq!(column(&here, "status", "obligations", "grade"), [grade]);
    }
    record(&here, &[("pay", Repeats)], "").exits(1);
    let run = record(&here, &[("pay", Repeats)], "--crashes 0 --duplicates 0 --requests 1 --accept-bounded");
    run.says("two runs on one model disagree");
    assert_eq!(statuses(&here), ["inconclusive"]);
}

#[test]
fn a_damaged_ledger_is_refused_by_line_and_left_alone() {
    let here = Scratch::new();
    record(&here, &[("pay", Repeats)], "").exits(1);
    for (line, complaint) in
        [("{\"format\":1,\"ti", "is not a ledger entry"), ("{\"format\":2}", "is a ledger entry in format 2")]
    {
        let damaged = here.read(LEDGER).lines().take(2).chain([line]).collect::<Vec<_>>().join("\n");
        here.write(LEDGER, &damaged);
        record(&here, &[("pay", Deduplicated)], "")
            .exits(2)
            .complains(&format!("ledger.jsonl:3: {complaint}"));
        assert_eq!(here.read(LEDGER), damaged);
    }
}

#[test]
fn smaller_bounds_discharge_nothing_even_after_an_edit() {
    let here = Scratch::new();
    here.fault("stock");
    here.check(&format!("--ledger {LEDGER}")).exits(1);
    let before = here.read(LEDGER);
    here.write("model.yaml", here.read("model.yaml") + "# A comment.\n");
    here.check(&format!("--ledger {LEDGER} --requests 1 --accept-bounded"))
        .says("smaller search changes nothing");
    assert!(statuses(&here).contains(&"failed".into()));
    assert!(!here.read(LEDGER)[before.len()..].contains("discharged"));
}

#[test]
fn thousands_of_removed_obligations_are_each_owed_once() {
    const REMOVED: usize = 2000;
    let here = Scratch::new();
    record(&here, &[("pay", Unspecified)], "--feature old").exits(0);
    let last = here.read(LEDGER).lines().last().unwrap().to_owned();
    here.write(
        LEDGER,
        (0..REMOVED).map(|n| last.replace("pay", &format!("pay{n}")) + "\n").collect::<String>(),
    );
    record(&here, &[("mail", Deduplicated)], "").exits(0).says(&format!("{REMOVED} owed in the ledger"));
    assert_eq!(here.read(LEDGER).matches("\"removed\":true").count(), REMOVED);
}
