//! Generated models, on which the search must never refute a proof.

use std::collections::BTreeMap;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use crate::check::{Method, Options, check};
use crate::conseqa::generate::shrink::shrink;
use crate::conseqa::generate::{model, parse, tree};
use crate::conseqa::model::Model;
use crate::finding::{Findings, Outcome};

const MAX_STATES: u64 = 20_000;

/// Shrinking takes hundreds of checks, so only the first few faults of a run get it.
const SHRUNK_FAULTS: usize = 8;

pub fn options(method: Method) -> Options {
    Options {
        method,
        hazards: false,
        max_states: Some(MAX_STATES),
        threads: Some(1),
        time_limit: Duration::from_secs(3600),
        ..Options::default()
    }
}

#[derive(Clone, Copy)]
struct Effort {
    max_states: u64,
    /// Allow a crash or a duplicate, by turns, in place of both.
    one_fault: bool,
}

impl Effort {
    fn options(self, seed: u64) -> Options {
        let mut options = Options { max_states: Some(self.max_states), ..options(Method::CrossCheck) };
        if self.one_fault {
            (options.bounds.crashes, options.bounds.duplicates) =
                if seed.is_multiple_of(2) { (1, 0) } else { (0, 1) };
        }
        options
    }
}

/// Fails with the message of an internal error or a panic.
fn cross_check(model: &Model, options: &Options) -> Result<Findings, String> {
    match catch_unwind(AssertUnwindSafe(|| check(model, options))) {
        Ok(checked) => checked.map_err(|error| error.to_string()),
        Err(_) => Err("panic".into()),
    }
}

#[derive(Default)]
struct Tally {
    obligations: BTreeMap<Outcome, u64>,
    finished: u64,
    faults: BTreeMap<u64, String>,
}

impl Tally {
    fn add(&mut self, findings: &Findings) {
        for finding in &findings.results {
            *self.obligations.entry(finding.outcome).or_default() += 1;
            self.finished += u64::from(match finding.outcome {
                Outcome::Proven => finding.finished == Some(findings.bounds),
                outcome => outcome != Outcome::Incomplete,
            });
        }
    }

    fn count(&self, outcome: Outcome) -> u64 {
        self.obligations.get(&outcome).copied().unwrap_or_default()
    }
}

/// Calls `visit` for each seed, on every core.
pub fn in_parallel(seeds: Range<u64>, visit: impl Fn(u64) + Sync) {
    let next = AtomicU64::new(seeds.start);
    let work = || {
        let taken = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        taken.take_while(|&seed| seed < seeds.end).for_each(&visit);
    };
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(work);
        }
    });
}

fn attack(seeds: Range<u64>, effort: Effort) -> Tally {
    let tally = Mutex::new(Tally::default());
    in_parallel(seeds, |seed| {
        let checked = parse(&model(seed)).and_then(|model| cross_check(&model, &effort.options(seed)));
        let mut tally = tally.lock().expect("no thread panics with the lock");
        match checked {
            Ok(findings) => tally.add(&findings),
            Err(fault) => {
                // At once, so that a run that is stopped loses nothing.
                println!("{}: {fault}", save(&format!("{seed}.yaml"), &model(seed)));
                tally.faults.insert(seed, fault);
            }
        }
    });
    tally.into_inner().expect("no thread panics with the lock")
}

#[test]
fn the_search_refutes_no_proof() {
    let tally = attack(0..30, Effort { max_states: 300, one_fault: true });
    assert_eq!(tally.faults, BTreeMap::new());
    assert!(
        tally.count(Outcome::Proven) >= 10 && tally.count(Outcome::Disproven) >= 5,
        "{:?}",
        tally.obligations
    );
}

fn number(variable: &str, default: u64) -> u64 {
    std::env::var(variable).map_or(default, |text| text.parse().expect("a number"))
}

/// `ATTACK_MODELS` seeds from `ATTACK_SEED`.
pub fn seeds_from_environment() -> Range<u64> {
    let first = number("ATTACK_SEED", 0);
    first..first + number("ATTACK_MODELS", 100_000)
}

pub fn save(name: &str, text: &str) -> String {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("target/attack");
    std::fs::create_dir_all(&folder).expect("the folder can be made");
    std::fs::write(folder.join(name), text).expect("the model can be saved");
    format!("target/attack/{name}")
}

#[test]
#[ignore = "the long run; see docs/internals/proofs.md"]
fn long_attack() {
    let seeds = seeds_from_environment();
    let effort =
        Effort { max_states: number("ATTACK_STATES", MAX_STATES), one_fault: number("ATTACK_FAULTS", 2) < 2 };
    let tally = attack(seeds.clone(), effort);
    let (proven, disproven) = (tally.count(Outcome::Proven), tally.count(Outcome::Disproven));
    let searched: u64 = tally.obligations.values().sum();
    let open = searched - proven - disproven;
    println!("seeds {seeds:?}: {proven} obligations proven, {disproven} disproven, {open} left open");
    println!("by outcome: {:?}", tally.obligations);
    let share = 100.0 * tally.finished as f64 / searched as f64;
    println!("{} of {searched} searches finished ({share:.2}%)", tally.finished);
    for &seed in tally.faults.keys().take(SHRUNK_FAULTS) {
        let options = effort.options(seed);
        let is_faulty = |text: &str| parse(text).is_ok_and(|model| cross_check(&model, &options).is_err());
        println!("{}", save(&format!("{seed}-small.yaml"), &shrink(tree(seed), is_faulty)));
    }
    assert!(tally.faults.is_empty(), "{} models show a fault", tally.faults.len());
}
