//! The diff, `--out` and `--write`.

use crate::model;
use crate::support::Scratch;

const CARD: &str = "models/incidents/01-akash-top-up.yaml";

#[test]
fn the_diff_and_both_flags_give_one_text_that_keeps_every_comment() {
    let here = model(
        "models/webhook.yaml",
        &[("            isolation:", "            # é\n            isolation:")],
    );
    let before = here.read("model.yaml");
    let printed = here.run_line("fix model.yaml --out fixed.yaml --crashes 0").exits(0).stdout;
    assert_eq!(here.read("model.yaml"), before);
    let diff = &printed[printed.find("--- a/model.yaml\n+++ b/model.yaml\n").unwrap()..];
    let patched = diffy::apply(&before, &diffy::Patch::from_str(diff).unwrap()).unwrap();
    assert_eq!(patched, here.read("fixed.yaml"));
    assert!(diff.lines().all(|line| !(line.starts_with('-') && line.contains(['#', '&', '*']))), "{diff}");

    here.run_line("fix model.yaml --write --crashes 0").exits(0);
    assert_eq!(here.read("model.yaml"), patched);
    here.run_line("fix model.yaml").exits(0).says("Nothing to repair").never_says("+++");
}

#[test]
fn a_file_saved_on_windows_stays_one() {
    let here = model(CARD, &[]);
    let windows = |text: String| format!("\u{feff}{}", text.trim_end().replace('\n', "\r\n"));
    here.write("in here/windows.yaml", windows(here.read("model.yaml")));
    here.run_line("fix model.yaml --write").exits(0);
    here.run(&["fix", "in here/windows.yaml", "--write"]).exits(0).says("b/in here/windows.yaml");
    assert_eq!(here.read("in here/windows.yaml"), windows(here.read("model.yaml")));
}

/// A consumer that must finish, in a project that says nothing of delivery.
fn project() -> Scratch {
    let here = Scratch::new();
    let operation = "\
# Greets each new user.
stage: ready_for_assembly
service: mail
inputs:
  signup: {kind: subscription, topic: signups, messages: {kind: all}}
program:
  steps:
  - kind: execute_effect
    effect_id: greet
    effect: {kind: external, name: smtp, identity: {kind: unspecified}, idempotency: distinguishable,
             result_replay: unspecified}
    values: {kind: deterministic, from: []}
  - kind: complete
requirements:
  idempotency: [{key: &user {components: [{source: 'input:signup', path: user}]}, result: unspecified}]
  recoverability: [{key: *user, completion: guaranteed}]
";
    here.write(".conseqa/project.yaml", "format: 10\ndsl: 6\nname: mail\n");
    let files = [
        ("services/mail", "kind: worker\n"),
        ("schemas/User", "kind: canonical\ncompleteness: complete\nfields: {user: uuid}\n"),
        ("topics/signups", "messages: [User]\nmessage_identity: {kind: keyed, mapping: {User: [user]}}\n"),
        ("operations/say%20hello", operation),
    ];
    for (name, text) in files {
        here.write(&format!(".conseqa/spec/{name}.yaml"), text);
    }
    here
}

#[test]
fn a_folder_is_edited_file_by_file_and_gains_the_files_that_it_needs() {
    let here = project();
    let added = ".conseqa/spec/runtime/subscriptions/say%20hello.yaml";
    here.run_line("fix .conseqa --out copy").exits(0).says(&format!("--- /dev/null +++ b/{added}"));
    here.run_line("check copy --require-proven").exits(0);
    here.run_line("fix .conseqa --out copy").exits(2).complains("already holds");
    assert!(!here.path(added).exists());

    here.run_line("fix --write").exits(0);
    here.run_line("check --require-proven").exits(0);
    assert!(here.read(added).contains("delivery: at_least_once"));
    assert!(
        here.read(".conseqa/spec/operations/say%20hello.yaml").starts_with("# Greets each new user.\nstage:")
    );
}

#[test]
fn an_invalid_model_is_left_alone() {
    let here = model(CARD, &[("service: console", "service: consol")]);
    here.run_line("fix model.yaml --out fixed.yaml").exits(2).complains("model.yaml:13");
    assert!(!here.path("fixed.yaml").exists());
}
