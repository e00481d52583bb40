use crate::support::Scratch;
use crate::support::shop::Call::*;
use crate::support::shop::{BY_ORDER, Operation, id};
use crate::{FUTURE, waiver};

/// A folder with both kinds of baseline for this model.
fn with_baselines(operations: &[Operation]) -> Scratch {
    let here = Scratch::new();
    here.shop(operations);
    here.write("before.json", here.check("--json --report report.json").stdout);
    here
}

#[test]
fn only_what_is_new_fails_and_fixes_are_listed() {
    let here = with_baselines(&[("mail", Repeats, BY_ORDER), ("pay", Repeats, BY_ORDER)]);
    for baseline in ["--baseline before.json", "--baseline report.json"] {
        here.shop(&[("mail", Deduplicated, BY_ORDER), ("pay", Repeats, BY_ORDER)]);
        here.check(baseline)
            .exits(0)
            .says("fixed: oblig.mail.idempotency.0: disproven in the baseline, now proven");
        here.shop(&[("mail", Repeats, BY_ORDER), ("pay", Repeats, BY_ORDER), ("ship", Repeats, BY_ORDER)]);
        let run = here.check(baseline).exits(1).says("fails: oblig.ship.idempotency.0: disproven, and new");
        run.says("(1 failing, 2 already in the baseline)");
    }
}

#[test]
fn a_worse_outcome_and_a_lost_proof_fail() {
    let here = with_baselines(&[("mail", Deduplicated, BY_ORDER), ("pay", Unspecified, BY_ORDER)]);
    for baseline in ["--baseline before.json", "--baseline report.json"] {
        here.shop(&[("mail", Deduplicated, BY_ORDER), ("pay", Unspecified, BY_ORDER)]);
        here.check(&format!("{baseline} --fail-on conditional")).exits(0);
        here.check(&format!("{baseline} --no-proof")).exits(0);
        here.shop(&[("mail", Deduplicated, BY_ORDER), ("pay", Repeats, BY_ORDER)]);
        here.check(baseline).exits(1).says("fails: oblig.pay.idempotency.0: disproven, but");
        here.shop(&[("mail", Unspecified, BY_ORDER), ("pay", Unspecified, BY_ORDER)]);
        here.check(baseline).exits(1).says("conditional, but the baseline had a proof");
    }
}

#[test]
fn a_vanished_obligation_fails_until_it_is_waived_but_an_unselected_one_does_not() {
    let here = with_baselines(&[("mail", Deduplicated, BY_ORDER), ("pay", Repeats, BY_ORDER)]);
    here.check("--baseline before.json --only mail").exits(0);
    here.shop(&[("mail", Deduplicated, BY_ORDER), ("pay", Repeats, &[])]);
    here.check("--baseline report.json").exits(1).says("fails: oblig.pay.idempotency.0: vanished");
    here.write("waivers.yaml", format!("waivers:\n{}", waiver(&id("pay"), FUTURE)));
    here.check("--baseline before.json --waivers waivers.yaml").exits(0).never_says("matches nothing");
}

#[test]
fn a_verdict_follows_its_key_when_ids_shift() {
    let here = with_baselines(&[("pay", Repeats, BY_ORDER)]);
    here.shop(&[("pay", Repeats, &["user_id", "order_id"])]);
    let output = here.check("--baseline before.json --json").exits(1).json();
    assert_eq!([&output["results"][0]["gate"], &output["results"][1]["gate"]], ["fails", "known"]);
    assert_eq!(output["gate"]["notices"][0]["kind"], "shifted");
}

#[test]
fn a_cut_off_search_is_neither_a_fix_nor_a_pass() {
    let here = with_baselines(&[("pay", Repeats, BY_ORDER)]);
    here.check("--baseline before.json --max-states 1").exits(3).never_says("fixed");
}

#[test]
fn reports_of_formats_2_to_10_are_read_and_other_files_refused() {
    let here = with_baselines(&[("pay", Repeats, BY_ORDER)]);
    let mut report = here.json("report.json");
    report["obligations"][0]["key"] = serde_json::json!({ "occurrence": 0 });
    for (format, code) in [(2, 0), (10, 0), (11, 2)] {
        report["format"] = format.into();
        here.write("other.json", report.to_string());
        here.check("--baseline other.json").exits(code);
    }
    here.check("--baseline model.yaml").exits(2).complains("model.yaml:1: is not a report");
    here.check("--baseline missing.json").exits(2).complains("missing.json: cannot be read");
}

#[test]
fn smaller_bounds_than_the_baselines_are_refused() {
    let here = Scratch::new();
    here.fault("stock");
    here.write("before.json", here.check("--json --report report.json").exits(1).stdout);
    for baseline in ["before.json", "report.json"] {
        for smaller in
            ["--requests 1", "--crashes 0", "--keys 1", "--faults 1", "--requests 3 --duplicates 0"]
        {
            here.check(&format!("--baseline {baseline} {smaller}"))
                .exits(2)
                .complains("the baseline was checked at");
        }
    }
    here.write("small.json", here.check("--json --requests 1").stdout);
    here.run_line("merge small.json --baseline before.json")
        .exits(2)
        .complains("the baseline was checked at");
    here.edit("report.json", "Outcome: ", "");
    here.check("--baseline report.json --requests 1").never_says("fixed:");
}

#[test]
fn a_report_tells_a_clean_obligation_from_a_conditional_one() {
    let here = Scratch::new();
    here.shop(&[("pay", Deduplicated, BY_ORDER)]);
    here.check("--no-proof --report report.json").exits(0);
    here.shop(&[("pay", Unspecified, BY_ORDER)]);
    here.check("--no-proof --baseline report.json").exits(1).says("conditional, but clean in the baseline");
}

#[test]
fn a_renaming_is_neither_vanished_nor_new_unless_more_has_changed() {
    let here = Scratch::new();
    here.copy("models/webhook.yaml", "model.yaml");
    let gate = "--fail-on hazard";
    here.write("before.json", here.check(&format!("{gate} --json")).exits(1).stdout);
    let check = || here.check(&format!("{gate} --baseline before.json"));
    here.edit("model.yaml", "credit_wallet", "top_up");
    check().exits(0).never_says("vanished").never_says("fixed:");
    here.edit("model.yaml", "on_invoice_paid", "paid");
    check().exits(0).says("is oblig.on_invoice_paid.idempotency.0 in the baseline");
    here.edit("model.yaml", "read_committed", "snapshot");
    check().exits(1).says("vanished");
}
