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

#[test]
fn the_starter_sketch_has_one_bug_and_its_comment_repairs_it() {
    let scratch = Scratch::new();
    scratch.run(&["init", "wallet.py"]).exits(0).says("disproof check wallet.py");
    scratch.run(&["check", "wallet.py"]).exits(1).says("DISPROVEN oblig.never_overdrawn");
    scratch.edit("wallet.py", "accounts where id = :account\"", "accounts where id = :account for update\"");
    scratch.run(&["check", "wallet.py", "--fail-on", "disproven,vacuous,hazard"]).exits(0);
}

#[test]
fn a_starter_sketch_stands_on_any_schema() {
    let dump = std::fs::read_to_string(support::repo("fixtures/postgres/dump.sql")).unwrap();
    for (schema, used) in [
        (&*dump, "insert into users (email)"),
        ("create table \"user\" (\"Full Name\" text not null, at timestamptz not null)", "Full Name"),
        ("create table t (n int not null check (n > 5))", "insert into disproof_example"),
    ] {
        let scratch = Scratch::new();
        scratch.write("my \"dump\".sql", schema);
        scratch.run(&["init", "specs/shop.py", "--schema", "my \"dump\".sql"]).exits(0);
        assert!(scratch.read("specs/shop.py").contains(used), "{}", scratch.read("specs/shop.py"));
        scratch.run(&["check", "specs/shop.py"]).exits(1).says("DISPROVEN oblig.created_once");
        scratch.edit("specs/shop.py", "# To repair the bug, start with: ", "");
        scratch.run(&["check", "specs/shop.py"]).exits(0);
    }
}

#[test]
fn a_bad_schema_starts_no_sketch() {
    let scratch = Scratch::new();
    scratch.write("broken.sql", "create table t (n int);\ncreate tabel u ();");
    scratch.write("empty.sql", "");
    scratch.run(&["init", "shop.py", "--schema", "broken.sql"]).exits(2).complains("broken.sql:2");
    scratch.run(&["init", "shop.py", "--schema", "empty.sql"]).exits(2).complains("declares no table");
    scratch.run(&["init", "shop.py", "--schema", "missing.sql"]).exits(2).complains("missing.sql");
    scratch.run(&["init", "--schema", "empty.sql"]).exits(2).complains("name a .py file");
    assert_eq!(scratch.root().read_dir().unwrap().count(), 2);
}
