use crate::support::Scratch;
use crate::support::shop::BY_ORDER;
use crate::support::shop::Call::*;

fn shop() -> Scratch {
    let here = Scratch::new();
    here.shop(&[
        ("mail", Unspecified, BY_ORDER),
        ("pay", Repeats, BY_ORDER),
        ("ship", Deduplicated, BY_ORDER),
    ]);
    here
}

fn shard(here: &Scratch, flags: &str, name: &str) {
    here.write(name, here.check(&format!("--json --shard {flags}")).stdout);
}

#[test]
fn merged_outputs_equal_the_unsharded_ones_even_with_more_shards_than_obligations() {
    let here = shop();
    let outputs = "--report o/report --junit o/junit --sarif o/sarif --markdown o/markdown --traces o";
    let names = ["report", "junit", "sarif", "markdown", "oblig.pay.idempotency.0.json"];
    let written = || names.map(|name| here.read(&format!("o/{name}")));
    let whole = (here.check(outputs).exits(1).stdout, written());
    for count in [1, 2, 7] {
        std::fs::remove_dir_all(here.path("o")).unwrap();
        let files: Vec<_> = (1..=count).rev().map(|index| (index, format!("{index}.json"))).collect();
        files.iter().for_each(|(index, name)| shard(&here, &format!("{index}/{count}"), name));
        let files: Vec<_> = files.into_iter().map(|(_, name)| name).collect();
        let merged = here.run_line(&format!("merge {} {outputs}", files.join(" "))).exits(1);
        assert_eq!((merged.stdout, written()), whole);
    }
}

#[test]
fn shards_that_do_not_belong_together_are_refused() {
    let here = shop();
    shard(&here, "1/2", "1.json");
    here.run_line("merge 1.json").exits(2).complains("missing shard 2/2");
    here.run_line("merge 1.json 1.json").exits(2).complains("both shard 1/2");
    let cases =
        [("2/2 --requests 1", "bounds"), ("2/3", "numbers of shards"), ("2/2 --assume-worst", "flags")];
    for (flags, difference) in cases {
        shard(&here, flags, "2.json");
        here.run_line("merge 1.json 2.json").exits(2).complains(&format!("different {difference}"));
    }
    here.write("model.yaml", here.read("model.yaml").replace('\n', "\r\n"));
    shard(&here, "2/2", "2.json");
    here.run_line("merge 1.json 2.json").exits(1);
    here.write(
        "model.yaml",
        here.read("model.yaml").replace("unspecified, dispatch", "at_most_once, dispatch"),
    );
    shard(&here, "2/2 --report report.json", "2.json");
    here.run_line("merge 1.json 2.json").exits(2).complains("different models");
    here.run_line("merge report.json").exits(2).complains("report.json: is not the output");
    here.check("--shard 0/2").exits(2);
    here.check("--shard 3/2").exits(2);
}

#[test]
fn one_cut_off_shard_keeps_the_whole_from_passing() {
    let here = Scratch::new();
    here.shop(&[("mail", Deduplicated, BY_ORDER), ("pay", Deduplicated, BY_ORDER)]);
    shard(&here, "1/2 --no-proof --no-hazards --requests 1", "1.json");
    shard(&here, "2/2 --no-proof --no-hazards --requests 1 --max-states 1", "2.json");
    here.run_line("merge 1.json 2.json").exits(3).says("--max-states");
}
