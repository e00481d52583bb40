//! `disproof init` and `disproof schema`.

mod support;

use support::Scratch;

#[test]
fn init_never_overwrites_a_file() {
    let scratch = Scratch::new();
    scratch.write("model.yaml", "mine");
    scratch.run(&["init"]).exits(2).complains("model.yaml: already exists");
    assert_eq!(scratch.read("model.yaml"), "mine");
    assert_eq!(scratch.root().read_dir().unwrap().count(), 1);
}

#[test]
fn init_writes_where_it_is_told() {
    let scratch = Scratch::new();
    scratch.run(&["init", "my specs/shop.yaml"]).exits(0).says("disproof check 'my specs/shop.yaml'");
    scratch.run(&["init", "my specs"]).exits(0);
    assert_eq!(scratch.read("my specs/model.yaml"), scratch.read("my specs/shop.yaml"));
}

#[test]
fn schema_describes_the_version_that_is_asked_for() {
    let scratch = Scratch::new();
    assert_eq!(scratch.run(&["schema"]).exits(0).json()["properties"]["dsl"]["const"], 6);
    assert_eq!(scratch.run(&["schema", "--dsl", "3"]).exits(0).json()["properties"]["dsl"]["const"], 3);
    scratch.run(&["schema", "--dsl", "7"]).exits(2);
}

#[test]
fn an_invalid_model_ends_with_code_2_and_its_place() {
    let scratch = Scratch::new();
    scratch.run(&["init"]).exits(0);
    scratch.write("model.yaml", scratch.read("model.yaml").replace("topic: payments", "topic: payment_"));
    scratch.check("").exits(2).complains("model.yaml:40:44").complains("did you mean `payments`?");
}

#[test]
fn the_starter_model_has_one_bug_and_fix_repairs_it() {
    let scratch = Scratch::new();
    scratch.run(&["init"]).exits(0).says("disproof check model.yaml");
    let run = scratch.check("--report report.json").exits(1).says("add_to_balance");
    let obligations = scratch.json("report.json")["obligations"].clone();
    assert_eq!(obligations.as_array().unwrap().len(), 1, "{run:?}");
    assert_eq!(obligations[0]["status"], "disproven");
    scratch.run(&["fix", "model.yaml", "--write"]).exits(0);
    scratch.check("--fail-on disproven,hazard").exits(0);
}
