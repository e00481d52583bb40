//! An implementation of any model that keeps its declarations and no more. It shares no code with the search.
//!
//! Where the model is silent it does the harmless thing. Conditions on computed values are false.

mod locking;
mod store;
mod transaction;
mod values;

use std::collections::{BTreeSet, HashMap};

use serde_json::{Value, json};

use crate::conseqa::model::*;
use crate::testing::cases::file::{Answers, Row, StoredRow, Tier};
use crate::testing::drive::protocol::{
    Command, Driver, DriverError, Ending, Event, Greeting, Reply, Returned, Status,
};
use store::{Draft, Rows, Store, Versions};

type Bindings = HashMap<BindingId, Returned>;

pub struct Interpreter<'a> {
    model: &'a Model,
    /// The names of the fields whose values are copied, where others are computed.
    keys: BTreeSet<String>,
    store: Store,
    attempts: HashMap<String, Attempt>,
    commits: HashMap<String, Bindings>,
    /// The first answer under each external identity.
    answered: HashMap<String, String>,
    /// Makes each unstable result different.
    calls: usize,
}

struct Attempt {
    name: String,
    input: InputId,
    payload: Value,
    answers: Answers,
    /// The next step is the last.
    steps: Vec<StepId>,
    bindings: Bindings,
    open: Option<Open>,
    /// Where the result of the request that it awaits goes.
    awaiting: Option<BindingId>,
    /// Launched requests, whose results are awaited when they are joined.
    unjoined: Vec<BindingId>,
    events: Vec<Event>,
}

#[derive(Default)]
struct Open {
    next: usize,
    snapshot: Option<(Rows, Versions)>,
    /// The selectors of one row under which it has found none.
    missing: Vec<(ObjectId, Row)>,
    draft: Draft,
    outbox: Vec<Event>,
}

const PAUSED: Status = Status::Paused { awaits: None };

fn ended(how: Ending) -> Status {
    Status::Ended { how, result: None }
}

fn ok(payload: Value) -> Returned {
    Returned { variant: "ok".into(), payload }
}

impl Driver for Interpreter<'_> {
    fn ask(&mut self, command: &Command) -> Result<Reply, DriverError> {
        let model = self.model;
        let mut events = Vec::new();
        let status = match command.clone() {
            Command::Hello { protocol } => {
                Status::Hello(Greeting { protocol, tier: Tier::Deployed, dispatch: false })
            }
            Command::Reset { rows } => {
                *self = Self::new(model);
                Status::Ready { rows: rows.iter().map(|row| self.seed(row)).collect() }
            }
            Command::Start { attempt, input, payload, answers, .. } => {
                let input = model.input_ids().find(|&id| model[id].name == input).unwrap();
                let started = Attempt {
                    name: attempt.into(),
                    input,
                    payload: payload.clone(),
                    answers: answers.clone(),
                    steps: model[model[input].operation].program.iter().rev().copied().collect(),
                    bindings: Bindings::new(),
                    open: None,
                    awaiting: None,
                    unjoined: Vec::new(),
                    events: Vec::new(),
                };
                self.attempts.insert(attempt.into(), started);
                PAUSED
            }
            Command::Step { attempt, result } => {
                let mut attempt = self.attempts.remove(attempt).unwrap();
                attempt.bindings.extend(attempt.awaiting.take().zip(result));
                let status = std::iter::repeat_with(|| self.step(&mut attempt)).flatten().next().unwrap();
                events.append(&mut attempt.events);
                self.attempts.insert(attempt.name.clone(), attempt);
                status
            }
            Command::Crash { attempt } => {
                self.store.release(attempt);
                ended(Ending::Crashed)
            }
        };
        Ok(Reply { events, status })
    }
}

impl<'a> Interpreter<'a> {
    pub fn new(model: &'a Model) -> Self {
        let (store, attempts, commits, answered) = Default::default();
        Self { model, keys: values::key_names(model), store, attempts, commits, answered, calls: 0 }
    }

    fn seed(&mut self, given: &StoredRow) -> StoredRow {
        let object = self.model.object_ids().find(|&id| self.model[id].name == given.object).unwrap();
        let names = self.model.field_names(self.model[object].schema).into_iter();
        let mut fields: Row = names.map(|name| (name.to_owned(), json!(format!("first {name}")))).collect();
        fields.extend(given.fields.clone());
        self.store.rows.insert(self.key_of(object, &fields), fields.clone());
        StoredRow { object: given.object.clone(), fields }
    }

    /// `None` if the step reported nothing, so that the attempt goes on.
    fn step(&mut self, attempt: &mut Attempt) -> Option<Status> {
        let model = self.model;
        let step = attempt.steps.pop().unwrap();
        let arm = match &model[step].kind {
            StepKind::Transaction { transaction, rejected } => {
                return self.transact(attempt, step, *transaction, rejected);
            }
            StepKind::Execute { work, bind } => {
                attempt.awaiting = *bind;
                let awaits =
                    self.execute(attempt, work, *bind).then(|| model[model.effect_of(work)].name.clone());
                return Some(Status::Paused { awaits });
            }
            StepKind::Launch { work, handle } => {
                let is_request = self.execute(attempt, work, Some(*handle));
                attempt.unjoined.extend(is_request.then_some(*handle));
                return Some(PAUSED);
            }
            StepKind::JoinAll { handles } => return self.join(attempt, step, handles),
            StepKind::Race { handles, bind } => {
                return self.join(attempt, step, &[Joined { handle: handles[0], bind: *bind }]);
            }
            StepKind::Match { result, ok, errors } => {
                let classes = &model.bound_result_type(*result).unwrap().errors;
                classes
                    .iter()
                    .position(|error| error.class == attempt.bindings[result].variant)
                    .map_or(ok, |index| &errors[index])
            }
            StepKind::Branch { condition, then, .. } if attempt.holds(&condition.value) => then,
            StepKind::Branch { otherwise, .. } => otherwise,
            StepKind::Return { request, error, values } => {
                let result = &model[*request].request().unwrap().result;
                let (variant, schema) = error
                    .map_or(("ok", result.ok), |at| (&result.errors[at].class, result.errors[at].schema));
                let result = Returned {
                    variant: variant.into(),
                    payload: json!(self.record(attempt, schema, values)),
                };
                return Some(Status::Ended { how: Ending::Completed, result: Some(result) });
            }
            StepKind::Complete => return Some(ended(Ending::Completed)),
            StepKind::Abandon => return Some(ended(Ending::Abandoned)),
        };
        attempt.steps.extend(arm.iter().rev());
        None
    }

    fn join(&self, attempt: &mut Attempt, step: StepId, handles: &[Joined]) -> Option<Status> {
        for joined in handles {
            if let Some(handle) = attempt.unjoined.extract_if(.., |handle| *handle == joined.handle).next() {
                attempt.steps.push(step);
                attempt.awaiting = Some(handle);
                return Some(Status::Paused {
                    awaits: Some(self.model[self.model.bound_effect(handle)?].name.clone()),
                });
            }
            attempt.bindings.extend(joined.bind.zip(attempt.bindings.get(&joined.handle).cloned()));
        }
        None
    }

    /// True for a request, whose result comes later.
    fn execute(&mut self, attempt: &mut Attempt, work: &Work, bind: Option<BindingId>) -> bool {
        let declared = &self.model[self.model.effect_of(work)];
        let payload = match work {
            Work::Effect { effect, values } => self.prepare(attempt, *effect, values),
            Work::Intent(intent) => attempt.bindings[intent].payload.clone(),
        };
        let effect = declared.name.clone();
        let EffectKind::External(external) = &declared.kind else {
            attempt.events.push(Event::Sent { effect, payload });
            return matches!(declared.kind, EffectKind::Request { .. });
        };
        let mut variant = attempt.answers.get(&effect).cloned().unwrap_or("ok".into());
        let errors = || external.result.iter().flat_map(|result| &result.errors);
        let retryable =
            errors().any(|error| error.class == variant && error.disposition.value == Disposition::Retryable);
        if external.replay.value == ResultReplay::ReplayStable && !retryable {
            variant = self.answered.entry(format!("{effect} {payload}")).or_insert(variant).clone();
        }
        self.calls += 1;
        let text =
            if external.replay.value == ResultReplay::Unstable { json!(self.calls) } else { payload.clone() };
        let schemas =
            external.result.iter().map(|result| result.ok).chain(errors().map(|error| error.schema));
        let fields = schemas
            .flat_map(|schema| self.model.field_names(schema))
            .map(|name| (name, json!(format!("{name} {text}"))));
        attempt
            .bindings
            .extend(bind.zip(Some(Returned { variant: variant.clone(), payload: fields.collect() })));
        let key = match external.idempotency.value {
            ExternalIdempotency::Distinguishable => None,
            _ => Some(payload),
        };
        attempt.events.push(Event::Called { effect, key, variant: Some(variant) });
        false
    }
}
