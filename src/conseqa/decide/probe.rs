//! One search of one scope, and the trace that it finds.

use std::cell::OnceCell;

use crate::check::{CheckError, Scope, cutoff_of};
use crate::conseqa::playback::{
    Manner, Move, Player, choose_open_flags, narrate, place_of, script_of, shrink, without_terminals,
};
use crate::conseqa::system::code::Code;
use crate::conseqa::system::fact::{Assumptions, Owner};
use crate::conseqa::system::goal::Goal;
use crate::conseqa::system::slice::{Blame, Extent, Slice};
use crate::conseqa::system::step::Coverage;
use crate::conseqa::system::value::TermTable;
use crate::conseqa::system::world::Budget;
use crate::conseqa::system::{FootprintTable, System, Tables};
use crate::finding::Cutoff;
use crate::finding::trace::{Bounds, PremiseKind, Trace};
use crate::search::{End, Settings, search};

/// Bounds are at most [`Bounds::MAX`], so each number fits.
pub fn budget(scope: Scope, bounds: Bounds) -> Budget {
    let [requests, aborts, crashes, duplicates, faults] =
        [scope.requests, bounds.requests, bounds.crashes, bounds.duplicates, scope.faults]
            .map(|count| u8::try_from(count).expect("bounds were checked"));
    Budget { requests, aborts, crashes, duplicates, faults }
}

pub struct Found {
    pub trace: Trace,
    pub culprit: Owner,
    pub script: Vec<Move>,
    pub assumed: Vec<(PremiseKind, Owner)>,
    /// A fault strikes an operation other than the goal's own.
    pub has_remote_fault: bool,
}

pub enum Ending {
    Nothing,
    Found(Box<Found>),
    Cut(Cutoff),
}

pub struct Probed {
    pub states: u64,
    pub coverage: Coverage,
    pub ending: Ending,
}

/// A slice that is ready to search at any scope.
pub struct Probe<'c> {
    pub slice: Slice<'c>,
    pub can_violate: bool,
    /// Made for the first search, which may never come.
    footprints: OnceCell<FootprintTable>,
}

impl<'c> Probe<'c> {
    pub fn new(
        code: &'c Code<'c>,
        goal: &'c Goal,
        bounds: Bounds,
        assumptions: Assumptions,
        blame: Blame,
        reduce: bool,
    ) -> Self {
        let slice = Slice::new(
            code,
            goal,
            bounds,
            assumptions,
            blame,
            if reduce { Extent::Reduced } else { Extent::Plain },
        );
        Self { footprints: OnceCell::new(), can_violate: slice.can_violate(), slice }
    }

    /// The states that it took to see that nothing violates the goal, and what else it met. It makes no trace.
    pub fn rules_out(&self, scope: Scope, settings: &Settings) -> (u64, Option<Coverage>) {
        let tables = Tables::new();
        let searched = search(&self.system(scope, &tables), settings);
        let is_clear = searched.end == End::Exhausted && !tables.coverage().has(Coverage::TOO_WIDE);
        (searched.states, is_clear.then(|| tables.coverage()))
    }

    fn system<'s>(&'s self, scope: Scope, tables: &'s Tables) -> System<'s> {
        let footprints =
            self.slice.reduced.then(|| self.footprints.get_or_init(|| FootprintTable::new(&self.slice)));
        System::new(&self.slice, footprints, budget(scope, self.slice.bounds), tables)
    }

    pub fn run(&self, scope: Scope, settings: &Settings) -> Result<Probed, CheckError> {
        let tables = Tables::new();
        let system = self.system(scope, &tables);
        let searched = search(&system, settings);
        let coverage = tables.coverage();
        let ending = match searched.end {
            End::Violation(path) => Ending::Found(Box::new(
                self.tell(&script_of(self.slice.code, &system.retrace(&path)), scope)?,
            )),
            End::Exhausted if coverage.has(Coverage::TOO_WIDE) => Ending::Cut(Cutoff::Size),
            End::Exhausted => Ending::Nothing,
            End::Stopped(stop) => Ending::Cut(cutoff_of(stop)),
        };
        Ok(Probed { states: searched.states, coverage, ending })
    }

    /// Replays the steps with every value and no reduction, so that no trace rests on a reduction.
    pub fn tell(&self, script: &[Move], scope: Scope) -> Result<Found, CheckError> {
        let Slice { code, bounds, .. } = self.slice;
        let (whole, table) = (self.slice.unreduced(), TermTable::new());
        let mut player = Player::new(&whole, &table, budget(scope, bounds));
        let replayed = without_terminals(script)
            .map_or(Err(None), |shorter| player.play(&shorter, Manner::Exact))
            .or_else(|_| player.play(script, Manner::Exact))
            .or_else(|_| player.play(script, Manner::Adaptive));
        let mut replayed = replayed.map_err(|stray| {
            let why = stray.map_or("it violates nothing".to_owned(), |stray| {
                format!("step {}: {}", stray.step + 1, stray.reason)
            });
            CheckError::Internal(format!("the search found a trace that does not replay ({why})"))
        })?;
        if self.slice.members.iter().any(|&id| self.slice.parts[id].skips.iter().any(Option::is_some)) {
            replayed = choose_open_flags(&mut player, script, replayed);
        }
        let execution = shrink(&mut player, replayed);
        let mut assumed: Vec<_> =
            execution.iter().flat_map(|taken| &taken.log.assumed).map(|fact| fact.topic()).collect();
        assumed.sort_unstable();
        assumed.dedup();
        let has_remote_fault = execution.iter().any(|taken| {
            taken.after.budget.faults < taken.before.budget.faults
                && !self.slice.parts[place_of(taken).0.handler()].subject
        });
        let violation = execution.last().and_then(|last| last.log.violation.as_ref());
        Ok(Found {
            culprit: violation.expect("a trace ends in its violation").culprit,
            trace: narrate(&mut player.stepper, &execution),
            script: script_of(code, &execution),
            assumed,
            has_remote_fault,
        })
    }
}
