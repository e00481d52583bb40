//! Draws who does what next.

use fastrand::Rng;
use itertools::Itertools;

use super::compare::{Comparison, Step, Stopped};
use super::schemas::Design;
use crate::sketch::db::Level;
use crate::sketch::db::tests::step::Command;

const LEVELS: [Level; 3] = [Level::ReadCommitted, Level::RepeatableRead, Level::Serializable];

pub fn play(comparison: &mut Comparison, design: &Design, statements: &[Step], endings: &[Step], rng: &mut Rng) -> Result<(), Stopped> {
    let sessions = [2, 2, 3, 3, 3, 4][rng.usize(..6)];
    // Some things only happen if all have the same level.
    let shared_level = [None, None, Some(LEVELS[0]), Some(LEVELS[0]), Some(LEVELS[1]), Some(LEVELS[2]), Some(LEVELS[2])][rng.usize(..7)];
    let shared_level = design.level.or(shared_level);
    let control = |session, command| Step { session, command, plan: None };
    for _ in 0..rng.usize(6..20) {
        let free = (0..sessions).filter(|session| !comparison.real.busy.contains(session)).collect_vec();
        let session = free[rng.usize(..free.len())];
        let statement = Step { session, ..statements[rng.usize(..statements.len())].clone() };
        let step = match (&comparison.copy().sessions[session], rng.u8(..100)) {
            (None, ..12) => statement,
            (None, _) => {
                comparison.run(&control(session, Command::Begin(shared_level.unwrap_or(LEVELS[rng.usize(..3)]))))?;
                statement
            }
            (Some(open), ..85) if open.is_aborted() && !open.savepoints.is_empty() => control(session, Command::Undo),
            (Some(open), ..95) if open.is_aborted() => control(session, if rng.bool() { Command::Commit } else { Command::Rollback }),
            (Some(open), ..14) if !open.savepoints.is_empty() => control(session, if rng.bool() { Command::Undo } else { Command::Release }),
            (_, 14..22) => control(session, Command::Savepoint),
            (_, 22..25) => control(session, Command::Rollback),
            (_, 25..42) => control(session, Command::Commit),
            _ => statement,
        };
        if comparison.allows(&step) {
            comparison.run(&step)?;
        }
    }
    let is_open = |comparison: &Comparison, session| comparison.allows(&control(session, Command::Commit));
    while let Some(session) = rng.choice((0..sessions).filter(|&session| is_open(comparison, session)).collect_vec()) {
        comparison.run(&control(session, Command::Commit))?;
    }
    endings.iter().try_for_each(|step| comparison.run(step))
}
