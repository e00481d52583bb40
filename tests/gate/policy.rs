use crate::support::Scratch;
use crate::support::shop::BY_ORDER;
use crate::support::shop::Call::*;

#[test]
fn each_word_of_fail_on_selects_its_outcomes() {
    let vacuous = "--no-proof --crashes 0 --duplicates 0";
    let cases = [
        (Repeats, "", [1, 1, 1, 1]),
        (Unspecified, "", [0, 1, 0, 1]),
        (Deduplicated, vacuous, [0, 0, 1, 1]),
        (Deduplicated, "--no-proof --requests 1", [0, 0, 0, 1]),
        (Deduplicated, "--no-proof --max-states 1", [3, 3, 3, 1]),
        (Deduplicated, "", [0, 0, 0, 0]),
    ];
    let here = Scratch::new();
    for (call, flags, codes) in cases {
        here.shop(&[("pay", call, BY_ORDER)]);
        let words = ["disproven", "conditional", "vacuous", "unknown"];
        assert_eq!(words.map(|word| here.check(&format!("{flags} --fail-on {word}")).code), codes, "{flags}");
        assert_eq!(here.check(flags).code, codes[0].max(codes[1]).max(codes[2]));
        assert_eq!(here.check(&format!("{flags} --require-proven")).code, codes[0].max(codes[3]).min(1));
    }
}

#[test]
fn a_hazard_fails_only_when_asked_for() {
    let here = Scratch::new();
    here.copy("models/incidents/23-oscar-lock-order.yaml", "model.yaml");
    let check = |flags: &str| here.check(&format!("--only hazard.deadlock {flags}"));
    check("--report report.json")
        .exits(0)
        .says("HAZARD hazard.deadlock")
        .says("Each waits for the next")
        .says("--fail-on disproven,hazard")
        .says("Gate: passed (1 trace let through)");
    check("--fail-on hazard").exits(1);
    check("--fail-on deadlock").exits(1);
    check("--fail-on lost_work").exits(0);
    check("--fail-on deadlock --baseline report.json").exits(0).says("1 already in the baseline");
    check("--max-states 1").exits(0);
    check("--max-states 1 --fail-on deadlock").exits(3);
}

#[test]
fn a_filter_that_selects_nothing_is_an_error() {
    let here = Scratch::new();
    here.shop(&[("pay", Repeats, BY_ORDER)]);
    here.check("--only refund").exits(2).complains("refund");
    here.check("--fail-on hazard --no-hazards").exits(2).complains("--no-hazards");
    here.check("--fail-on hazard --only oblig.pay").exits(2).complains("--only selects nothing");
    here.check("--fail-on disprooven").exits(2).complains("disproven");
}

#[test]
fn leaving_out_the_runtime_fails_unless_a_ledger_keeps_the_debt() {
    let here = Scratch::new();
    here.fault("credit-no-runtime");
    here.check("--no-hazards").exits(1).says("fails: oblig.credit_account.idempotency.0: conditional");
    here.check("--no-hazards --fail-on disproven").exits(0).says("Gate: passed (1 trace let through)");
    here.check("--no-hazards --ledger ledger/").exits(0).says("(1 owed in the ledger, 1 trace let through)");
    here.check("--no-hazards --ledger ledger/ --fail-on conditional").exits(1);
}

#[test]
fn a_trace_that_no_declaration_could_rule_out_passes_unless_asked_for() {
    let here = Scratch::new();
    here.copy("fixtures/conformance/messaging/check-then-mark-locked.yaml", "model.yaml");
    here.check("--no-hazards").exits(0).says("CONDITIONAL").says("1 trace let through");
    here.check("--no-hazards --fail-on conditional").exits(1);
}

#[test]
fn a_disproof_fails_whatever_is_asked_for() {
    let here = Scratch::new();
    here.fault("credit");
    here.check("--fail-on deadlock").exits(1);
}

#[test]
fn a_model_without_requirements_is_no_pass_in_any_output() {
    let here = Scratch::new();
    here.fault("credit-no-requirements");
    for flags in ["", "--require-proven", "--require-proven --fail-on deadlock"] {
        let run = here.check(&format!("{flags} --json --junit junit --sarif sarif")).exits(2);
        assert_eq!(run.complains("states no requirement").json()["gate"]["standing"], "nothing to check");
        assert!(here.read("junit").contains("<failure") && here.read("sarif").contains("\"error\""));
    }
    here.check("--fail-on disproven").exits(0);
}

#[test]
fn a_lost_update_fails_by_default() {
    let here = Scratch::new();
    here.fault("read-and-write-apart");
    here.check("--only lost_update").exits(1).says("fails: hazard.lost_update");
    here.check("--only lost_update --fail-on deadlock").exits(0).says("1 trace let through");
}
