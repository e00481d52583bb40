//! The search of one scenario, and the traces that it finds.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use itertools::Itertools;

use super::claims::Claim;
use super::compile::Sketch;
use super::python::FunctionId;
use super::sample::{Sample, Target};
use super::space::{Coverage, Space};
use super::story::{Goal, Player, follow, shrink, tell};
use super::world::{KEY_IN_TWO_FORMS, Mark, Picks, Scenario};
use crate::check::{CheckError, Options, cutoff_of};
use crate::finding::Cutoff;
use crate::finding::trace::{Bounds, Trace};
use crate::search::layered::{FaultSystem, LayeredSearch, Witness, marks_by_stateright};
use crate::search::{Engine, Settings};
use crate::source::{Diagnostic, LoadError};

/// The most ways in which a scenario may set up.
const MOST_SET_UPS: usize = 100_000;

pub struct Survey<'a> {
    sketch: &'a Sketch,
    pub claims: Vec<Claim>,
    bounds: Bounds,
    coverage: Arc<Coverage>,
    /// Only while it runs.
    search: Option<Box<LayeredSearch<Space<'a>>>>,
    /// The fewest faults with which stateright saw each mark.
    second_opinion: Option<BTreeMap<Mark, u32>>,
    pub scenario: Scenario,
    pub is_over: bool,
    pub states: u64,
    /// Each with the fewest faults that show it.
    pub marks: BTreeMap<Mark, u32>,
    traces: Vec<(Claim, Trace)>,
    pub sample: Sample,
    /// What stopped it, and the fewest faults at which it had not finished.
    pub stop: Option<(Cutoff, u32)>,
}

impl<'a> Survey<'a> {
    pub fn new(
        sketch: &'a Sketch,
        function: FunctionId,
        claims: Vec<Claim>,
        bounds: Bounds,
        options: &Options,
        coverage: Arc<Coverage>,
    ) -> Self {
        let scenario = Scenario::new(
            sketch,
            function,
            [bounds.crashes, bounds.duplicates, bounds.delays.unwrap_or(0)],
            options.reduce,
        );
        let (search, second_opinion, marks, traces, stop) = Default::default();
        Self {
            sketch,
            claims,
            bounds,
            coverage,
            search,
            second_opinion,
            scenario,
            is_over: false,
            states: 0,
            marks,
            traces,
            sample: Sample::new(options.shard.map_or(0, |shard| shard.index)),
            stop,
        }
    }

    /// A whole search has seen all that the sample has, and in smaller traces.
    pub fn traces_of(&self, claim: Claim) -> impl Iterator<Item = &Trace> {
        let sampled = self.sample.traces.iter().filter(|_| self.gap().is_some());
        self.traces.iter().chain(sampled).filter(move |(other, _)| *other == claim).map(|(_, trace)| trace)
    }

    pub fn has_seen(&self, mark: &Mark) -> bool {
        self.marks.contains_key(mark) || self.sample.marks.contains(mark)
    }

    pub fn take_sample(&mut self, time: Duration, settings: &Settings) {
        let (marks, most_faults) = (&self.marks, self.bounds.most_faults());
        let is_known = &|mark: &Mark| marks.contains_key(mark);
        let target = Target {
            sketch: self.sketch,
            scenario: &self.scenario,
            most_faults,
            claims: &self.claims,
            settings,
            is_known,
        };
        self.sample.extend(&target, Instant::now() + time);
    }

    /// The limits on size that some execution went past.
    pub fn limits(&self) -> impl Iterator<Item = (&str, u32)> {
        self.marks.iter().filter_map(|(mark, &faults)| {
            if let Mark::Limit(why) = mark { Some((why.as_str(), faults)) } else { None }
        })
    }

    /// What keeps it from being whole, and from how many faults on.
    pub fn gap(&self) -> Option<(Cutoff, u32)> {
        let limit = self.limits().map(|(_, faults)| (Cutoff::Size, faults));
        let fewest = self.stop.into_iter().chain(limit).map(|(_, faults)| faults).min()?;
        Some((self.stop.map_or(Cutoff::Size, |(cutoff, _)| cutoff), fewest))
    }

    /// Searches one more level.
    pub fn advance(&mut self, settings: &Settings) -> Result<(), CheckError> {
        self.search_level(settings)?;
        let key_in_two_forms = Mark::Limit(KEY_IN_TWO_FORMS.to_owned());
        if self.scenario.fuses && self.stop.is_none() && self.marks.contains_key(&key_in_two_forms) {
            // It starts again with no reduction.
            (self.search, self.second_opinion, self.marks, self.traces) = Default::default();
            (self.scenario.fuses, self.is_over) = (false, false);
        }
        Ok(())
    }

    fn search_level(&mut self, settings: &Settings) -> Result<(), CheckError> {
        let Some(mut search) = self.search.take() else {
            self.search = self.begin(settings)?;
            self.is_over = self.search.is_none();
            return Ok(());
        };
        if let Err(stop) = search.advance(settings) {
            self.stop = Some((cutoff_of(stop), search.finished_layers()));
        }
        (self.states, self.is_over) = (search.states(), search.is_over());
        let witnesses = std::mem::take(&mut search.witnesses);
        for witness in witnesses.iter().sorted_by_key(|witness| search.system.mark(witness.mark).clone()) {
            self.note(&mut search, witness, settings)?;
        }
        if !self.is_over {
            self.search = Some(search);
        }
        self.compare_engines()
    }

    fn begin(&mut self, settings: &Settings) -> Result<Option<Box<LayeredSearch<Space<'a>>>>, CheckError> {
        let properties = self.claims.iter().map(|claim| claim.function).unique().collect_vec();
        let space = Space::new(
            self.sketch,
            self.scenario.clone(),
            self.bounds.most_faults(),
            &properties,
            Arc::clone(&self.coverage),
        );
        let (mut worker, mut initial, mut refusal) = (space.worker(), Default::default(), None);
        let mut count = 0;
        space.each_start(|picks, run| {
            self.coverage.add(&run.report.lines);
            count += 1;
            let too_many = (count > MOST_SET_UPS)
                .then(|| Mark::Limit(format!("a scenario can set up in more than {MOST_SET_UPS} ways")));
            match run.report.marks.into_iter().chain(too_many).next() {
                Some(mark @ Mark::Refused { .. }) => refusal = Some((picks, mark)),
                Some(limit) => _ = self.marks.insert(limit, 0),
                None => space.emit_world(&mut worker, run.world, 0, &mut initial),
            }
            self.stop = settings.check_limits().err().map(|stop| (cutoff_of(stop), 0));
            refusal.is_none() && self.stop.is_none() && count <= MOST_SET_UPS
        });
        if let Some((picks, mark)) = refusal {
            return Err(self.refuse(&picks, &[], &mark));
        }
        self.marks.extend(initial.marks.iter().map(|&mark| (space.mark(mark).clone(), 0)));
        if settings.engine == Engine::Stateright && self.stop.is_none() {
            let (marks, stop) = marks_by_stateright(&space, &initial.states, settings);
            let marks = marks.into_iter().map(|(mark, faults)| (space.mark(mark).clone(), faults));
            self.second_opinion = stop.is_none().then(|| marks.collect());
            // The native search still finds the traces, in what time is left.
            self.stop = stop.map(|stop| (cutoff_of(stop), 0));
            if self.stop.is_some() {
                return Ok(LayeredSearch::new(space, &initial.states).ok().map(Box::new));
            }
        }
        if self.stop.is_some() {
            return Ok(None);
        }
        let search =
            LayeredSearch::new(space, &initial.states).map_err(|stop| self.stop = Some((cutoff_of(stop), 0)));
        Ok(search.ok().map(Box::new))
    }

    fn note(
        &mut self,
        search: &mut LayeredSearch<Space<'a>>,
        witness: &Witness,
        settings: &Settings,
    ) -> Result<(), CheckError> {
        let (space, worker) = search.parts();
        let mark = space.mark(witness.mark).clone();
        self.marks.entry(mark.clone()).or_insert(witness.faults);
        let claim = self.claims.iter().copied().find(|claim| claim.is_violated_by(&mark));
        let Some(route) =
            witness.route.as_ref().filter(|_| claim.is_some() || matches!(mark, Mark::Refused { .. }))
        else {
            return Ok(());
        };
        let bug =
            |what: &str| CheckError::Internal(format!("the search found a trace that {what} ({mark:?})"));
        let (picks, moves) =
            follow(space, worker, witness, route).ok_or_else(|| bug("cannot be followed"))?;
        let Some(claim) = claim else { return Err(self.refuse(&picks, &moves, &mark)) };
        let is_it = |other: &Mark| *other == mark;
        let goal = Goal::new(self.sketch, &mark, &is_it);
        let mut player =
            Player::new(self.sketch, &self.scenario, &goal.properties, &mut Picks::following(&picks));
        let execution = shrink(&mut player, &goal, &moves, &|| settings.is_out_of_time())
            .ok_or_else(|| bug("does not replay"))?;
        match tell(self.sketch, &self.scenario, &execution, &mark, claim.id(self.sketch)) {
            Ok(trace) => self.traces.push((claim, trace)),
            Err(_) if self.sketch.may_loop => {
                self.marks.insert(
                    Mark::Limit(
                        "a loop measured a time that is longer than all the sketch's durations together"
                            .into(),
                    ),
                    witness.faults,
                );
            }
            Err(_) => return Err(bug("cannot be told")),
        }
        Ok(())
    }

    /// An error in the sketch, with the steps that lead to it.
    fn refuse(&self, picks: &[usize], moves: &[super::story::Move], mark: &Mark) -> CheckError {
        let Mark::Refused { origin, message } = mark else { unreachable!("only this mark is an error") };
        let message = super::spelling::Speller::default().symbol(&super::value::Value::text(message));
        let rendered = LoadError::new(self.sketch.sources.clone(), vec![Diagnostic::new(*origin, message)])
            .render(false);
        let message = rendered.trim_start_matches("error: ").to_owned();
        let is_it = |other: &Mark| other == mark;
        let goal = Goal::new(self.sketch, mark, &is_it);
        let mut player =
            Player::new(self.sketch, &self.scenario, &goal.properties, &mut Picks::following(picks));
        let trace = shrink(&mut player, &goal, moves, &|| false).and_then(|execution| {
            tell(self.sketch, &self.scenario, &execution, mark, Default::default()).ok()
        });
        match trace {
            Some(trace) => CheckError::Runtime { message, trace: Box::new(trace) },
            None => CheckError::Usage(message),
        }
    }

    fn compare_engines(&self) -> Result<(), CheckError> {
        let Some(theirs) = self.second_opinion.as_ref().filter(|_| self.is_over && self.stop.is_none())
        else {
            return Ok(());
        };
        let verdicts = |marks: &BTreeMap<Mark, u32>| {
            marks.clone().into_iter().filter(|(mark, _)| !matches!(mark, Mark::Limit(_))).collect_vec()
        };
        let (ours, theirs) = (verdicts(&self.marks), verdicts(theirs));
        if ours == theirs {
            Ok(())
        } else {
            Err(CheckError::Internal(format!(
                "the engines disagree: {ours:?}, but stateright has {theirs:?}"
            )))
        }
    }
}
