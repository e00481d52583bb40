use crate::support::Scratch;
use crate::support::shop::Call::*;
use crate::support::shop::{BY_ORDER, id};
use crate::{FUTURE, PAST, waiver};

fn buggy_shop(waivers: &str) -> Scratch {
    let here = Scratch::new();
    here.shop(&[("mail", Deduplicated, BY_ORDER), ("pay", Repeats, BY_ORDER)]);
    here.write("waivers.yaml", format!("waivers:\n{waivers}"));
    here
}

#[test]
fn a_waived_disproof_passes_and_keeps_its_status() {
    let here = buggy_shop(&waiver(&id("pay"), FUTURE));
    here.check("--report plain.json").exits(1);
    let run = here.check("--waivers waivers.yaml --report waived.json").exits(0);
    run.says("waived by payments until 2999-12-31: Keys ship soon.").never_says("DISPROVEN");
    assert_eq!(here.read("plain.json"), here.read("waived.json"));
    here.check("--waivers waivers.yaml --verbose").exits(0).says("DISPROVEN");
}

#[test]
fn an_expired_waiver_fails_by_name_even_with_a_baseline() {
    let here = buggy_shop(&waiver(&id("pay"), PAST));
    here.check("--report before.json").exits(1);
    here.check("--baseline before.json").exits(0);
    let run = here.check("--baseline before.json --waivers waivers.yaml").exits(1);
    run.says("oblig.pay.idempotency.0: disproven, and the waiver by payments expired on 2001-01-01 (waivers.yaml:2)");
}

#[test]
fn a_waiver_that_is_needless_or_matches_nothing_is_reported() {
    let here = buggy_shop(&[id("pay"), id("mail"), id("gone")].map(|id| waiver(&id, FUTURE)).concat());
    let run = here.check("--waivers waivers.yaml").exits(0);
    run.says("(waivers.yaml:6) is no longer needed").says("(waivers.yaml:10) matches nothing");
    here.check("--waivers waivers.yaml --only pay").exits(0).never_says("waivers.yaml:6");
}

#[test]
fn a_waiver_with_a_key_lapses_when_ids_shift() {
    let here = buggy_shop(&(waiver(&id("pay"), FUTURE) + "    key: pay_in.order_id\n"));
    here.check("--waivers waivers.yaml").exits(0);
    here.shop(&[("pay", Repeats, &["user_id", "order_id"])]);
    let run = here.check("--waivers waivers.yaml --only pay.idempotency.0").exits(1);
    run.says("has lapsed").says("has shifted to oblig.pay.idempotency.1");
}

#[test]
fn a_faulty_waiver_is_refused_with_its_line() {
    let good = waiver(&id("pay"), FUTURE);
    let cases = [
        (good.replace("    actor: payments\n", ""), "waivers.yaml:2: a waiver needs `actor`"),
        (good.replace("Keys ship soon.", "' '"), "waivers.yaml:4: `reason` is empty"),
        (good.replace("expires", "expirse"), "waivers.yaml:5: unknown key `expirse`"),
        (good.replace(FUTURE, "01/02/2031"), "waivers.yaml:5: `01/02/2031` is not a date"),
        (good.clone() + "    actor: again\n", "waivers.yaml:6:"),
    ];
    for (text, complaint) in cases {
        buggy_shop(&text).check("--waivers waivers.yaml").exits(2).complains(complaint);
    }
}

#[test]
fn a_file_from_windows_reads_the_same_and_an_empty_list_waives_nothing() {
    let here = buggy_shop("");
    here.check("--waivers waivers.yaml").exits(1);
    here.write(
        "waivers.yaml",
        format!("\u{feff}---\nwaivers:\n{}", waiver(&id("pay"), FUTURE)).replace('\n', "\r\n"),
    );
    here.check("--waivers waivers.yaml").exits(0);
}
