//! What attempts share: the database, the cache, and the record of calls.

use std::sync::Arc;

use super::actor::Work;
use crate::sketch::compile::Sketch;
use crate::sketch::db::Database;
use crate::sketch::halt::Halt;
use crate::sketch::python::{self, CacheOperation, FunctionId};
use crate::sketch::value::{HoldsSymbols, Row, Value};

/// The most keys in the cache, and the most calls on record.
const MOST_ENTRIES: usize = 1000;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Storage {
    pub database: Database,
    /// What the replica shows while it is stopped.
    pub replica: Option<Database>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Cache {
    /// Sorted by key.
    pub entries: Vec<Entry>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Entry {
    pub key: Value,
    pub value: Value,
    /// In milliseconds from now.
    pub ttl: Option<i64>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Records {
    /// What was completed or carried out, with its result, where something reads it. Sorted.
    pub calls: Vec<(Work, Value)>,
    /// The first result for each key of a service, which stands as the only argument. Sorted.
    pub keyed: Vec<(Work, Value)>,
    /// The scenario's timers, each once.
    pub timers: Vec<Work>,
    /// How many timers have been started by rounds.
    pub round_runs: u32,
}

impl Cache {
    pub fn get(&self, key: &Value) -> Value {
        self.find(key).map_or(Value::None, |at| self.entries[at].value.clone())
    }

    fn find(&self, key: &Value) -> Result<usize, usize> {
        self.entries.binary_search_by(|entry| python::order(&entry.key, key))
    }

    /// The inner error is what Redis refuses.
    pub fn apply(&mut self, operation: &CacheOperation) -> Result<Result<Value, &'static str>, Halt> {
        Ok(Ok(match operation {
            CacheOperation::Get { key } => self.get(key),
            CacheOperation::Incr { key, by } => {
                let (old, ttl) = match self.find(key).map(|at| &self.entries[at]) {
                    Ok(Entry { value: Value::Int(old), ttl, .. }) => (*old, *ttl),
                    Ok(_) => return Ok(Err("the cached value is not an integer")),
                    Err(_) => (0, None),
                };
                let beyond = || Halt::Limit("an integer in the cache went beyond 64 bits".into());
                let new = Value::Int(old.checked_add(*by).ok_or_else(beyond)?);
                self.put(Entry { key: key.clone(), value: new.clone(), ttl })?;
                new
            }
            CacheOperation::Set { ttl: Some(..=0), .. } => return Ok(Err("a ttl must be above 0")),
            CacheOperation::Set { key, nx: true, .. } if self.find(key).is_ok() => Value::Bool(false),
            CacheOperation::Set { key, value, ttl, .. } => {
                self.put(Entry { key: key.clone(), value: value.clone(), ttl: *ttl })?;
                Value::Bool(true)
            }
            CacheOperation::Delete { key, only_if } => {
                let holds = |&at: &usize| {
                    only_if.as_ref().is_none_or(|value| python::equal(value, &self.entries[at].value))
                };
                let found = self.find(key).ok().filter(holds);
                Value::Bool(found.map(|at| self.entries.remove(at)).is_some())
            }
        }))
    }

    fn put(&mut self, entry: Entry) -> Result<(), Halt> {
        match self.find(&entry.key) {
            Ok(at) => self.entries[at] = entry,
            Err(_) if self.entries.len() == MOST_ENTRIES => {
                return Err(Halt::Limit(format!("the cache grew past {MOST_ENTRIES} keys")));
            }
            Err(at) => self.entries.insert(at, entry),
        }
        Ok(())
    }

    pub fn next_expiry(&self) -> Option<i64> {
        self.entries.iter().filter_map(|entry| entry.ttl).min()
    }
}

impl Records {
    pub fn add_call(&mut self, sketch: &Sketch, work: Work, result: Value) -> Result<(), Halt> {
        insert_sorted(&mut self.calls, sketch, (work, result))
    }

    pub fn add_key(&mut self, sketch: &Sketch, key: Work, result: Value) -> Result<(), Halt> {
        insert_sorted(&mut self.keyed, sketch, (key, result))
    }

    /// The key as it was first given, and the result.
    pub fn first_call(&self, key: &Work) -> Option<&(Work, Value)> {
        let is_it = |seen: &Work| {
            seen.function == key.function && python::equal(&seen.arguments[0], &key.arguments[0])
        };
        self.keyed.iter().find(|(seen, _)| is_it(seen))
    }

    /// In just this form.
    pub fn has_key(&self, key: &Work) -> bool {
        self.keyed.iter().any(|(seen, _)| seen == key)
    }

    /// What `function.calls` gives.
    pub fn calls_of(&self, sketch: &Sketch, function: FunctionId) -> Value {
        let parameters = sketch.function(function).parameters.iter().cloned();
        let columns: Arc<[Arc<str>]> = parameters.chain(["result".into()]).collect();
        let row = |(work, result): &(Work, Value)| {
            let values = work.arguments.iter().chain([result]).cloned().collect();
            Value::Row(Arc::new(Row { columns: Arc::clone(&columns), values }))
        };
        Value::list(self.calls.iter().filter(|(work, _)| work.function == function).map(row).collect())
    }
}

fn insert_sorted(calls: &mut Vec<(Work, Value)>, sketch: &Sketch, new: (Work, Value)) -> Result<(), Halt> {
    if calls.len() == MOST_ENTRIES {
        let name = &sketch.function(new.0.function).name;
        return Err(Halt::Limit(format!("the record of calls to {name} grew past {MOST_ENTRIES}")));
    }
    let comes_first = |old: &(Work, Value)| {
        let values = old.0.arguments.iter().chain([&old.1]).zip(new.0.arguments.iter().chain([&new.1]));
        let by_value = values.map(|(old, new)| python::order(old, new)).find(|order| order.is_ne());
        old.0.function.cmp(&new.0.function).then(by_value.unwrap_or_else(|| old.cmp(&new))).is_lt()
    };
    let at = calls.partition_point(comes_first);
    calls.insert(at, new);
    Ok(())
}

impl HoldsSymbols for Storage {
    fn visit_symbols(&mut self, visit: &mut dyn FnMut(&mut Value)) {
        self.database.visit_symbols(visit);
        self.replica.visit_symbols(visit);
    }
}

impl HoldsSymbols for Cache {
    fn visit_symbols(&mut self, visit: &mut dyn FnMut(&mut Value)) {
        for Entry { key, value, .. } in &mut self.entries {
            key.visit_symbols(visit);
            value.visit_symbols(visit);
        }
    }
}

impl HoldsSymbols for Records {
    fn visit_symbols(&mut self, visit: &mut dyn FnMut(&mut Value)) {
        self.calls.visit_symbols(visit);
        self.keyed.visit_symbols(visit);
        self.timers.visit_symbols(visit);
    }
}
