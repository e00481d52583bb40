//! From source files to a [`Sketch`]: its Python compiled, and its SQL planned.

use std::path::Path;

use itertools::Itertools;
use petgraph::algo::is_cyclic_directed;
use petgraph::graphmap::DiGraphMap;

use super::db::{self, Database, Environment, Parameter, Schema, Upheaval};
use super::python::{Function, FunctionId, Mode, Modules, Program, Reach, Retry, Role, Signature};
use super::value::{Value, fresh};
use crate::check::Shard;
use crate::source::{LoadError, Sources};

/// A jump of the clock goes this far past a duration, in milliseconds.
const MARGIN: i64 = 1000;

pub struct Sketch {
    pub sources: Sources,
    pub program: Program,
    pub schema: Schema,
    /// The rows that the schema inserts, and how many fresh ids they took.
    pub initial: (Database, u32),
    /// Every duration in milliseconds, once for each place where it stands, in ascending order.
    durations: Vec<i64>,
    /// An execution might go round for ever.
    pub may_loop: bool,
    pub reads_replica: bool,
    /// All that the handlers can do to the keys of rows.
    pub upheaval: Upheaval,
}

impl Sketch {
    pub fn read(path: &Path) -> Result<Self, LoadError> {
        let (modules, sources) = Modules::read(path)?;
        Self::compile(&modules, sources)
    }

    #[cfg(test)]
    pub fn parse(text: &str) -> Result<Self, LoadError> {
        let (modules, sources) = Modules::parse("sketch.py", text)?;
        Self::compile(&modules, sources)
    }

    fn compile(modules: &Modules, sources: Sources) -> Result<Self, LoadError> {
        let (mut schema, mut errors) = match Schema::read(&modules.schemas()) {
            Ok(schema) => (Some(schema), Vec::new()),
            Err(errors) => (None, errors),
        };
        let mut durations = Vec::new();
        let program = modules.compile(&mut |text| {
            let schema = schema.as_mut()?;
            let id = schema.plan(text).map_err(|found| errors.extend(found)).ok()?;
            durations.extend(&schema.statement(id).durations);
            Some(signature(id, schema.statement(id)))
        });
        let mut ids = IdCounter(0);
        let initial = schema
            .as_ref()
            .and_then(|schema| schema.initial(&mut ids).map_err(|error| errors.push(error)).ok());
        match (program, schema.zip(initial)) {
            (Ok(program), Some((schema, initial))) if errors.is_empty() => {
                durations.extend(&program.durations);
                durations.extend(schema.seeds().iter().flat_map(|seed| &seed.durations));
                let durations =
                    durations.into_iter().map(i64::abs).filter(|&each| each > 0).sorted().collect();
                let functions = &program.functions;
                let statements =
                    functions.iter().filter(|each| is_handler(each)).flat_map(|each| &each.reach.statements);
                Ok(Self {
                    may_loop: may_loop(functions),
                    reads_replica: functions.iter().any(|each| is_handler(each) && each.reach.reads_replica),
                    upheaval: statements
                        .fold(Upheaval::default(), |all, &id| all.and(schema.statement(id).upheaval)),
                    sources,
                    program,
                    schema,
                    initial: (initial, ids.0),
                    durations,
                })
            }
            (program, _) => {
                errors.extend(program.err().into_iter().flatten());
                Err(LoadError::new(sources, errors))
            }
        }
    }

    pub fn function(&self, id: FunctionId) -> &Function {
        &self.program.functions[id as usize]
    }

    pub fn functions(&self) -> impl Iterator<Item = (FunctionId, &Function)> {
        (0..).zip(&self.program.functions)
    }

    pub fn named(&self, name: &str) -> Option<FunctionId> {
        self.functions().find(|(_, each)| each.role != Role::Plain && &*each.name == name).map(|(id, _)| id)
    }

    /// Scenarios are dealt out in turn. Where shards are left over, each repeats one, with its own random executions.
    pub fn scenarios_of(&self, shard: Option<Shard>) -> Vec<FunctionId> {
        let Shard { index, count } = shard.unwrap_or(Shard { index: 1, count: 1 });
        let hands = self.scenarios().count().clamp(1, count as usize);
        self.scenarios().skip((index as usize - 1) % hands).step_by(hands).collect()
    }

    pub fn scenarios(&self) -> impl Iterator<Item = FunctionId> {
        self.functions().filter(|(_, each)| matches!(each.role, Role::Scenario { .. })).map(|(id, _)| id)
    }

    /// An `assert` in a service belongs to the handler that calls it.
    pub fn can_assert(&self, handler: &Function) -> bool {
        let mut services = handler.reach.targets.iter().map(|&target| self.function(target));
        handler.reach.asserts
            || services.any(|target| matches!(target.role, Role::Service { .. }) && target.reach.asserts)
    }

    /// Whether its `.calls` are read before the end: by an `@always`, or by a service.
    pub fn are_calls_watched(&self, function: FunctionId) -> bool {
        let reads_early = |reader: &&Function| {
            !matches!(
                reader.role,
                Role::Plain | Role::Property { mode: Mode::Eventually | Mode::Sometimes, .. }
            )
        };
        self.program
            .functions
            .iter()
            .filter(reads_early)
            .any(|reader| reader.reach.calls_read.contains(&function))
    }

    /// False if no call can time out, no clock can jump and no replica can stop.
    pub fn can_be_delayed(&self) -> bool {
        let is_call = |each: &Function| matches!(each.role, Role::Service { .. }) || each.reach.calls_request;
        self.reads_replica || !self.jumps().is_empty() || self.program.functions.iter().any(is_call)
    }

    pub fn reads_clock(&self, reach: &Reach) -> bool {
        reach.statements.iter().any(|&id| self.schema.statement(id).reads_clock)
    }

    /// How far a delay can move the clock.
    pub fn jumps(&self) -> Vec<i64> {
        let each = self.durations.iter().map(|duration| duration.saturating_add(MARGIN));
        each.chain(self.durations.first().map(|_| self.horizon())).dedup().collect()
    }

    /// How far the clock moves before a round of timers.
    pub fn round_jump(&self) -> i64 {
        self.durations.last().unwrap_or(&0).saturating_add(MARGIN)
    }

    pub fn shortest_duration(&self) -> Option<i64> {
        self.durations.first().copied()
    }

    /// No sum of the sketch's durations tells apart two gaps in time that are longer than this.
    pub fn horizon(&self) -> i64 {
        self.durations.iter().fold(MARGIN, |sum, &duration| sum.saturating_add(duration))
    }
}

/// For the database where it has no choices: it only counts the fresh ids that it takes.
pub struct IdCounter(pub u32);

impl Environment for IdCounter {
    fn fresh(&mut self) -> Value {
        self.0 += 1;
        // Whoever keeps the ids halts once the numbers have run out.
        fresh::id(self.0.min(fresh::COUNT) - 1)
    }

    fn fails_harmlessly(&mut self) -> bool {
        false
    }
}

pub fn is_handler(function: &Function) -> bool {
    matches!(function.role, Role::Request { .. } | Role::Job { .. } | Role::Timer)
}

pub fn can_be_duplicated(function: &Function) -> bool {
    matches!(
        function.role,
        Role::Request { retry: Retry::Maybe | Retry::Always, .. } | Role::Job { at_most_once: false, .. }
    )
}

pub fn order_by(function: &Function) -> Option<usize> {
    match function.role {
        Role::Job { order_by, .. } => order_by,
        _ => None,
    }
}

pub fn dead_letter(function: &Function) -> Option<FunctionId> {
    match function.role {
        Role::Job { dead_letter, .. } => dead_letter,
        _ => None,
    }
}

fn signature(id: db::PlanId, plan: &db::Plan) -> Signature {
    let parameters = plan.parameters.iter().map(|(parameter, origin)| match parameter {
        Parameter::Named(name) => (Ok(name.clone()), *origin),
        Parameter::Positional(index) => (Err(*index), *origin),
    });
    Signature {
        id,
        parameters: parameters.collect(),
        gives_rows: plan.columns.is_some(),
        is_plain_read: plan.is_plain_read,
    }
}

fn may_loop(functions: &[Function]) -> bool {
    let edges = (0..).zip(functions).flat_map(|(id, function): (FunctionId, _)| {
        function.reach.targets.iter().copied().chain(dead_letter(function)).map(move |target| (id, target))
    });
    functions.iter().any(|function| is_handler(function) && function.reach.loops)
        || is_cyclic_directed(&DiGraphMap::<FunctionId, ()>::from_edges(edges))
}
