//! The searches for one obligation or hazard: two passes, each from the smallest scope up.
//! After a trace they go on with its culprit excused, so that one cause hides no other.

use std::collections::VecDeque;

use super::probe::{Ending, Found, Probe, Probed};
use super::verdict::{self, Searched};
use crate::check::{CheckError, Conclusion, Job, Options, Scope, cutoff_of};
use crate::conseqa::system::code::Code;
use crate::conseqa::system::fact::{Assumptions, Owner};
use crate::conseqa::system::goal::Goal;
use crate::conseqa::system::slice::Blame;
use crate::conseqa::system::step::Coverage;
use crate::finding::trace::{Bounds, PremiseKind};
use crate::finding::{Cutoff, Finding, Outcome};
use crate::search::{Settings, within_limits};

const MANY_HANDLERS: usize = 24;

/// The first pass takes only declared steps. The second also lets unspecified facts go the bad way.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Pass {
    Declared = 0,
    Assuming = 1,
}

impl Pass {
    fn assumptions(self) -> Assumptions {
        if self == Self::Declared { Assumptions::NONE } else { Assumptions::All }
    }
}

pub struct ClaimSearch<'c> {
    code: &'c Code<'c>,
    goal: &'c Goal,
    screen: Option<&'c Goal>,
    options: &'c Options,
    /// Above the options' bounds once it has deepened.
    bounds: Bounds,
    probes: [Option<Probe<'c>>; 2],
    screens: [Option<Probe<'c>>; 2],
    silent_unknowns: Option<bool>,
    /// Any trace refutes a proof, so the pass that holds the other is enough.
    proven: bool,
    plan: VecDeque<(Pass, Scope)>,
    finding: Finding,
    /// The states of the latest search.
    latest: u64,
    so_far: Searched,
    has_announced: bool,
}

impl Job for ClaimSearch<'_> {
    fn name(&self) -> &str {
        &self.finding.id
    }

    fn advance(&mut self, settings: &Settings) -> Result<(), CheckError> {
        let Some((pass, scope)) = self.plan.pop_front() else { return Ok(()) };
        match settings
            .check_limits()
            .and_then(|()| within_limits(settings, || self.search(pass, scope, settings)))
        {
            Ok(searched) => searched?,
            Err(stop) => {
                self.shrink();
                self.cut_off(pass, scope, cutoff_of(stop));
            }
        }
        if self.plan.is_empty() {
            self.shrink();
            self.deepen();
        }
        Ok(())
    }

    fn is_over(&self) -> bool {
        self.plan.is_empty()
    }

    fn early_disproof(&mut self) -> Option<Finding> {
        let (_, trace) = self.so_far.disproofs.first().filter(|_| !self.has_announced && !self.proven)?;
        let mut finding = Finding { outcome: Outcome::Disproven, ..self.finding.clone() };
        verdict::record(&mut finding, trace.clone());
        self.has_announced = true;
        Some(finding)
    }

    fn cost(&self) -> u64 {
        self.latest
    }

    fn is_deepening(&self) -> bool {
        self.so_far.cleared.is_some()
    }

    fn shrink(&mut self) {
        (self.probes, self.screens) = Default::default();
    }

    fn conclude(mut self: Box<Self>) -> Result<Conclusion, CheckError> {
        // To look closer takes a slice, for which the time or the memory may have run out.
        let has_room = matches!(self.so_far.cutoff(), Some(Cutoff::States | Cutoff::Size));
        let may_hide_culprits = self.so_far.cutoff().is_some()
            && self.so_far.traces().next().is_some()
            && self.seeks_every_culprit()
            && (!has_room
                || [Pass::Declared, Pass::Assuming].into_iter().any(|pass| self.probe(pass).can_violate));
        let Self { mut finding, goal, so_far, options, .. } = *self;
        let cut = so_far.cutoff().map(|cutoff| (cutoff, so_far.unfinished.clone()));
        verdict::judge(&mut finding, goal, so_far, options)?;
        finding.cut_short = may_hide_culprits && !finding.traces.is_empty();
        let cut = cut.filter(|_| finding.outcome == Outcome::Incomplete || finding.cut_short);
        Ok(Conclusion { findings: vec![finding], cut, ..Conclusion::default() })
    }
}

impl<'c> ClaimSearch<'c> {
    pub fn new(
        code: &'c Code<'c>,
        goal: &'c Goal,
        screen: Option<&'c Goal>,
        options: &'c Options,
        finding: Finding,
    ) -> Self {
        Self {
            code,
            goal,
            screen: screen.filter(|_| options.reduce),
            options,
            bounds: options.bounds,
            probes: [None, None],
            screens: [None, None],
            silent_unknowns: None,
            proven: finding.outcome == Outcome::Proven,
            finding,
            plan: plan(options.bounds, None),
            latest: 0,
            so_far: Searched::default(),
            has_announced: false,
        }
    }

    fn search(&mut self, pass: Pass, scope: Scope, settings: &Settings) -> Result<(), CheckError> {
        if self.is_worth_searching(pass) && !self.is_screened_out(pass, scope, settings) {
            self.probe(pass).slice.situation_seen = self.so_far.coverage.has(Coverage::SITUATION);
            let probed = self.run_nearby_first(pass, scope, settings)?;
            (self.so_far.states, self.latest) = (self.so_far.states + probed.states, probed.states);
            match probed.ending {
                Ending::Nothing => self.so_far.coverage.add(probed.coverage),
                Ending::Found(found) => self.found(pass, scope, *found, settings)?,
                Ending::Cut(cutoff) => self.cut_off(pass, scope, cutoff),
            }
        }
        Ok(())
    }

    /// The screen cannot tell `clean` from `vacuous`, so it waits until that is settled.
    fn is_screened_out(&mut self, pass: Pass, scope: Scope, settings: &Settings) -> bool {
        let Some(screen) = self.screen.filter(|_| self.so_far.coverage.has(Coverage::SITUATION)) else {
            return false;
        };
        let probe = self.screens[pass as usize].get_or_insert_with(|| {
            let mut probe = Probe::new(self.code, screen, self.bounds, pass.assumptions(), Blame::ALL, true);
            probe.slice.situation_seen = true;
            probe
        });
        let (states, coverage) = probe.rules_out(scope, settings);
        (self.so_far.states, self.latest) = (self.so_far.states + states, states);
        coverage.map(|coverage| self.so_far.coverage.add(coverage)).is_some()
    }

    /// In a large slice, most faults strike far from the goal, and one in its own operation often does as well.
    fn run_nearby_first(
        &mut self,
        pass: Pass,
        scope: Scope,
        settings: &Settings,
    ) -> Result<Probed, CheckError> {
        let probe = self.probe(pass);
        let mut states = 0;
        if probe.slice.reduced && scope.faults > 0 && probe.slice.members.len() > MANY_HANDLERS {
            probe.slice.narrow = true;
            let nearby = probe.run(scope, settings)?;
            probe.slice.narrow = false;
            if !matches!(nearby.ending, Ending::Nothing) {
                return Ok(nearby);
            }
            states = nearby.states;
        }
        probe.run(scope, settings).map(|probed| Probed { states: states + probed.states, ..probed })
    }

    fn probe(&mut self, pass: Pass) -> &mut Probe<'c> {
        let blame = self.blame(pass);
        self.probes[pass as usize].get_or_insert_with(|| {
            Probe::new(self.code, self.goal, self.bounds, pass.assumptions(), blame, self.options.reduce)
        })
    }

    fn seeks_every_culprit(&self) -> bool {
        self.goal.has_many_culprits() && self.options.every_culprit && !self.proven
    }

    /// A culprit with only a conditional trace may still get a disproof.
    fn blame(&self, pass: Pass) -> Blame {
        let excused =
            self.so_far.traces().filter(|(_, trace)| pass == Pass::Assuming || trace.assumed.is_empty());
        Blame::AllBut(excused.map(|(culprit, _)| *culprit).collect())
    }

    /// Where nothing can violate the goal, searches go on only until one tells `clean` from `vacuous`.
    fn is_worth_searching(&mut self, pass: Pass) -> bool {
        let repeats = match pass {
            Pass::Declared => self.proven && self.has_unknowns(),
            Pass::Assuming => !self.has_unknowns(),
        };
        if repeats {
            return false;
        }
        let worth = self.probe(pass).can_violate || !self.so_far.coverage.has(Coverage::SITUATION);
        if !worth {
            // The search that is left out might have come up against one.
            self.so_far.coverage.add(Coverage::UNSPECIFIED);
        }
        worth
    }

    /// Without any, the second pass would repeat the first.
    fn has_unknowns(&mut self) -> bool {
        if self.silent_unknowns.is_none() {
            self.silent_unknowns = Some(self.probe(Pass::Assuming).slice.has_silent_unknowns());
        }
        self.silent_unknowns == Some(true) || self.so_far.coverage.has(Coverage::UNSPECIFIED)
    }

    fn found(
        &mut self,
        pass: Pass,
        scope: Scope,
        mut found: Found,
        settings: &Settings,
    ) -> Result<(), CheckError> {
        if pass == Pass::Assuming {
            found = self.fewest_assumptions(scope, found, settings)?;
        }
        found = self.plainest(scope, found, settings)?;
        found.trace.smallest = self.so_far.cut[0].is_none() && self.so_far.cut[pass as usize].is_none();
        if found.assumed.is_empty() {
            self.so_far.conditional.retain(|(culprit, _)| *culprit != found.culprit);
            self.so_far.disproofs.push((found.culprit, found.trace));
        } else {
            self.so_far.conditional.push((found.culprit, found.trace));
        }
        if self.seeks_every_culprit() {
            self.so_far.coverage.add(Coverage::SITUATION);
            self.probes = [None, None];
            self.plan.push_front((pass, scope));
        } else {
            self.plan.retain(|(pass, _)| *pass == Pass::Declared && self.so_far.disproofs.is_empty());
        }
        Ok(())
    }

    /// For a better trace than one that was found.
    fn probe_again(&self, found: &Found, assumed: Vec<(PremiseKind, Owner)>) -> Probe<'c> {
        let mut probe = Probe::new(
            self.code,
            self.goal,
            self.bounds,
            Assumptions::Only(assumed),
            Blame::Only(found.culprit),
            self.options.reduce,
        );
        probe.slice.situation_seen = true;
        probe
    }

    /// `None` if the trace does not assume the fact, or assumes nothing else.
    fn probe_without(&self, found: &Found, dropped: (PremiseKind, Owner)) -> Option<Probe<'c>> {
        let fewer: Vec<_> = found.assumed.iter().copied().filter(|&other| other != dropped).collect();
        (1..found.assumed.len()).contains(&fewer.len()).then(|| self.probe_again(found, fewer))
    }

    /// The first trace found may assume more than a violation needs.
    fn fewest_assumptions(
        &mut self,
        scope: Scope,
        mut found: Found,
        settings: &Settings,
    ) -> Result<Found, CheckError> {
        // The same steps may need less, which takes no search to see.
        for dropped in found.assumed.clone() {
            let replayed =
                self.probe_without(&found, dropped).and_then(|probe| probe.tell(&found.script, scope).ok());
            found = replayed.unwrap_or(found);
        }
        for dropped in found.assumed.clone() {
            let Some(probe) = self.probe_without(&found, dropped) else { continue };
            let probed = probe.run(scope, settings)?;
            self.so_far.states += probed.states;
            if let Ending::Found(better) = probed.ending {
                found = *better;
            }
        }
        Ok(found)
    }

    /// A reduced search does not count steps, and a fault far upstream makes a long story.
    fn plainest(&mut self, scope: Scope, found: Found, settings: &Settings) -> Result<Found, CheckError> {
        if !self.options.reduce || !found.has_remote_fault {
            return Ok(found);
        }
        let mut probe = self.probe_again(&found, found.assumed.clone());
        probe.slice.narrow = true;
        let probed = probe.run(scope, settings)?;
        self.so_far.states += probed.states;
        Ok(match probed.ending {
            Ending::Found(other) if other.trace.steps.len() < found.trace.steps.len() => *other,
            _ => found,
        })
    }

    /// Gives up on the scope and all that hold it. More requests with fewer faults may still be small.
    fn cut_off(&mut self, pass: Pass, scope: Scope, cutoff: Cutoff) {
        if self.is_deepening() && self.so_far.traces().next().is_none() {
            self.plan.clear();
            self.bounds.requests = Bounds::MAX;
            return;
        }
        let for_good = matches!(cutoff, Cutoff::Time | Cutoff::Interrupt);
        // The second pass holds the first, and decides nothing without it.
        let alone = |other: Pass| other == Pass::Assuming && self.options.assume_worst;
        let hopeless = |&(other, later): &(Pass, Scope)| {
            for_good || later.faults >= scope.faults && (other == pass || other > pass && !alone(other))
        };
        let given_up: Vec<_> = self.plan.iter().copied().filter(hopeless).chain([(pass, scope)]).collect();
        self.plan.retain(|next| !hopeless(next));
        for (pass, scope) in given_up {
            self.so_far.cut[pass as usize].get_or_insert(cutoff);
            self.so_far.unfinished.add(scope);
        }
    }

    /// Raises the requests and the faults in turn.
    fn deepen(&mut self) {
        let (old, asked) = (self.bounds, self.options.bounds);
        let at_most = self.is_deepening() && old.requests == Bounds::MAX;
        if self.so_far.traces().next().is_some() || self.so_far.cut != [None, None] || at_most {
            return;
        }
        self.so_far.cleared = Some(old);
        let more_faults = old.requests - asked.requests > old.crashes - asked.crashes
            && old.crashes.max(old.duplicates) < Bounds::MAX;
        if !self.options.deepen || old.requests == Bounds::MAX {
            return;
        }
        self.bounds = if more_faults {
            Bounds { crashes: old.crashes + 1, duplicates: old.duplicates + 1, ..old }
        } else {
            Bounds { requests: old.requests + 1, keys: old.keys.max(old.requests + 1), ..old }
        };
        self.plan = plan(self.bounds, Some(old));
    }
}

/// The scopes of `bounds` that `done` does not cover.
fn plan(bounds: Bounds, done: Option<Bounds>) -> VecDeque<(Pass, Scope)> {
    let covered = |scope: Scope| {
        done.is_some_and(|done| {
            let same_faults = (done.crashes, done.duplicates) == (bounds.crashes, bounds.duplicates);
            scope.requests <= done.requests
                && (same_faults || scope.faults <= done.crashes.min(done.duplicates))
        })
    };
    itertools::iproduct!(1..=bounds.requests, [Pass::Declared, Pass::Assuming], 0..=bounds.most_faults())
        .map(|(requests, pass, faults)| (pass, Scope { requests, faults }))
        .filter(|&(_, scope)| !covered(scope))
        .collect()
}
