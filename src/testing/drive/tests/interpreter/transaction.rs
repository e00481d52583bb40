//! How the interpreter runs transactions.

use itertools::Itertools;
use serde_json::{Value, json};

use super::locking::Stop;
use super::store::{Mode, Resource, Rows, matching};
use super::{Attempt, Interpreter, Open, PAUSED, ended, ok};
use crate::conseqa::model::*;
use crate::source::files::digest;
use crate::testing::cases::file::Row;
use crate::testing::drive::protocol::{Ending, Event, Status};

/// Whether these start with a lock and a read of the same rows, which are one statement.
fn is_select_for_update(attempt: &Attempt, statements: &[Statement]) -> bool {
    let [first, second, ..] = statements else { return false };
    matches!((&first.kind, &second.kind), (StatementKind::Lock { target: locked, .. }, StatementKind::Read { target: read, .. })
        if locked.object == read.object && attempt.row(&locked.equalities) == attempt.row(&read.equalities))
}

impl Interpreter<'_> {
    pub(super) fn transact(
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
            .map_or(Ok(()), |key| self.lock(attempt, Resource::CommitKey(key.clone()), Mode::Exclusive));
        let recovered = key.as_ref().and_then(|key| self.commits.get(key)).cloned();
        let statement = declared.statements.get(open.next).filter(|_| recovered.is_none());
        let ran = claim
            .and_then(|()| statement.map_or(Ok(()), |one| self.run(attempt, &mut open, declared, &one.kind)));
        let (event, status) = match (ran, recovered) {
            (ran @ (Ok(()) | Err(Stop::Waits)), _) if ran.is_err() || statement.is_some() => {
                open.next += usize::from(ran.is_ok());
                let next = open.next;
                attempt.open = Some(open);
                attempt.steps.push(step);
                return if ran.is_err() {
                    Some(Status::Blocked)
                } else if is_select_for_update(attempt, &declared.statements[next - 1..]) {
                    None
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
            (Err(_), _) => (Event::Rejected { transaction }, ended(Ending::Refused)),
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
                self.store.commit(&open.draft);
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

    fn run(
        &mut self,
        attempt: &mut Attempt,
        open: &mut Open,
        declared: &Transaction,
        kind: &StatementKind,
    ) -> Result<(), Stop> {
        if matches!(declared.isolation.value, Isolation::Serializable | Isolation::Unspecified) {
            self.lock(attempt, Resource::Serializable, Mode::Exclusive)?;
        }
        if declared.isolation.value != Isolation::ReadCommitted {
            open.snapshot.get_or_insert_with(|| (self.store.rows.clone(), self.store.versions.clone()));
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
        for statement in self.model.transactions.iter().flat_map(|transaction| &transaction.statements) {
            if let StatementKind::AdvanceCursor { target, field, .. }
            | StatementKind::Fence { target, field, .. } = &statement.kind
                && target.object == object
            {
                row.insert(field.to_string(), json!(0));
            }
        }
        row
    }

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
        if kind.is_guard() {
            // A guard that fails on the row that it sees waits for nobody.
            self.changes(attempt, id, kind, &selector, &self.visible(open, id, &selector))?;
        }
        let found = self.find(attempt, open, id, kind, &selector)?;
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
                    self.lock(attempt, Resource::Row(key.clone()), Mode::Written)?;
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
