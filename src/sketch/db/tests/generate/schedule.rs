//! Draws who does what next.

use fastrand::Rng;
use itertools::Itertools;

use super::schemas::Design;
use crate::sketch::db::Level;
use crate::sketch::db::tests::copy::Copy;
use crate::sketch::db::tests::step::{Command, Step};

const LEVELS: [Level; 3] = [Level::ReadCommitted, Level::RepeatableRead, Level::Serializable];

pub trait Player {
    type Stop;
    fn copy(&self) -> &Copy;
    /// Runs the step, and all that it lets waiters do.
    fn run(&mut self, step: &Step) -> Result<(), Self::Stop>;
}

/// In the end, each transaction tries to commit.
pub fn play<P: Player>(
    player: &mut P,
    design: &Design,
    statements: &[Step],
    rng: &mut Rng,
) -> Result<(), P::Stop> {
    let sessions = [2, 2, 3, 3, 3, 4][rng.usize(..6)];
    // Some things only happen if all have the same level.
    let shared_level =
        [None, None, Some(LEVELS[0]), Some(LEVELS[0]), Some(LEVELS[1]), Some(LEVELS[2]), Some(LEVELS[2])]
            [rng.usize(..7)];
    let shared_level = design.level.or(shared_level);
    let control = |session, command| Step { session, command, plan: None };
    for _ in 0..rng.usize(6..20) {
        let free = (0..sessions).filter(|session| !player.copy().is_waiting(*session)).collect_vec();
        let session = free[rng.usize(..free.len())];
        let statement = Step { session, ..statements[rng.usize(..statements.len())].clone() };
        let step = match (&player.copy().sessions[session], rng.u8(..100)) {
            (None, ..12) if design.level.is_none() => statement,
            (None, _) => {
                player
                    .run(&control(session, Command::Begin(shared_level.unwrap_or(LEVELS[rng.usize(..3)]))))?;
                statement
            }
            (Some(open), ..85) if open.is_aborted() && !open.savepoints.is_empty() => {
                control(session, Command::Undo)
            }
            (Some(open), ..95) if open.is_aborted() => {
                control(session, if rng.bool() { Command::Commit } else { Command::Rollback })
            }
            (Some(open), ..14) if !open.savepoints.is_empty() => {
                control(session, if rng.bool() { Command::Undo } else { Command::Release })
            }
            (_, 14..22) if design.has_savepoints => control(session, Command::Savepoint),
            (_, 22..25) => control(session, Command::Rollback),
            (_, 25..42) => control(session, Command::Commit),
            _ => statement,
        };
        if player.copy().allows(&step) {
            player.run(&step)?;
        }
    }
    let is_open = |player: &P, session| player.copy().allows(&control(session, Command::Commit));
    while let Some(session) =
        rng.choice((0..sessions).filter(|&session| is_open(player, session)).collect_vec())
    {
        player.run(&control(session, Command::Commit))?;
    }
    Ok(())
}
