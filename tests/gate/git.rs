//! `--baseline git:REF`.

use crate::support::git::{commit, git, repository};
use crate::support::shop::Call::*;
use crate::support::shop::{BY_ORDER, model};
use crate::support::{Run, Scratch};

#[test]
fn the_model_is_compared_with_the_merge_base_from_any_folder() {
    let here = repository();
    let write = |operations: &[_]| here.write("my specs/shop.yaml", model(operations));
    let check = |flags: &str| {
        let mut command = here.command(&["check", "shop.yaml", "--baseline", "git:main"]);
        Run::from(command.args(flags.split_whitespace()).current_dir(here.path("my specs")).output().unwrap())
    };
    let (mail, pay) = (("mail", Repeats, BY_ORDER), ("pay", Repeats, BY_ORDER));
    write(&[pay]);
    commit(&here);
    git(&here, "branch work");
    write(&[mail, pay]);
    commit(&here);
    git(&here, "checkout work");
    check("").exits(0).says("1 already in the baseline");
    check("--requests 1").exits(0);
    write(&[mail, pay]);
    check("").exits(1).says("fails: oblig.mail.idempotency.0: disproven, and new");
    check("--only mail").exits(1);
    check("--only pay").exits(0);
    write(&[("mail", Deduplicated, BY_ORDER)]);
    check("").exits(1).says("fails: oblig.pay.idempotency.0: vanished");
    let status = here.program("git").args(["status", "--short"]).output().unwrap();
    assert_eq!(Run::from(status).stdout, " M \"my specs/shop.yaml\"\n");
}

#[test]
fn a_folder_is_read_whole_as_it_was() {
    let here = repository();
    here.project("distinguishable");
    commit(&here);
    here.run_line("check --baseline git:HEAD").exits(0).says("1 already in the baseline");
    git(&here, "mv .conseqa/spec/operations/greet.yaml .conseqa/spec/operations/welcome.yaml");
    here.run_line("check . --baseline git:HEAD")
        .exits(0)
        .says("is oblig.greet.idempotency.0 in the baseline");
}

#[test]
fn a_moved_model_is_followed_and_a_new_one_has_no_excuse() {
    let here = repository();
    here.shop(&[("pay", Repeats, BY_ORDER)]);
    commit(&here);
    git(&here, "mv model.yaml shop.yaml");
    here.run_line("check shop.yaml --baseline git:main").exits(0);
    here.write("run.json", here.run_line("check shop.yaml --json").stdout);
    here.run_line("merge run.json --baseline git:main").exits(0);
    here.copy("fixtures/faults/credit.yaml", "new.yaml");
    here.run_line("check new.yaml --baseline git:main").exits(1).complains("there is no new.yaml");
}

#[test]
fn a_reference_that_git_cannot_find_is_an_error() {
    for here in [repository(), Scratch::new()] {
        here.shop(&[("pay", Deduplicated, BY_ORDER)]);
        for reference in ["git:nowhere", "git:--help", "git:"] {
            here.check(&format!("--baseline {reference}"))
                .exits(2)
                .complains(&format!("--baseline {reference}:"));
        }
    }
}
