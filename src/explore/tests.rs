//! The explorer must say what a check says, from wherever a walk stands.

use std::collections::HashSet;
use std::path::Path;

use serde_json::Value;

use super::questions::Question;
use super::*;
use crate::check::walk::Sought;
use crate::language::{self, AnyModel};
use crate::search::Settings;

const SKETCHES: [&str; 9] = [
    "concurrency/deadlock_victim",
    "concurrency/insert_where_not_exists",
    "faults/call_times_out",
    "faults/clock_jump",
    "faults/job_delivery",
    "faults/lease",
    "faults/replica",
    "faults/spin_lock",
    "faults/timer_rounds",
];

fn load(path: &str) -> AnyModel {
    language::load(&Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap()
}

fn models() -> impl Iterator<Item = AnyModel> {
    let sketches = SKETCHES.iter().map(|name| format!("fixtures/sketches/{name}.py"));
    sketches.chain(["models/flash_sale.yaml".into(), "models/webhook.yaml".into()]).map(|path| load(&path))
}

fn traces(model: &dyn Checkable) -> Vec<Trace> {
    check::check(model, &Options::default())
        .unwrap()
        .results
        .into_iter()
        .flat_map(|finding| finding.traces)
        .collect()
}

fn saved(model: &dyn Checkable, trace: &Trace) -> SavedTrace {
    SavedTrace { name: "saved.json".into(), trace: trace.clone(), replay: model.replay(trace).unwrap() }
}

fn question(explorer: &Explorer<'_>, claim: &str, path: &str, step: Option<usize>) -> Question {
    let (model, step) = (explorer.setting.digest.clone(), step.map(|step| step.to_string()));
    Question { claim: claim.into(), model, path: path.into(), step }
}

fn texts<'v>(list: &'v Value, key: &str) -> Vec<&'v str> {
    list.as_array().unwrap().iter().map(|item| item[key].as_str().unwrap()).collect()
}

#[test]
fn from_each_step_of_a_trace_its_next_step_is_offered_and_a_violation_is_found() {
    let mut count = 0;
    for model in models() {
        for trace in traces(&*model) {
            let explorer = Explorer::new(&*model, &Options::default(), &[saved(&*model, &trace)]).unwrap();
            let Saved { claim, path, .. } = &explorer.setting.saved[0];
            let whole = explorer.walk(&question(&explorer, claim, path, None)).unwrap();
            assert_eq!(whole["violates"], claim.as_str());
            assert_eq!(whole["ways"], serde_json::json!([]));
            for step in (0..whole["step"].as_u64().unwrap() as usize).rev().step_by(2) {
                let asked = question(&explorer, claim, path, Some(step));
                let here = explorer.walk(&asked).unwrap();
                let ways = texts(&here["ways"], "path");
                let leads_on = |way: &&str| format!("{path}.").starts_with(&format!("{way}."));
                assert!(
                    ways.is_empty() || ways.iter().any(leads_on),
                    "{claim}: {path} after {step} is none of {ways:?}"
                );
                let sought = explorer.search(&asked).unwrap();
                let found =
                    sought["path"].as_str().unwrap_or_else(|| panic!("{claim} after {step}: {sought}"));
                assert_eq!(
                    explorer.walk(&question(&explorer, claim, found, None)).unwrap()["violates"],
                    claim.as_str()
                );
                count += 1;
            }
        }
    }
    assert!(count > 100, "{count}");
}

/// Tries every way on, unless there are too many.
fn can_violate(walks: &dyn Walks, path: &[Token], allowance: &mut u32) -> Option<bool> {
    *allowance = allowance.checked_sub(1)?;
    let ways = walks.ways(path).unwrap();
    if ways.iter().any(|way| way.violates.is_some()) {
        return Some(true);
    }
    ways.iter().try_fold(false, |found, way| {
        Some(found || can_violate(walks, &[path, &way.moves].concat(), allowance)?)
    })
}

#[test]
fn a_search_from_a_random_place_agrees_with_trying_every_way() {
    let (mut random, mut answers) = (fastrand::Rng::with_seed(18), Vec::new());
    for model in models() {
        let explorer = Explorer::new(&*model, &Options::default(), &[]).unwrap();
        let compiled = model.compile().unwrap();
        for claim in traces(&*model).into_iter().map(|trace| trace.obligation).unique() {
            let walks = compiled.walks(std::slice::from_ref(&claim), &explorer.options).unwrap();
            let (mut path, mut places) = (Vec::new(), Vec::new());
            while let Some(way) = random.choice(walks.ways(&path).unwrap()).filter(|_| path.len() < 40) {
                places.push(path.clone());
                path.extend(way.moves);
            }
            for place in places.iter().skip(1).rev().take(6) {
                let Some(expected) = can_violate(&*walks, place, &mut 30) else { break };
                match walks.search(place, &Settings::default()).unwrap() {
                    Sought::Found(found) => {
                        assert!(expected && found.starts_with(place), "{claim}: {found:?} from {place:?}");
                        assert_eq!(walks.tell(&found).unwrap().violates, Some(claim.clone()));
                    }
                    Sought::Nothing => assert!(!expected, "{claim}: nothing from {place:?}"),
                    Sought::Cut(cutoff) => panic!("{claim}: {cutoff:?} from {place:?}"),
                }
                answers.push(expected);
            }
        }
    }
    let counts = answers.into_iter().counts();
    assert!(counts[&true] >= 10 && counts[&false] >= 10, "{counts:?}");
}

#[test]
fn no_two_ways_read_the_same() {
    let model = load("models/flash_sale.yaml");
    let explorer = Explorer::new(&*model, &Options::default(), &[]).unwrap();
    let mut path = String::new();
    for _ in 0..6 {
        let walk =
            explorer.walk(&question(&explorer, "oblig.charge_card.idempotency.0", &path, None)).unwrap();
        let ways = walk["ways"].as_array().unwrap();
        let words =
            |way: &Value| ["actor", "description", "choices"].map(|key| way["frames"][0][key].to_string());
        assert_eq!(ways.iter().map(words).collect::<HashSet<_>>().len(), ways.len());
        path = ways[0]["path"].as_str().unwrap().into();
    }
}

#[test]
fn a_trace_that_a_fix_stops_is_kept_as_far_as_it_goes() {
    let (broken, fixed) = (load("models/flash_sale.yaml"), load("models/flash_sale_fixed.yaml"));
    let trace = traces(&*broken)
        .into_iter()
        .find(|trace| trace.obligation == "oblig.charge_card.idempotency.0")
        .unwrap();
    let explorer = Explorer::new(&*fixed, &Options::default(), &[saved(&*fixed, &trace)]).unwrap();
    let Saved { claim, path, note, .. } = &explorer.setting.saved[0];
    assert!(note.as_ref().unwrap().starts_with("It no longer violates"));
    let walk = explorer.walk(&question(&explorer, claim, path, None)).unwrap();
    assert_eq!(walk["violates"], Value::Null);
    assert_eq!(texts(&walk["trace"]["frames"], "description")[1], trace.steps[1].description);
    let sought = explorer.search(&question(&explorer, claim, "", None)).unwrap();
    assert!(sought["message"].as_str().unwrap().starts_with("No violation can follow"), "{sought}");
}

#[test]
fn a_search_that_a_limit_stops_does_not_say_that_all_is_well() {
    let model = load("models/flash_sale.yaml");
    let options =
        Options { time_limit: std::time::Duration::ZERO, max_states: Some(1), ..Options::default() };
    let explorer = Explorer::new(&*model, &options, &[]).unwrap();
    let claim = "oblig.charge_card.idempotency.0";
    let first = explorer.walk(&question(&explorer, claim, "", None)).unwrap();
    let sought =
        explorer.search(&question(&explorer, claim, texts(&first["ways"], "path")[0], None)).unwrap();
    assert!(sought["message"].as_str().unwrap().contains("a violation may still follow"), "{sought}");
}

#[test]
fn a_path_that_is_garbled_gets_a_message_or_is_an_execution() {
    let mut random = fastrand::Rng::with_seed(18);
    let junk = [
        "",
        "é",
        "s",
        "s99",
        "a99_0",
        "i99_0",
        "s0_99",
        "c1_7",
        "b99",
        "j1",
        "j-1",
        "x",
        "w",
        "r",
        "d0",
        "t1",
        "v1",
        "s1_18446744073709551615",
    ];
    let mut refused = 0;
    for model in models() {
        let Some(trace) = traces(&*model).pop() else { continue };
        let explorer = Explorer::new(&*model, &Options::default(), &[saved(&*model, &trace)]).unwrap();
        let Saved { claim, path, .. } = &explorer.setting.saved[0];
        for word in junk {
            let mut words = path.split('.').collect_vec();
            words.insert(random.usize(..words.len()), word);
            match explorer.walk(&question(&explorer, claim, &words.join("."), None)) {
                Err(CheckError::Usage(message)) => refused += usize::from(message.contains("leads nowhere")),
                other => assert!(other.is_ok(), "{other:?}"),
            }
        }
    }
    assert!(refused > 100, "{refused}");
}
