//! A baseline or a waiver excuses one bug, not every bug under its id.

use crate::support::Scratch;
use crate::{FUTURE, waiver};

const CREDIT: &str = "oblig.credit_account.idempotency.0";

#[test]
fn a_culprit_that_the_baseline_lacks_is_new() {
    let here = Scratch::new();
    here.fault("credit");
    here.write("before.json", here.check("--json --report report.json").exits(1).stdout);
    for baseline in ["--baseline before.json", "--baseline report.json"] {
        here.fault("credit");
        here.check(baseline).exits(0);
        here.fault("credit-other-bug");
        here.check(baseline).exits(1).says("the baseline lacks the culprit `charge`");
    }
}

#[test]
fn the_printed_waiver_opens_the_gate_for_its_culprits_alone() {
    let here = Scratch::new();
    for name in ["add_to_balance", "'<b> \"x\" #y, [z]'"] {
        here.fault("credit");
        here.edit("model.yaml", "add_to_balance", name);
        let printed = here.check("").exits(1).stdout;
        let pasted = printed[printed.find("waivers:\n").unwrap()..].split("\n\n").next().unwrap();
        here.write("waivers.yaml", pasted);
        here.check("--waivers waivers.yaml").exits(0).says("1 waived");
        here.fault("credit-other-bug");
        here.check("--waivers waivers.yaml").exits(1).says("does not name the culprit `charge`");
    }
}

#[test]
fn a_waiver_in_the_ledger_is_for_the_culprits_of_its_day() {
    let here = Scratch::new();
    here.fault("credit");
    let waive = format!("ledger waive {CREDIT} --actor bank --reason known --expires {FUTURE}");
    for model in ["credit", "credit-other-bug"] {
        here.fault(model);
        here.check("--ledger .disproof/ledger/").exits(1);
        here.run_line(&waive).exits(0);
        here.check("--ledger .disproof/ledger/").exits(0);
    }
}

#[test]
fn a_stopped_search_for_further_culprits_is_no_pass() {
    let here = Scratch::new();
    here.fault("credit");
    here.write("waivers.yaml", format!("waivers:\n{}", waiver(CREDIT, FUTURE)));
    let mut run = here.check("--json").exits(1).json();
    for (cut_short, code) in [(false, 0), (true, 3)] {
        run["results"][0]["cut_short"] = cut_short.into();
        here.write("run.json", run.to_string());
        here.run_line("merge run.json --waivers waivers.yaml").exits(code);
    }
}

/// `credit.yaml`, with the repeated call of `credit-other-bug.yaml` as well.
fn two_bugs(here: &Scratch) {
    here.fault("credit-other-bug");
    let model = here.read("model.yaml");
    let keyed = model.lines().find(|line| line.contains("deduplicated_by")).unwrap();
    here.edit("model.yaml", keyed, "          idempotency: {kind: not_deduplicated}");
}

#[test]
fn an_excuse_that_names_no_culprit_holds_only_while_there_is_one() {
    let here = Scratch::new();
    here.fault("credit");
    here.write("waivers.yaml", format!("waivers:\n{}", waiver(CREDIT, FUTURE)));
    here.check("--report report.json").exits(1);
    here.edit("report.json", "Outcome: ", "");
    for gate in ["--waivers waivers.yaml", "--baseline report.json"] {
        here.fault("credit");
        here.check(gate).exits(0);
        two_bugs(&here);
        here.check(gate).exits(1).says("2 culprits");
    }
}
