//! Plays an execution once more, with every value kept, and puts each move into words.

use std::collections::HashMap;
use std::sync::Arc;

use itertools::Itertools;

use super::items::{Items, row_changes, summary};
use super::names::{self, CALLED, COMMITS, DUPLICATE, JUMP, LATE, RETRY, ROUND, VICTIM};
use super::phrases::{Phrases, begin, capped};
use super::player::{Move, Played, may_act};
use crate::finding::trace::{self, Actor, ActorKind, Choice, Ending, Event, Step, StepKind, StepName};
use crate::sketch::compile::Sketch;
use crate::sketch::db::{self, Reply, RowChange};
use crate::sketch::python::{Exception, Failure, FunctionId, Role};
use crate::sketch::spelling::{Speller, duration};
use crate::sketch::value::{Timestamp, Value};
use crate::sketch::world::{
    Action, Cause, Decider, Happening, IdleMove, Mark, Phase, Picks, Question, Report, Scenario, Standing,
    Stepper, Taken, Work, World,
};
use crate::source::Origin;

const DATABASE: &str = "the database";
const CLOCK: &str = "the clock";

pub struct Narrator<'a> {
    sketch: &'a Sketch,
    scenario: Scenario,
    pub world: World,
    pub starts: u32,
    pub steps: Vec<Step>,
    pub lanes: Vec<Actor>,
    /// Of the last move.
    pub marks: Vec<Mark>,
    /// Of the last move, even a silent one.
    pub happenings: Vec<Happening>,
    pub failure: Option<Failure>,
    pub exception: Option<Exception>,
    /// The work that ran in silence.
    pub unshown: Vec<String>,
    /// By slot and depth.
    attempts: HashMap<(usize, usize), Shown>,
    counts: HashMap<FunctionId, u32>,
    items: Items,
}

#[derive(Default)]
struct Shown {
    /// It gets one when it first shows.
    name: Option<String>,
    /// The `begin` and `savepoint` that its next statement follows.
    preamble: String,
}

/// Follows picks, and notes them in words.
struct Noting(Picks, Speller, Vec<Choice>);

impl Decider for Noting {
    fn pick(&mut self, question: Question<'_>) -> usize {
        let pick = self.0.pick(question);
        self.2.push(names::choice(self.1, question, pick));
        pick
    }
}

impl<'a> Narrator<'a> {
    pub fn new(sketch: &'a Sketch, scenario: &Scenario, picks: &[usize]) -> Self {
        let scenario = Scenario { fuses: false, is_shown: true, ..scenario.clone() };
        let (mut noting, mut report) =
            (Noting(Picks::following(picks), Speller::default(), Vec::new()), Report::default());
        let set_up = scenario.set_up(sketch, &mut noting, &mut report);
        let function = sketch.function(scenario.function);
        let (steps, lanes, failure, exception, unshown, attempts, counts, items) = Default::default();
        let (world, starts, marks) = (set_up.world, set_up.starts, report.marks);
        let mut narrator = Self {
            sketch,
            scenario,
            world,
            starts,
            steps,
            lanes,
            marks,
            happenings: Vec::new(),
            failure,
            exception,
            unshown,
            attempts,
            counts,
            items,
        };
        let queued = narrator
            .world
            .actors()
            .filter(|&(slot, _)| slot > 0)
            .map(|(_, actor)| narrator.phrases().work(&actor.work))
            .join(", ");
        let description = if queued.is_empty() { "sets up".to_owned() } else { format!("starts {queued}") };
        let lane = narrator.lane(&format!("scenario {}", function.name), ActorKind::Outside, None);
        let step = Step {
            details: capped(summary(sketch, &narrator.world)),
            choices: noting.2,
            ..narrator.step(lane, StepKind::Scenario, &function.name, description, Some(function.origin))
        };
        narrator.push(step);
        narrator
    }

    pub fn phrases(&self) -> Phrases<'a> {
        Phrases { sketch: self.sketch, speller: Speller { elapsed: self.world.elapsed } }
    }

    fn lane(&mut self, name: &str, kind: ActorKind, subject: Option<&str>) -> String {
        if self.lanes.iter().all(|lane| lane.name != name) {
            self.lanes.push(Actor { name: name.into(), kind, subject: subject.map(Into::into) });
        }
        name.into()
    }

    fn step(
        &self,
        actor: String,
        kind: StepKind,
        anchor: &str,
        description: String,
        origin: Option<Origin>,
    ) -> Step {
        let (choices, events, changes, details, variables) = Default::default();
        let name = StepName { operation: None, kind, anchor: anchor.into(), detail: None, occurrence: 1 };
        let location = origin.map(|origin| self.sketch.sources.locate(origin));
        Step {
            actor,
            name,
            description,
            fault: false,
            choices,
            events,
            changes,
            location,
            details,
            variables,
            in_transaction: false,
        }
    }

    fn push(&mut self, mut step: Step) {
        let items = Items::of(self.sketch, &self.world, |slot, depth| {
            self.attempts.get(&(slot, depth))?.name.clone()
        });
        step.changes = self.items.changes_to(&items);
        self.items = items;
        self.steps.push(step);
    }

    /// The name of a running attempt. It is numbered among those of its handler when it first shows.
    pub fn name(&mut self, slot: usize, depth: usize, handler: FunctionId) -> String {
        let handler_name = &self.sketch.function(handler).name;
        let name = self.attempts.entry((slot, depth)).or_default().name.get_or_insert_with(|| {
            let count = self.counts.entry(handler).or_default();
            *count += 1;
            format!("{handler_name} attempt {count}")
        });
        let name = name.clone();
        self.lane(&name, ActorKind::Attempt, Some(handler_name))
    }

    /// False if the move cannot happen here, where no times are forgotten.
    pub fn play(&mut self, played: &Played) -> bool {
        self.marks.clear();
        self.happenings.clear();
        let is_stopped = self.world.storage.replica.is_some();
        let (kind, anchor, lane, description) = match played.made {
            Move::Act(ref taken) => return self.act(taken, played.is_silent),
            Move::Idle(IdleMove::Share) => {
                self.world.idle(IdleMove::Share);
                (StepKind::Clock, 0, CLOCK, "lets others move beside the timer, which spins".to_owned())
            }
            Move::Jump(by) | Move::Idle(IdleMove::Pass(by)) => {
                self.world.pass(by);
                let verb = if let Move::Jump(_) = played.made { "jumps" } else { "moves on" };
                (StepKind::Clock, by, CLOCK, format!("{verb} {}", self.moved(by)))
            }
            Move::SwitchReplica => {
                self.world.storage = Arc::new(self.world.storage.with_replica_switched());
                (
                    StepKind::Replica,
                    0,
                    "the replica",
                    if is_stopped { "catches up" } else { "stops at the present commit" }.into(),
                )
            }
            Move::Round(index) => {
                let (by, round) = (
                    self.world.start_round_timer(self.sketch),
                    index as usize / self.world.records.timers.len() + 1,
                );
                if by == 0 {
                    return true;
                }
                (
                    StepKind::Round,
                    by,
                    CLOCK,
                    format!("moves on {}, for round {round} of the timers", self.moved(by)),
                )
            }
        };
        if !played.is_silent {
            let lane = self.lane(lane, ActorKind::Outside, None);
            let mut step = self.step(lane, kind, &anchor.to_string(), description, None);
            step.fault = matches!(played.made, Move::Jump(_)) || kind == StepKind::Replica && !is_stopped;
            step.name.detail = step.fault.then(|| JUMP.into());
            self.push(step);
        }
        true
    }

    fn moved(&self, by: i64) -> String {
        format!("{}, to {}", duration(by), self.phrases().speller.time(Timestamp::Clock(0)))
    }

    fn uncommitted(&self, world: &World, slot: usize, depth: usize) -> Vec<RowChange> {
        let session = world.actor(slot).and_then(|actor| actor.attempts().get(depth)?.session());
        session
            .map(|session| db::uncommitted(&self.sketch.schema, &world.storage.database, session))
            .unwrap_or_default()
    }

    fn act(&mut self, &Taken { slot, action, ref picks }: &Taken, is_silent: bool) -> bool {
        if may_act(self.sketch, &self.scenario, &self.world, slot, action).is_err() {
            return false;
        }
        self.world.reuse_ticks();
        let (before, speller) = (self.world.clone(), self.phrases().speller);
        let spell = |value: &Value| speller.symbol(value);
        let (mut noting, mut report) = (
            Noting(Picks::following(picks), speller, Vec::new()),
            Report { spell: Some(&spell), ..Report::default() },
        );
        Stepper {
            sketch: self.sketch,
            scenario: &self.scenario,
            world: &mut self.world,
            decider: &mut noting,
            report: &mut report,
        }
        .take(slot, action);
        self.marks = report.marks;
        self.happenings.clone_from(&report.happenings);
        let Some(actor) = before.actor(slot).filter(|_| action != Action::Duplicate) else { return true };
        if is_silent {
            let work = self.phrases().work(&actor.work);
            if before.records.round_runs == 0 && actor.attempts().is_empty() && !self.unshown.contains(&work)
            {
                self.unshown.push(work);
            }
            let depth = self.world.actor(slot).map_or(0, |actor| actor.attempts().len());
            self.attempts.retain(|&(other, at), _| other != slot || at < depth);
            return true;
        }
        let mut telling = self.open(&before, slot, action);
        telling.step.choices = noting.2;
        for happening in report.happenings {
            self.hear(&mut telling, &before, happening);
        }
        self.close(telling);
        true
    }

    /// A step with all that is known before it is taken.
    fn open(&mut self, before: &World, slot: usize, action: Action) -> Telling {
        let actor = before.actor(slot).expect("it has moved");
        let depth = if let Action::Crash { depth } = action {
            depth.into()
        } else {
            actor.attempts().len().saturating_sub(1)
        };
        let attempt = actor.attempts().get(depth);
        let function = attempt.map_or(actor.work.function, |attempt| attempt.work.function);
        let declared = self.sketch.function(function);
        let is_service = matches!(declared.role, Role::Service { .. });
        let lane = if is_service { self.service_lane(function) } else { self.name(slot, depth, function) };
        let (kind, anchor) = attempt.map_or((StepKind::Start, declared.name.to_string()), |attempt| {
            names::next_step(self.sketch, attempt)
        });
        let origin = attempt.map_or(declared.origin, |attempt| attempt.machine.place(&self.sketch.program).1);
        let mut step = self.step(lane, kind, &anchor, String::new(), Some(origin));
        step.name.operation = Some(declared.name.to_string());
        step.fault = action.fault().is_some();
        match (action, actor.standing, &actor.phase) {
            (Action::Crash { .. }, ..) => {
                (step.name.kind, step.name.anchor) = (StepKind::Crash, String::new())
            }
            (Action::TimeOut, ..) => step.name.kind = StepKind::Timeout,
            (Action::FailAsVictim, ..) => step.name.detail = Some(VICTIM.into()),
            (_, Standing::Duplicate, Phase::Queued { .. }) => {
                (step.fault, step.name.detail) = (true, Some(DUPLICATE.into()))
            }
            (_, Standing::Late { .. }, _) => step.name.detail = Some(LATE.into()),
            (_, Standing::Alone, Phase::Queued { .. }) => {
                step.name.detail = Some(format!("{ROUND}{}", before.records.round_runs - 1))
            }
            _ => step.name.detail = actor.is_retry.then(|| RETRY.into()),
        }
        Telling { step, slot, depth, running: depth, function }
    }

    fn service_lane(&mut self, service: FunctionId) -> String {
        let name = &self.sketch.function(service).name;
        self.lane(name, ActorKind::External, Some(name))
    }

    fn hear(&mut self, telling: &mut Telling, before: &World, happening: Happening) {
        let (phrases, slot, depth) = (self.phrases(), telling.slot, telling.depth);
        let speller = phrases.speller;
        let payload =
            |work: &Work| speller.fields(&phrases.sketch.function(work.function).parameters, &work.arguments);
        let name_of = |work: &Work| phrases.sketch.function(work.function).name.to_string();
        match happening {
            Happening::Started { work, cause } => {
                let mut peer = None;
                if cause == Cause::Called {
                    telling.step.description = format!("calls {}", phrases.work(&work));
                    let (function, caller) = (work.function, telling.step.actor.clone());
                    let lane = self.name(slot, depth + 1, function);
                    let mut step = self.step(
                        lane,
                        StepKind::Start,
                        &name_of(&work),
                        String::new(),
                        Some(phrases.sketch.function(function).origin),
                    );
                    (step.name.operation, step.name.detail) = (Some(name_of(&work)), Some(CALLED.into()));
                    let callee = Telling { step, slot, depth: depth + 1, running: depth + 1, function };
                    self.close(std::mem::replace(telling, callee));
                    peer = Some(caller);
                }
                let peer = peer.unwrap_or_else(|| match phrases.sketch.function(work.function).role {
                    Role::Job { .. } => self.lane("the queue", ActorKind::Channel, None),
                    Role::Timer => self.lane(CLOCK, ActorKind::Outside, None),
                    _ => self.lane("the client", ActorKind::Outside, None),
                });
                let (how, cause) = match telling.step.name.detail.as_deref() {
                    Some(DUPLICATE) => (" as a duplicate", trace::Cause::Duplicate),
                    Some(RETRY) => (" again", trace::Cause::Redrive),
                    Some(LATE) => (" after its caller has timed out", trace::Cause::First),
                    _ => ("", trace::Cause::First),
                };
                telling.step.description = format!("starts{how}{}", phrases.arguments(&work));
                let (input, schema, payload) = (name_of(&work), name_of(&work), payload(&work));
                telling.step.events.push(Event::Started {
                    peer,
                    input,
                    schema,
                    payload,
                    delivery: slot as u32,
                    cause,
                });
            }
            Happening::Chose { options, pick } => {
                telling.step.details.push(format!("chooses {}", speller.python(&options[pick])))
            }
            Happening::Began { is_implicit: true, .. } | Happening::MayFailHarmlessly { fails: false } => {}
            Happening::Began { level, .. } => {
                self.attempts.entry((slot, telling.running)).or_default().preamble = begin(level).into()
            }
            Happening::Savepoint => {
                self.attempts.entry((slot, telling.running)).or_default().preamble += "savepoint; "
            }
            Happening::MayFailHarmlessly { fails: true } => {
                telling.step.details.push("PostgreSQL may abort it here, though no cycle forces that".into())
            }
            Happening::Ran { plan, arguments, on_replica, reply, .. } => {
                let preamble = &mut self.attempts.entry((slot, depth)).or_default().preamble;
                let (preamble, place) = if on_replica {
                    (String::new(), "on the replica: ")
                } else {
                    (std::mem::take(preamble), "")
                };
                let text = phrases.statement(plan, &arguments);
                telling.step.description = format!("runs {place}{preamble}{text}");
                let peer = if on_replica {
                    self.lane("the replica", ActorKind::Outside, None)
                } else {
                    self.database_lane()
                };
                telling.step.events.push(Event::Used {
                    peer,
                    operation: text.split_whitespace().next().unwrap_or_default().to_lowercase(),
                });
                self.tell_reply(telling, before, plan, &reply);
            }
            Happening::Resumed { plan, reply, .. } => {
                let is_victim = telling.step.name.detail.is_some();
                telling.step.description = if is_victim {
                    "is chosen as the victim of the deadlock"
                } else {
                    "goes on with its statement"
                }
                .into();
                telling
                    .step
                    .events
                    .push(Event::Used { peer: self.database_lane(), operation: "go on".into() });
                self.tell_reply(telling, before, plan, &reply);
            }
            Happening::LeftSavepoint { keeps } => self.tell_edge(
                telling,
                if keeps { "releases its savepoint" } else { "rolls back to its savepoint" },
            ),
            Happening::RolledBack if telling.step.description.is_empty() => {
                self.tell_edge(telling, "rolls back")
            }
            Happening::RolledBack => {}
            Happening::Committed(Ok(())) => {
                self.attempts.entry((slot, depth)).or_default().preamble.clear();
                telling.step.description = "commits".into();
                telling
                    .step
                    .events
                    .push(Event::Committed { peer: Some(self.database_lane()), transaction: String::new() });
            }
            Happening::Committed(Err(error)) => {
                self.tell_edge(telling, "fails to commit, and rolls back");
                telling.step.details.push(format!("→ {}", phrases.error(&error)));
            }
            Happening::Sent { work, wait } => {
                match telling.step.name.kind {
                    StepKind::Send => telling.step.description = phrases.sent(&work, wait),
                    _ => telling.step.details.push(phrases.sent(&work, wait)),
                }
                let peer = self.lane("the queue", ActorKind::Channel, None);
                telling.step.events.push(Event::Published {
                    peer,
                    effect: None,
                    schema: name_of(&work),
                    payload: payload(&work),
                });
            }
            Happening::Served { work, result, is_repeat } => {
                let is_late = telling.step.name.kind == StepKind::Start;
                telling.step.description = format!(
                    "{} {}",
                    if is_late { "only now carries out" } else { "calls" },
                    phrases.work(&work)
                );
                telling.step.details.retain(|detail| !detail.starts_with("chooses "));
                let repeat = if is_repeat { ", as the first time with this key" } else { "" };
                telling.step.details.insert(0, format!("→ {}{repeat}", phrases.result(&result)));
                let (peer, variant) = (self.service_lane(work.function), Some(phrases.result(&result)));
                telling
                    .step
                    .events
                    .insert(0, Event::Called { peer, effect: name_of(&work), key: None, variant });
            }
            Happening::TimedOut(work) => {
                telling.step.description = format!("calls {}, which times out", phrases.work(&work));
                telling.step.details.push("→ Timeout; the call may still be carried out".into());
            }
            Happening::Cached { operation, result } => {
                let result = format!(
                    "→ {}",
                    result.map_or_else(|message| format!("Error: {message}"), |value| speller.python(&value))
                );
                if telling.step.name.anchor == "atomic" {
                    telling.step.details.push(format!("{} {result}", phrases.cache(&operation)));
                } else {
                    telling.step.description = format!("runs {}", phrases.cache(&operation));
                    telling.step.details.push(result);
                }
                let peer = self.lane("the cache", ActorKind::Store, Some("cache"));
                telling
                    .step
                    .events
                    .push(Event::Used { peer, operation: names::cache_verb(&operation).into() });
            }
            Happening::Slept(milliseconds) => {
                telling.step.description = format!("sleeps for {}", duration(milliseconds))
            }
            Happening::Woke => telling.step.description = "wakes".into(),
            Happening::Ended { result, fate } => {
                telling.step.description = match &result {
                    Ok(Value::None) => "completes".into(),
                    Ok(_) => format!("returns {}", phrases.result(&result)),
                    Err(_) => format!("ends in {}", phrases.result(&result)),
                };
                telling.step.details.extend(phrases.fate(telling.function, fate));
                telling.step.events.push(Event::Ended {
                    how: if result.is_ok() { Ending::Completed } else { Ending::Raised },
                });
                if let Err(exception) = &result {
                    telling.step.location = Some(phrases.sketch.sources.locate(exception.origin));
                }
                self.exception = result.err();
                self.attempts.remove(&(slot, depth));
                telling.running = depth.saturating_sub(1);
            }
            Happening::Crashed { orphan, fate } => {
                let rolls_back = !self.uncommitted(before, slot, depth).is_empty();
                telling.step.description =
                    if rolls_back { "crashes, and its transaction rolls back" } else { "crashes" }.into();
                telling.step.details.extend(
                    phrases
                        .fate(telling.function, fate)
                        .or((depth > 0).then(|| "its caller gets Timeout".into())),
                );
                telling.step.events.push(Event::Ended { how: Ending::Crashed });
                let gone =
                    self.attempts.extract_if(|&(other, at), _| other == slot && at >= depth).collect_vec();
                self.attempts.extend(
                    gone.into_iter()
                        .filter_map(|((_, at), shown)| Some(((orphan?, at.checked_sub(depth + 1)?), shown))),
                );
                telling.running = depth.saturating_sub(1);
            }
            Happening::AssertionFailed(failure) => self.failure = Some(failure),
        }
    }

    fn database_lane(&mut self) -> String {
        self.lane(DATABASE, ActorKind::Store, Some("database"))
    }

    fn tell_edge(&mut self, telling: &mut Telling, description: &str) {
        self.attempts.entry((telling.slot, telling.depth)).or_default().preamble.clear();
        telling.step.description = description.into();
        telling.step.events.push(Event::Used { peer: self.database_lane(), operation: description.into() });
    }

    fn tell_reply(&mut self, telling: &mut Telling, before: &World, plan: db::PlanId, reply: &Reply) {
        let (phrases, slot, depth) = (self.phrases(), telling.slot, telling.depth);
        let (old, new) = (self.uncommitted(before, slot, depth), self.uncommitted(&self.world, slot, depth));
        let changes = if let Reply::Failed(_) = reply {
            Vec::new()
        } else {
            row_changes(self.sketch, phrases.speller, &old, &new)
        };
        telling.step.details.extend(phrases.reply(plan, reply, !changes.is_empty()));
        telling.step.details.extend(capped(changes));
        telling.step.details.extend(self.wait(slot, depth).filter(|_| *reply == Reply::Waits));
    }

    /// Whom an attempt waits for, and for what.
    pub fn wait(&mut self, slot: usize, depth: usize) -> Option<String> {
        let world = self.world.clone();
        let attempts = world.actors().flat_map(|(slot, actor)| {
            (0..).zip(actor.attempts()).map(move |(depth, attempt)| (slot, depth, attempt))
        });
        let (places, sessions): (Vec<_>, Vec<_>) = attempts
            .filter_map(|(slot, depth, attempt)| {
                Some(((slot, depth, attempt.work.function), attempt.session()?))
            })
            .unzip();
        let me = places
            .iter()
            .position(|place| (place.0, place.1) == (slot, depth))
            .filter(|&me| sessions[me].is_waiting())?;
        let speller = self.phrases().speller;
        let lock = db::awaited(&self.sketch.schema, sessions[me], &|value| speller.sql(value));
        let holders = db::blockers(&self.sketch.schema, &sessions, me)
            .into_iter()
            .map(|at| self.name(places[at].0, places[at].1, places[at].2))
            .join(" and ");
        Some(format!("waits for {holders}, to get {lock}"))
    }

    fn close(&mut self, Telling { mut step, slot, depth, .. }: Telling) {
        if step.description.is_empty() {
            step.description =
                if step.name.kind == StepKind::Cache { "runs cache.atomic()" } else { "takes its next step" }
                    .into();
        }
        let has_ended = step.events.iter().any(|event| matches!(event, Event::Ended { .. }));
        if let Some(attempt) =
            self.world.actor(slot).and_then(|actor| actor.attempts().get(depth)).filter(|_| !has_ended)
        {
            let (names, values): (Vec<_>, Vec<_>) =
                attempt.machine.variables(&self.sketch.program).into_iter().unzip();
            step.variables = self.phrases().speller.fields(&names, &values);
            // A `begin` is shown with the statement that follows it.
            let is_unseen =
                self.attempts.get(&(slot, depth)).is_some_and(|shown| shown.preamble.starts_with("begin"));
            step.in_transaction = attempt.transaction.is_some() && !is_unseen;
        }
        self.push(step);
        self.merge_autocommit();
    }

    /// A statement outside a transaction and its commit read as one step if nothing comes between them.
    fn merge_autocommit(&mut self) {
        let [.., statement, commit] = self.steps.as_mut_slice() else { return };
        let is_statement = matches!(statement.name.kind, StepKind::Statement | StepKind::Resume)
            && statement.name.detail.is_none();
        if !is_statement
            || commit.name.kind != StepKind::Commit
            || (&statement.actor, &statement.location) != (&commit.actor, &commit.location)
            || commit.description != "commits"
        {
            return;
        }
        statement.description += ", and commits";
        statement.name.detail = Some(COMMITS.into());
        statement.choices.append(&mut commit.choices);
        statement.events.append(&mut commit.events);
        statement.details.append(&mut commit.details);
        statement.variables = std::mem::take(&mut commit.variables);
        statement.in_transaction = commit.in_transaction;
        for change in commit.changes.drain(..) {
            match statement
                .changes
                .iter_mut()
                .find(|earlier| (earlier.kind, &earlier.item) == (change.kind, &change.item))
            {
                Some(earlier) => earlier.after = change.after,
                None => statement.changes.push(change),
            }
        }
        statement.changes.retain(|change| change.before != change.after);
        self.steps.pop();
    }
}

/// A step that is being put into words.
struct Telling {
    step: Step,
    slot: usize,
    /// Of the attempt that takes the step.
    depth: usize,
    /// The depth of the attempt whose code runs now, which is its caller's once it has ended.
    running: usize,
    function: FunctionId,
}
