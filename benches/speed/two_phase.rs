//! Two-phase commit on our engine, on stateright and on SPIN.

use std::env::current_exe;
use std::fmt::Debug;
use std::path::Path;
use std::process::Command;

use disproof::search::{End, Settings, TransitionSystem, search};
use stateright::{Checker, Model, Property};

use crate::protocol::TwoPhase;
use crate::race::{Contender, Figures, label, race, states_as_number};
use crate::{Arguments, Result, spin};

const PROMELA: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/two_phase.pml");

pub fn run(arguments: &Arguments) -> Result<()> {
    let &Arguments { managers, threads, .. } = arguments;
    let expected: u64 = [6_u64, 4, 2].map(|base| base.pow(managers)).iter().sum();
    println!("Two-phase commit with {managers} managers: {expected} states");
    let spin_folder = tempfile::tempdir()?;
    let mut contenders = vec![child("disproof", threads, managers)?, child("disproof", 1, managers)?];
    if !arguments.no_peers {
        contenders.push(child("stateright BFS", threads, managers)?);
        contenders.push(child("stateright DFS", threads, managers)?);
        contenders.extend(spin_verifiers(spin_folder.path(), arguments, expected)?);
    }
    let figures = race(&mut contenders, arguments.runs)?;
    if let Some(wrong) = figures.iter().find(|row| row.states != expected) {
        return Err(format!("{} found {} states", wrong.name, wrong.states).into());
    }
    let ours = &figures[0];
    for (peer, target) in [("stateright BFS", 8.0), ("stateright DFS", 8.0), ("SPIN", 12.0)] {
        if let Some(best) = fastest(&figures, peer) {
            ours.print_lead_over(best, Some(target));
        }
    }
    ours.print_lead_over(&figures[1], (threads == 2).then_some(1.7));
    ours.print_bytes_per_state(24.0);
    println!();
    Ok(())
}

fn fastest<'a>(figures: &'a [Figures], checker: &str) -> Option<&'a Figures> {
    figures
        .iter()
        .filter(|row| row.name.starts_with(checker))
        .max_by(|a, b| a.states_per_second().total_cmp(&b.states_per_second()))
}

pub fn child(checker: &str, threads: u32, managers: u32) -> Result<Contender> {
    let mut command = Command::new(current_exe()?);
    command.args(["--child", checker, &threads.to_string()]);
    command.args(["--managers", &managers.to_string()]);
    Ok(Contender { name: label(checker, threads), command, states_in: states_as_number })
}

pub fn run_child(checker: &str, threads: usize, managers: u32) -> Result<()> {
    let system = TwoPhase { managers };
    match checker {
        "disproof" => {
            let mut settings = Settings::default();
            settings.threads = threads;
            let searched = search(&system, &settings);
            assert_eq!(searched.end, End::Exhausted);
            println!("{}", searched.states);
        }
        "stateright BFS" => finish(system.checker().threads(threads).spawn_bfs()),
        "stateright DFS" => finish(system.checker().threads(threads).spawn_dfs()),
        _ => return Err(format!("no checker is named {checker}").into()),
    }
    Ok(())
}

/// Exits at once, so that stateright is not timed while it frees its tables.
pub fn finish<M: Model<Action: Debug + Clone + PartialEq, State: Debug + Clone + PartialEq>>(
    checker: impl Checker<M>,
) -> ! {
    let checker = checker.join();
    checker.assert_properties();
    println!("{}", checker.unique_state_count());
    std::process::exit(0)
}

/// Written for stateright directly, with the same packed state and steps, and no adapter between.
impl Model for TwoPhase {
    type State = u64;
    type Action = u64;

    fn init_states(&self) -> Vec<u64> {
        vec![0]
    }

    fn actions(&self, &state: &u64, actions: &mut Vec<u64>) {
        self.steps(state, |next| actions.push(next));
    }

    /// Dropping the steps that change nothing spares stateright a look-up and a copy of the path.
    fn next_state(&self, &state: &u64, next: u64) -> Option<u64> {
        (next != state).then_some(next)
    }

    fn properties(&self) -> Vec<Property<Self>> {
        vec![Property::always("agreement", |model: &Self, &state| !model.violates(state))]
    }
}

/// Compiles SPIN's sequential and parallel verifiers. Their tables start large enough.
fn spin_verifiers(folder: &Path, arguments: &Arguments, states: u64) -> Result<Vec<Contender>> {
    if !spin::is_installed() {
        return Ok(Vec::new());
    }
    spin::generate(folder, PROMELA, &[&format!("-DN={}", arguments.managers)])?;
    let verifier = |threads| spin::contender(folder, threads, states.ilog2() + 1, &["-DNOREDUCE"]);
    [1, arguments.threads].into_iter().map(verifier).collect()
}
