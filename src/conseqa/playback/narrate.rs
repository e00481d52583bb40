//! Tells an execution step by step, from the events of its steps.

use itertools::{Itertools, izip};

use super::conclusion::conclude;
use super::premises;
use super::script::{Labels, Move, OUTSIDE, WHICH, place_of, script_of};
use super::snapshot::{Snapshot, changes, snapshot};
use super::wording::{Wording, assignments};
use crate::conseqa::model::{EffectId, EffectKind, ObjectId, StatementKind, TransactionId};
use crate::conseqa::system::Taken;
use crate::conseqa::system::code::ir::{Handler, Op, Pc, RowAction, RowOp};
use crate::conseqa::system::event::{Detail, Event as Happened};
use crate::conseqa::system::fact::Owner;
use crate::conseqa::system::record::{Matched, Operands, RowVersion, Wait};
use crate::conseqa::system::step::Stepper;
use crate::conseqa::system::value::Value;
use crate::conseqa::system::world::World;
use crate::finding::trace::{
    Actor, ActorKind, Bounds, Cause, Ending, Event, FORMAT, Fields, ItemKind, Step, StepKind, Trace,
};

/// A trace with no obligation named yet. Without a violation, it has no conclusion.
pub fn narrate(stepper: &mut Stepper<'_>, execution: &[Taken]) -> Trace {
    let (code, keys) = (stepper.code, stepper.slice.bounds.keys);
    let script = script_of(code, execution);
    let steps = execution.iter().filter(|taken| taken.log.kind.is_some()).collect_vec();
    let mut narrator = Narrator {
        words: Wording::new(code, &mut stepper.terms),
        labels: Labels::default(),
        actors: Vec::new(),
        deliveries: Vec::new(),
        whole_payloads: None,
        events: Vec::new(),
        phrases: Vec::new(),
    };
    let violation = steps.last().and_then(|last| last.log.violation.as_ref());
    narrator.whole_payloads =
        violation.filter(|violation| matches!(violation.detail, Detail::Payloads)).map(|found| found.culprit);
    let start = World::default();
    let worlds = std::iter::once(&start).chain(steps.iter().map(|taken| &*taken.after));
    let told = izip!(&steps, script, worlds).map(|(taken, next, before)| narrator.tell(taken, next, before));
    let told = told.collect_vec();
    let (first, last) = (
        execution.first().map(|taken| taken.before.budget),
        execution.last().map(|taken| taken.after.budget),
    );
    let count = |wanted: &dyn Fn(&Step) -> bool| told.iter().filter(|step| wanted(step)).count() as u32;
    let duplicate = |event: &Event| matches!(event, Event::Started { cause: Cause::Duplicate, .. });
    let mut trace = Trace {
        format: FORMAT,
        obligation: Default::default(),
        key: None,
        bounds: Bounds {
            requests: first.zip(last).map_or(0, |(first, last)| u32::from(first.requests - last.requests)),
            crashes: count(&|step| step.name.kind == StepKind::Crash),
            duplicates: count(&|step| step.name.kind == StepKind::Stale || step.events.iter().any(duplicate)),
            keys,
            ..Bounds::default()
        },
        smallest: true,
        conclusion: String::new(),
        culprit: String::new(),
        actors: std::mem::take(&mut narrator.actors),
        steps: told,
        clash: Vec::new(),
        declared: premises::declared(code, &steps),
        assumed: premises::assumed(code.model, execution),
        cycle: None,
        scenario: None,
        assertion: None,
        remarks: Vec::new(),
    };
    violation.into_iter().for_each(|violation| conclude(&mut narrator.words, &steps, violation, &mut trace));
    trace
}

struct Narrator<'a, 't> {
    words: Wording<'a, 't>,
    labels: Labels,
    actors: Vec<Actor>,
    deliveries: Vec<u64>,
    /// The effect whose payloads differ, and are therefore shown whole.
    whole_payloads: Option<Owner>,
    events: Vec<Event>,
    phrases: Vec<String>,
}

impl Narrator<'_, '_> {
    fn tell(&mut self, taken: &Taken, next: Move, previous: &World) -> Step {
        let (code, model) = (self.words.code, self.words.code.model);
        let (job, pc) = place_of(taken);
        let (handler, kind) = (&code.handlers[job.handler()], next.name.kind);
        self.labels.absorb(code, taken, &next.actor, next.which());
        for event in &taken.log.events {
            self.event(taken, &next, handler, *event);
        }
        let statement = match handler.code[pc].op {
            Op::Statement { body, index }
                if matches!(kind, StepKind::Statement | StepKind::Wait | StepKind::Abort) =>
            {
                Some(&model[handler.bodies[body].id].statements[index])
            }
            _ => None,
        };
        if let Some(statement) = statement.filter(|_| self.phrases.is_empty()) {
            self.phrases.push(self.preparation(&statement.kind));
        }
        let mut description = self.phrases.drain(..).join("; ");
        if let Some(body) = handler.body_at(pc).filter(|_| kind == StepKind::Transaction) {
            description = format!("runs {} as one step: {description}", model[body.id].name);
        }
        let decided = taken
            .log
            .choices
            .iter()
            .filter(|choice| choice.question.starts_with("the ") && choice.answer != "no");
        for choice in decided.filter(|choice| choice.question != WHICH && kind != StepKind::Join) {
            let answer =
                if choice.answer == "yes" { String::new() } else { format!(" is {}", choice.answer) };
            description += &format!(" (here {}{answer})", choice.question);
        }
        let origin = match kind {
            StepKind::Publish | StepKind::Start | StepKind::Crash | StepKind::Stale => {
                model[handler.input].origin
            }
            _ => statement.map_or(model[handler.code[pc].step].origin, |statement| statement.origin),
        };
        let after = snapshot(&mut self.words, &self.labels, &taken.after, previous);
        let before = snapshot(&mut self.words, &self.labels, previous, &taken.after);
        let found = taken.log.events.iter().filter_map(|event| {
            let Happened::Found(RowVersion { id, row }) = *event else { return None };
            Some(((ItemKind::Row, self.words.row(id)), self.words.row_fields(id.object(), row)))
        });
        let found: Snapshot = found.collect();
        let events = std::mem::take(&mut self.events);
        let faulty = |event: &Event| {
            matches!(
                event,
                Event::Started { cause: Cause::Duplicate, .. }
                    | Event::Ended { how: Ending::Crashed | Ending::Aborted }
            )
        };
        Step {
            actor: next.actor,
            name: next.name,
            description,
            fault: kind == StepKind::Stale || events.iter().any(faulty),
            choices: next.choices,
            events,
            changes: changes(before, &found, &after),
            location: Some(model.sources.locate(origin)),
            details: Vec::new(),
            in_transaction: false,
            variables: Default::default(),
        }
    }

    fn preparation(&self, statement: &StatementKind) -> String {
        let model = self.words.code.model;
        match statement {
            StatementKind::EstablishIntent { bind, .. } => {
                format!(
                    "prepares {}",
                    model.bound_effect(*bind).map_or(&model[*bind].name, |effect| &model[effect].name)
                )
            }
            StatementKind::EstablishOutput { bind, .. } => {
                format!("prepares the output {}", model[*bind].name)
            }
            StatementKind::WriteOutbox { effect, .. } => {
                format!("stages {} for the outbox", model[*effect].name)
            }
            other => format!("runs its {}", other.keyword()),
        }
    }

    fn lane(&mut self, name: &str, kind: ActorKind, subject: Option<&str>) -> String {
        // An external system may be called what a declaration, or the outside, is called.
        let taken = self.actors.iter().any(|actor| actor.name == name && actor.kind != kind);
        let name =
            if taken { format!("{name} ({})", format!("{kind:?}").to_lowercase()) } else { name.to_owned() };
        if self.actors.iter().all(|actor| actor.name != name) {
            self.actors.push(Actor { name: name.clone(), kind, subject: subject.map(str::to_owned) });
        }
        name
    }

    fn owner_lane(&mut self, owner: Owner, kind: ActorKind) -> String {
        let name = owner.name(self.words.code.model);
        self.lane(name, kind, Some(name))
    }

    fn store(&mut self, transaction: TransactionId) -> Option<String> {
        self.words.code.model[transaction]
            .data_model
            .map(|id| self.owner_lane(Owner::DataModel(id), ActorKind::Store))
    }

    /// Who sent a job: its channel, its caller, or the outside.
    fn sender(&mut self, handler: &Handler, label: &str) -> String {
        if let Some(message) = self.words.code.model[handler.input].message() {
            return self.owner_lane(Owner::Channel(message.channel), ActorKind::Channel);
        }
        let caller = self.actors.iter().find(|actor| {
            actor.kind == ActorKind::Attempt && label.ends_with(&format!(" of {}", actor.name))
        });
        caller.map(|actor| actor.name.clone()).unwrap_or_else(|| self.lane(OUTSIDE, ActorKind::Outside, None))
    }

    fn say(&mut self, phrase: String, event: Event) {
        self.phrases.push(phrase);
        self.events.push(event);
    }

    fn event(&mut self, taken: &Taken, next: &Move, handler: &Handler, event: Happened) {
        let model = self.words.code.model;
        let transaction =
            |body: usize| (handler.bodies[body].id, model[handler.bodies[body].id].name.clone());
        match event {
            Happened::Published { port, payload } => {
                self.lane(OUTSIDE, ActorKind::Outside, None);
                self.published(port, None, payload);
            }
            Happened::Delivered { .. } | Happened::Found(_) => {}
            Happened::Lost { job } => {
                self.phrases
                    .push(format!("passes {}, which is lost", self.labels.get(taken.after.jobs[job].uid)));
            }
            Happened::Started { cause } => self.started(taken, next, handler, cause),
            Happened::Decided { pc, arm } => self.decided(handler, pc, arm),
            Happened::Ran { pc, operands, rows } => {
                let rejected = taken
                    .log
                    .events
                    .iter()
                    .rev()
                    .take_while(|later| !matches!(later, Happened::Ran { pc: at, .. } if *at == pc));
                let fails = rejected.last().and_then(|following| match following {
                    Happened::Rejected { by_guard, .. } => Some(*by_guard),
                    _ => None,
                });
                self.ran(handler, pc, operands, rows, fails);
            }
            Happened::Committed { body, .. } => {
                let (id, transaction) = transaction(body);
                let peer = self.store(id);
                self.say(format!("commits {transaction}"), Event::Committed { peer, transaction });
            }
            Happened::Recovered { body } => {
                let (id, transaction) = transaction(body);
                let (peer, phrase) = (
                    self.store(id),
                    format!("finds {transaction} already committed under its key, and skips the body"),
                );
                self.say(phrase, Event::Recovered { peer, transaction });
            }
            Happened::Rejected { body, .. } => {
                let (id, transaction) = transaction(body);
                let peer = self.store(id);
                self.say(format!("{transaction} rolls back"), Event::Rejected { peer, transaction });
            }
            Happened::Sent { effect, payload, .. } => self.sent(effect, payload),
            Happened::Called { effect, key, variant, .. } => self.called(effect, key, variant),
            Happened::Launched { effect } => {
                let effect = model[effect].name.clone();
                self.say(format!("launches {effect}"), Event::Launched { effect });
            }
            Happened::Joined { effect, result } => {
                let variant = self.words.terms.parts(result).first().zip(model.result_type(effect));
                let variant = variant.map(|(variant, ty)| ty.variant_name(variant.index()).to_owned());
                let effect = model[effect].name.clone();
                let phrase = variant.as_ref().map_or(format!("sees {effect} finish"), |variant| {
                    format!("gets {variant} from {effect}")
                });
                self.say(phrase, Event::Joined { effect, variant });
            }
            Happened::Returned { variant, payload } => {
                let result = &model[handler.input].request().expect("only a request is answered").result;
                let (name, schema) = (result.variant_name(variant), result.schema(variant));
                let label = self.labels.get(place_of(taken).0.uid).to_owned();
                let peer = self.sender(handler, &label);
                let phrase = format!("returns {name}: {}", self.words.payload(schema, payload, true));
                let payload = self.words.tuple_fields(schema, payload);
                self.say(phrase, Event::Returned { peer, variant: name.to_owned(), payload });
            }
            Happened::Ended { attempt, how } if Some(attempt) == taken.log.actor => self.ended(taken, how),
            Happened::Ended { attempt, .. } => {
                self.phrases.push(format!(
                    "that interrupts its caller, {}",
                    self.labels.get(taken.after.attempts[attempt].uid)
                ));
            }
            Happened::Deadlocked { cycle } => {
                let waiters = self.words.terms.records::<Wait>(cycle);
                let wait = self.waits(taken, Wait { attempt: waiters[1].attempt, ..waiters[0] });
                self.phrases.push(format!("{wait}: a deadlock"));
            }
            Happened::Waited { on, takes_snapshot } => {
                let wait = self.waits(taken, on);
                self.phrases.push(if takes_snapshot {
                    format!("takes its snapshot, and {wait}")
                } else {
                    wait
                });
            }
            Happened::WentStale => {
                self.phrases.push("loses its place in the pool, but runs on as a stale worker".to_owned())
            }
        }
    }

    fn waits(&mut self, taken: &Taken, on: Wait) -> String {
        let holder = self.labels.get(taken.after.attempts[on.attempt.index()].uid);
        format!("waits for {}, which {holder} holds", self.words.row(on.row))
    }

    fn started(&mut self, taken: &Taken, next: &Move, handler: &Handler, cause: Cause) {
        let (model, job) = (self.words.code.model, place_of(taken).0);
        let peer = self.sender(handler, next.which());
        self.lane(&next.actor, ActorKind::Attempt, next.name.operation.as_deref());
        if !self.deliveries.contains(&job.uid) {
            self.deliveries.push(job.uid);
        }
        let payload = self.words.payload(handler.schema, job.payload, false);
        let is_message = model[handler.input].message().is_some();
        let phrase = match (cause, is_message) {
            (Cause::First, true) => format!("receives {payload}"),
            (Cause::First, false) => format!("starts on a request from {peer}: {payload}"),
            (Cause::Redrive, true) => format!("gets the unfinished message again: {payload}"),
            (Cause::Redrive, false) => format!("starts as {peer} resends the unanswered request: {payload}"),
            (Cause::Duplicate, true) => format!("receives a duplicate of {payload}"),
            (Cause::Duplicate, false) => format!("starts as {peer} retries the same request: {payload}"),
            (Cause::Takeover, _) => format!("takes over from the stale worker: {payload}"),
        };
        let event = Event::Started {
            peer,
            input: model[handler.input].name.clone(),
            schema: model[handler.schema].name.clone(),
            payload: self.words.tuple_fields(handler.schema, job.payload),
            delivery: self.deliveries.iter().position(|&uid| uid == job.uid).unwrap_or(0) as u32 + 1,
            cause,
        };
        self.phrases.insert(0, phrase);
        self.events.push(event);
    }

    fn decided(&mut self, handler: &Handler, pc: Pc, arm: usize) {
        let model = self.words.code.model;
        let name = match handler.code[pc].op {
            Op::Match { effect, .. } => model.result_type(effect).map_or("ok", |ty| ty.variant_name(arm)),
            _ => {
                self.phrases.push(["the condition holds", "the condition fails"][arm].to_owned());
                ["then", "otherwise"][arm]
            }
        };
        self.events
            .push(Event::Decided { step: model[handler.code[pc].step].label.clone(), arm: name.to_owned() });
    }

    fn ended(&mut self, taken: &Taken, how: Ending) {
        let deadlock = taken.log.kind == Some(StepKind::Abort);
        let phrase = match how {
            Ending::Completed if !self.phrases.is_empty() => None,
            Ending::Completed => Some("completes"),
            Ending::Abandoned => Some("abandons the message"),
            Ending::Refused | Ending::Stopped | Ending::Raised => Some("ends refused"),
            Ending::Crashed => Some("crashes"),
            Ending::Aborted if deadlock => Some("is aborted"),
            Ending::Aborted => Some("is aborted: a row that it needs has changed since its snapshot"),
        };
        self.phrases.extend(phrase.map(str::to_owned));
        self.events.push(Event::Ended { how });
    }

    fn published(&mut self, port: usize, effect: Option<EffectId>, payload: Value) {
        let (model, port) = (self.words.code.model, &self.words.code.wiring.ports[port]);
        let peer = self.owner_lane(port.endpoint, ActorKind::Channel);
        let whole = effect.is_some_and(|effect| self.whole_payloads == Some(Owner::Effect(effect)));
        let phrase = format!("publishes {} to {peer}", self.words.payload(port.schema, payload, whole));
        let (schema, payload) =
            (model[port.schema].name.clone(), self.words.tuple_fields(port.schema, payload));
        self.say(
            phrase,
            Event::Published { peer, effect: effect.map(|id| model[id].name.clone()), schema, payload },
        );
    }

    fn sent(&mut self, effect: EffectId, payload: Value) {
        let (code, model) = (self.words.code, self.words.code.model);
        let EffectKind::Request { target, schema, .. } = model[effect].kind else {
            return self.published(
                code.wiring.target(effect).expect("a message has a port"),
                Some(effect),
                payload,
            );
        };
        let text = self.words.payload(schema, payload, self.whole_payloads == Some(Owner::Effect(effect)));
        let payload = self.words.tuple_fields(schema, payload);
        let event = Event::Requested {
            effect: model[effect].name.clone(),
            input: model[target].name.clone(),
            payload,
        };
        self.say(format!("sends {text} to {}", model[model[target].operation].name), event);
    }

    fn called(&mut self, effect: EffectId, key: Value, variant: Option<usize>) {
        let declared = &self.words.code.model[effect];
        let EffectKind::External(external) = &declared.kind else {
            unreachable!("only external effects are called")
        };
        let peer = self.lane(&external.system, ActorKind::External, Some(&external.system));
        let key = (!key.is_none()).then(|| self.words.list(key));
        let variant =
            variant.zip(external.result.as_ref()).map(|(variant, ty)| ty.variant_name(variant).to_owned());
        let under = key.as_ref().map(|key| format!(" with key {key}")).unwrap_or_default();
        let answer = variant.as_ref().map(|variant| format!(", which answers {variant}")).unwrap_or_default();
        let phrase = format!("calls {} ({}){under}{answer}", external.system, declared.name);
        self.say(phrase, Event::Called { peer, effect: declared.name.clone(), key, variant });
    }

    fn ran(&mut self, handler: &Handler, pc: Pc, operands: Operands, rows: Value, fails: Option<bool>) {
        let model = self.words.code.model;
        let (Some(op), Some(body)) = (handler.row_op_at(pc), handler.body_at(pc)) else { return };
        let keyword = model[body.id].statements[pc - body.first].kind.keyword();
        let (peer, transaction) = (self.store(body.id).unwrap_or_default(), model[body.id].name.clone());
        let (object, selector) =
            (model[op.object].name.clone(), self.words.row_fields(op.object, operands.pattern));
        let (target, rows) =
            (self.words.rows(op.object, operands.pattern), self.words.terms.records::<Matched>(rows));
        match &op.action {
            _ if let Some(by_guard) = fails => {
                let tested = op.tested_slots().collect_vec();
                let found = rows
                    .first()
                    .map(|&Matched { row, .. }| assignments(&self.some_fields(op.object, row, &tested)));
                let why = found.map_or("there is no such row".to_owned(), |found| format!("it has {found}"));
                let why = if by_guard { &why } else { "the row exists" };
                self.phrases.push(format!("fails its {keyword} on {target}, since {why}"));
            }
            RowAction::Read { slots, .. } => {
                let slots = slots.iter().map(|(slot, _)| *slot).collect_vec();
                let rows = rows
                    .iter()
                    .map(|&Matched { row, .. }| self.some_fields(op.object, row, &slots))
                    .collect_vec();
                let found = if rows.is_empty() {
                    "no row".to_owned()
                } else {
                    rows.iter().map(assignments).join(" and ")
                };
                self.say(
                    format!("reads {target}: {found}"),
                    Event::Read { peer, transaction, object, selector, rows },
                );
            }
            RowAction::Lock { exclusive } => {
                let verb = if op.guard.is_some() {
                    "confirms the version of"
                } else if rows.is_empty() {
                    "finds no row to lock for"
                } else if *exclusive {
                    "locks"
                } else {
                    "takes a shared lock on"
                };
                self.say(
                    format!("{verb} {target}"),
                    Event::Locked {
                        peer,
                        transaction,
                        object,
                        selector,
                        exclusive: *exclusive,
                        missed: rows.is_empty(),
                    },
                );
            }
            _ => {
                let (phrase, values) = self.write(op, operands, &target, rows.is_empty());
                self.say(
                    phrase,
                    Event::Wrote {
                        peer,
                        transaction,
                        statement: keyword.to_owned(),
                        object,
                        selector,
                        values,
                        missed: rows.is_empty() && op.insert.is_none(),
                    },
                );
            }
        }
    }

    fn some_fields(&mut self, object: ObjectId, row: Value, slots: &[usize]) -> Fields {
        let values = self.words.terms.parts(row).iter().enumerate();
        let values = values
            .map(|(slot, &value)| if slots.contains(&slot) { value } else { Value::NONE })
            .collect_vec();
        self.words.fields(self.words.code.model[object].schema, &values)
    }

    fn write(&mut self, op: &RowOp, operands: Operands, target: &str, no_row: bool) -> (String, Fields) {
        if op.insert.is_some() && no_row {
            return (format!("inserts {target}"), self.words.row_fields(op.object, operands.inserted));
        }
        let layout = self.words.code.row_layout(op.object);
        let assigned = op.assigned().zip(self.words.terms.parts(operands.assigned)).collect_vec();
        let values: Fields = assigned
            .iter()
            .map(|(field, value)| (layout[field.slot].label.clone(), self.words.value(**value)))
            .collect();
        let roots = assigned.iter().find_map(|(_, value)| self.words.roots(**value));
        let from = roots.map(|roots| format!(", computed from {roots}")).unwrap_or_default();
        let phrase = match op.action {
            _ if no_row => format!("finds nothing to change in {target}"),
            RowAction::Delete => format!("deletes {target}"),
            _ if values.is_empty() => format!("raises the version of {target}"),
            _ => format!("writes {target}: {}{from}", assignments(&values)),
        };
        (phrase, values)
    }
}
