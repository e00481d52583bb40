//! An implementation of any model that keeps its declarations and no more. It shares no code with the search.
//!
//! Where the model is silent it does the harmless thing. Conditions on computed values are false.

use std::collections::{BTreeSet, HashMap};

use itertools::Itertools;
use serde_json::{Value, json};

use super::store::{Draft, Grant, Lock, Rows, Store, matching};
use crate::cases::file::{Answers, Row, StoredRow, Tier};
use crate::drive::protocol::{
    AbortReason, Command, Driver, DriverError, Ending, Event, Greeting, Reply, Returned, Status,
};
use crate::files::digest;
use crate::model::*;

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
    snapshot: Option<Rows>,
    draft: Draft,
    outbox: Vec<Event>,
}

/// Why a statement did not simply run.
enum Stop {
    Waits,
    Aborted(AbortReason),
    Rejected,
    DuplicateInsert,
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

fn key_names(model: &Model) -> BTreeSet<String> {
    let of_key = |key: &Key| key.components.iter().map(|one| one.path.clone()).collect_vec();
    let mut paths = model.objects.iter().flat_map(|object| object.identity.clone()).collect_vec();
    paths.extend(model.obligations().iter().flat_map(|obligation| of_key(&obligation.key)));
    for input in model.input_ids() {
        paths.extend(
            model[input].schemas.iter().filter_map(|&id| model.input_identity(input, id)).flatten().cloned(),
        );
    }
    for transaction in &model.transactions {
        if let Deduplication::By(key) = &transaction.deduplication.value {
            paths.extend(of_key(key));
        }
        for kind in transaction.statements.iter().map(|statement| &statement.kind) {
            for comparison in kind.target().iter().flat_map(|target| &target.equalities).chain(kind.compare())
            {
                paths.push(comparison.field.clone());
                if let Operand::Value(value) = &comparison.value {
                    paths.push(value.path.clone());
                }
            }
        }
    }
    paths.iter().map(|path| path.last().to_owned()).collect()
}

impl<'a> Interpreter<'a> {
    pub fn new(model: &'a Model) -> Self {
        let (store, attempts, commits, answered) = Default::default();
        Self { model, keys: key_names(model), store, attempts, commits, answered, calls: 0 }
    }

    fn seed(&mut self, given: &StoredRow) -> StoredRow {
        let object = self.model.object_ids().find(|&id| self.model[id].name == given.object).unwrap();
        let names = self.model.field_names(self.model[object].schema).into_iter();
        let mut fields: Row = names.map(|name| (name.to_owned(), json!(format!("first {name}")))).collect();
        fields.extend(given.fields.clone());
        self.store.rows.insert(self.key_of(object, &fields), fields.clone());
        StoredRow { object: given.object.clone(), fields }
    }

    fn identity(&self, object: ObjectId, row: &Row) -> Row {
        self.model[object]
            .identity
            .iter()
            .map(|path| (path.to_string(), row[&path.to_string()].clone()))
            .collect()
    }

    fn key_of(&self, object: ObjectId, row: &Row) -> (ObjectId, String) {
        (object, json!(self.identity(object, row)).to_string())
    }

    /// `overwritten` is the object of an update, whose own field is never copied back.
    fn derive(
        &self,
        attempt: &Attempt,
        names: Vec<String>,
        values: &Values,
        overwritten: Option<ObjectId>,
    ) -> Row {
        let roots = values.from.iter().flatten().collect_vec();
        let all = values
            .from
            .as_ref()
            .map_or(attempt.payload.clone(), |from| from.iter().map(|root| attempt.get(root)).collect());
        let is_overwritten = |root: &Ref| match root.source {
            Source::Read(read) => {
                matches!(self.model[read].kind, BindingKind::Read(object) if Some(object) == overwritten)
            }
            _ => false,
        };
        let field = |name: String| {
            let namesake = roots.iter().find(|root| root.path.last() == name && !is_overwritten(root));
            let copied = namesake.filter(|_| self.keys.contains(&name)).map(|root| attempt.get(root));
            let computed = || json!(digest(format!("{name} {:?} {all}", values.origin))[..8]);
            (name.clone(), copied.unwrap_or_else(computed))
        };
        names.into_iter().map(field).collect()
    }

    fn record(&self, attempt: &Attempt, schema: SchemaId, values: &Values) -> Row {
        self.derive(
            attempt,
            self.model.field_names(schema).into_iter().map(str::to_owned).collect(),
            values,
            None,
        )
    }

    /// The payload of a message or request, or the identity of an external call.
    fn prepare(&self, attempt: &Attempt, effect: EffectId, values: &Values) -> Value {
        if let EffectKind::External(external) = &self.model[effect].kind {
            return external.identity.value.as_ref().map_or(Value::Null, |key| attempt.key(key));
        }
        let mut payload = self.record(attempt, self.model.payload_schema(effect).unwrap(), values);
        for link in &self.model[effect].links.value {
            for (source, target) in link.source.components.iter().zip(&link.target.components) {
                let is_root = |root: &Ref| (root.source, &root.path) == (source.source, &source.path);
                if values.from.as_ref().is_none_or(|from| from.iter().any(is_root)) {
                    payload.insert(target.path.to_string(), attempt.get(source));
                }
            }
        }
        json!(payload)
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

    fn transact(
        &mut self,
        attempt: &mut Attempt,
        step: StepId,
        id: TransactionId,
        rejected: &Option<Block>,
    ) -> Option<Status> {
        let declared = &self.model[id];
        let transaction = declared.name.clone();
        let key = match &declared.deduplication.value {
            Deduplication::By(key) => Some(format!("{transaction} {}", attempt.key(key))),
            Deduplication::Unspecified => Some(format!("{transaction} {}", attempt.payload)),
            Deduplication::NotDeduplicated => None,
        };
        let mut open = attempt.open.take().unwrap_or_default();
        let claim = key
            .as_ref()
            .map_or(Ok(()), |key| self.lock(attempt, None, Row::from([("key".into(), json!(key))]), true));
        let recovered = key.as_ref().and_then(|key| self.commits.get(key)).cloned();
        let statement = declared.statements.get(open.next).filter(|_| recovered.is_none());
        let ran = claim
            .and_then(|()| statement.map_or(Ok(()), |one| self.run(attempt, &mut open, declared, &one.kind)));
        let (event, status) = match (ran, recovered) {
            (ran @ (Ok(()) | Err(Stop::Waits)), _) if ran.is_err() || statement.is_some() => {
                open.next += usize::from(ran.is_ok());
                attempt.open = Some(open);
                attempt.steps.push(step);
                return if ran.is_err() {
                    Some(Status::Blocked)
                } else {
                    attempt.events.first().map(|_| PAUSED)
                };
            }
            (Err(Stop::Aborted(reason)), _) => {
                (Event::Aborted { transaction, reason, code: None }, ended(Ending::Aborted))
            }
            (Err(Stop::Rejected), _) => {
                attempt.steps.extend(rejected.iter().flatten().rev());
                (
                    Event::Rejected { transaction },
                    rejected.as_ref().map_or(ended(Ending::Refused), |_| PAUSED),
                )
            }
            (Err(_), _) => (Event::Rejected { transaction }, ended(Ending::Dropped)),
            (Ok(()), Some(bindings)) => {
                let is_kept = |id: &BindingId| {
                    matches!(self.model[*id].kind, BindingKind::Intent(_) | BindingKind::Output(_))
                };
                let kept =
                    bindings.into_iter().filter(|(id, _)| is_kept(id) && !attempt.bindings.contains_key(id));
                attempt.bindings.extend(kept.collect_vec());
                (Event::Recovered { transaction }, PAUSED)
            }
            (Ok(()), None) => {
                self.store.rows = open.draft.over(&self.store.rows);
                self.commits.extend(key.zip(Some(attempt.bindings.clone())));
                attempt.events.extend(std::iter::once(Event::Committed { transaction }).chain(open.outbox));
                self.store.release(&attempt.name);
                return Some(PAUSED);
            }
        };
        self.store.release(&attempt.name);
        attempt.events.push(event);
        Some(status)
    }

    fn lock(
        &mut self,
        attempt: &Attempt,
        object: Option<ObjectId>,
        selector: Row,
        exclusive: bool,
    ) -> Result<(), Stop> {
        match self.store.take(Lock { owner: attempt.name.clone(), object, selector, exclusive }) {
            Grant::Taken => Ok(()),
            Grant::Waits => Err(Stop::Waits),
            Grant::Deadlock => Err(Stop::Aborted(AbortReason::Deadlock)),
        }
    }

    fn run(
        &mut self,
        attempt: &mut Attempt,
        open: &mut Open,
        declared: &Transaction,
        kind: &StatementKind,
    ) -> Result<(), Stop> {
        if declared.isolation.value == Isolation::Snapshot {
            open.snapshot.get_or_insert_with(|| self.store.rows.clone());
        }
        if let Some(object) = kind.object() {
            self.access(attempt, open, declared, object, kind)?;
        }
        let mut send = |effect: EffectId, values| {
            let payload = self.prepare(attempt, effect, values);
            open.outbox.push(Event::Sent { effect: self.model[effect].name.clone(), payload });
        };
        let established = match kind {
            StatementKind::WriteOutbox { effect, values } => {
                send(*effect, values);
                Vec::new()
            }
            StatementKind::Transition { intents, outbox_writes, .. } => {
                outbox_writes.iter().for_each(|(effect, values)| send(*effect, values));
                intents.iter().filter_map(|intent| Some((intent.bind?, &intent.values))).collect()
            }
            StatementKind::EstablishIntent { bind, values }
            | StatementKind::EstablishOutput { bind, values } => vec![(*bind, values)],
            _ => Vec::new(),
        };
        for (bind, values) in established {
            let value = match self.model[bind].kind {
                BindingKind::Output(schema) => json!(self.record(attempt, schema, values)),
                _ => self.prepare(attempt, self.model.bound_effect(bind).unwrap(), values),
            };
            attempt.bindings.insert(bind, ok(value));
        }
        Ok(())
    }

    fn new_row(&self, attempt: &Attempt, object: ObjectId, values: &Values) -> Row {
        let mut row = self.record(attempt, self.model[object].schema, values);
        let machines = self.model.machines.iter().filter(|machine| machine.object == object);
        row.extend(machines.map(|machine| (machine.field.to_string(), json!(machine.initial))));
        row.extend(self.model[object].version.iter().map(|version| (version.to_string(), json!(0))));
        row
    }

    /// Serializable transactions lock what they read.
    fn access(
        &mut self,
        attempt: &mut Attempt,
        open: &mut Open,
        declared: &Transaction,
        id: ObjectId,
        kind: &StatementKind,
    ) -> Result<(), Stop> {
        let selector = match kind {
            StatementKind::Insert { values, .. } => self.identity(id, &self.new_row(attempt, id, values)),
            _ => attempt.row(&kind.target().unwrap().equalities),
        };
        let is_read = matches!(kind, StatementKind::Read { .. });
        if !is_read || matches!(declared.isolation.value, Isolation::Serializable | Isolation::Unspecified) {
            let exclusive = !is_read && !matches!(kind, StatementKind::Lock { exclusive: false, .. });
            self.lock(attempt, Some(id), selector.clone(), exclusive)?;
        }
        let base = open.snapshot.as_ref().unwrap_or(&self.store.rows);
        let found = matching(open.draft.over(base), id, &selector);
        if !is_read
            && matching(base.clone(), id, &selector) != matching(self.store.rows.clone(), id, &selector)
        {
            return Err(Stop::Aborted(AbortReason::Conflict));
        }
        let (transaction, object) = (declared.name.clone(), self.model[id].name.clone());
        let event = match kind {
            StatementKind::Lock { .. } => Event::Locked { transaction, object },
            StatementKind::Read { bind, fields, .. } => {
                let shown =
                    |name: &String| fields.iter().all(|paths| paths.iter().any(|path| path.0[0] == *name));
                let project = |row: &Row| {
                    row.clone()
                        .into_iter()
                        .filter(|(name, _)| shown(name))
                        .chain(self.identity(id, row))
                        .collect()
                };
                let rows: Vec<Row> = found.values().map(project).collect();
                let value = match &rows[..] {
                    [] => Value::Null,
                    [row] => json!(row),
                    rows => {
                        rows[0].keys().map(|name| (name, json!(digest(json!(rows).to_string())))).collect()
                    }
                };
                attempt.bindings.insert(*bind, ok(value));
                Event::Read { transaction, object, selector, rows }
            }
            _ => {
                let rows = self.changes(attempt, id, kind, &selector, &found)?;
                let deleted = matches!(kind, StatementKind::Delete { .. });
                for change in &rows {
                    let key = self.key_of(id, change);
                    let mut row = found.get(&key).cloned().unwrap_or_default();
                    row.extend(change.clone());
                    for version in self.model[id]
                        .version
                        .iter()
                        .map(Path::to_string)
                        .filter(|_| found.contains_key(&key))
                    {
                        row.insert(version.clone(), json!(row[&version].as_i64().unwrap() + 1));
                    }
                    open.draft.0.insert(key, (!deleted).then_some(row));
                }
                Event::Wrote { transaction, object, selector, rows, deleted }
            }
        };
        attempt.events.push(event);
        Ok(())
    }

    /// The identity and the new values of each row that a write changes.
    fn changes(
        &self,
        attempt: &Attempt,
        id: ObjectId,
        kind: &StatementKind,
        selector: &Row,
        found: &Rows,
    ) -> Result<Vec<Row>, Stop> {
        let assign = |fields: &[Path], values| {
            self.derive(attempt, fields.iter().map(Path::to_string).collect(), values, Some(id))
        };
        let stored =
            |field: &Path| found.values().next().map_or(Value::Null, |row| row[&field.to_string()].clone());
        let set = |field: &Path, value: Value| Row::from([(field.to_string(), value)]);
        let rank = |value: &Value| value.as_i64().ok_or(value.to_string());
        let (passes, values) = match kind {
            StatementKind::Insert { .. } if !found.is_empty() => return Err(Stop::DuplicateInsert),
            StatementKind::Insert { values, .. } | StatementKind::Upsert { insert_values: values, .. }
                if found.is_empty() =>
            {
                return Ok(vec![
                    self.new_row(attempt, id, values).into_iter().chain(selector.clone()).collect(),
                ]);
            }
            StatementKind::Update { fields, values, .. }
            | StatementKind::CompareAndSet { fields, values, .. } => (true, assign(fields, values)),
            StatementKind::Upsert { update_fields, update_values, insert_values, .. } => {
                let same_function = Values { origin: insert_values.origin, ..update_values.clone() };
                let names = update_fields.iter().map(Path::to_string).collect();
                (true, self.derive(attempt, names, &same_function, Some(id)))
            }
            StatementKind::Transition { transition, .. } => {
                let (transition, field) =
                    (&self.model[*transition], &self.model[self.model[*transition].machine].field);
                (
                    transition.from.iter().any(|state| stored(field) == json!(state)),
                    set(field, json!(transition.to)),
                )
            }
            StatementKind::AdvanceCursor { field, incoming, rule, .. } => {
                let (old, new) = (rank(&stored(field)), rank(&attempt.get(incoming)));
                (
                    if *rule == CursorRule::Successor { old.map(|old| old + 1) == new } else { old < new },
                    set(field, attempt.get(incoming)),
                )
            }
            StatementKind::Fence { field, token, .. } => {
                (rank(&stored(field)) <= rank(&attempt.get(token)), set(field, attempt.get(token)))
            }
            StatementKind::ValidateVersion { expected, .. } => {
                (stored(self.model[id].version.as_ref().unwrap()) == attempt.get(expected), Row::new())
            }
            _ => (true, Row::new()),
        };
        if kind.is_guard()
            && (!passes || matching(found.clone(), id, &attempt.row(kind.compare())).is_empty())
        {
            return Err(Stop::Rejected);
        }
        Ok(found
            .values()
            .map(|row| values.clone().into_iter().chain(self.identity(id, row)).collect())
            .collect())
    }
}

impl Attempt {
    fn get(&self, value: &Ref) -> Value {
        let record = match value.source {
            Source::Input(input) => (input == self.input).then_some(&self.payload),
            Source::Read(id)
            | Source::Output(id)
            | Source::ResultOk(id)
            | Source::ResultErr { result: id, .. } => self.bindings.get(&id).map(|bound| &bound.payload),
            Source::Effect(_) | Source::MachineSubject(_) => None,
        };
        value.path.0.iter().fold(record.unwrap_or(&Value::Null), |value, name| &value[name]).clone()
    }

    fn key(&self, key: &Key) -> Value {
        key.components.iter().map(|component| self.get(component)).collect()
    }

    fn operand(&self, operand: &Operand) -> Value {
        match operand {
            Operand::Value(value) => self.get(value),
            Operand::Literal(Literal::String(text)) => json!(text),
            Operand::Literal(Literal::Bool(value)) => json!(value),
            Operand::Literal(Literal::Int(value)) => json!(value),
        }
    }

    fn row(&self, comparisons: &[Comparison]) -> Row {
        comparisons
            .iter()
            .map(|comparison| (comparison.field.to_string(), self.operand(&comparison.value)))
            .collect()
    }

    fn holds(&self, condition: &Condition) -> bool {
        match condition {
            Condition::Unspecified => true,
            Condition::Eq { value, equals } => {
                !self.get(value).is_null() && self.get(value) == self.operand(equals)
            }
            Condition::Present(value) => !self.get(value).is_null(),
            Condition::And(parts) => parts.iter().all(|part| self.holds(part)),
            Condition::Not(inner) => !self.holds(inner),
        }
    }
}
