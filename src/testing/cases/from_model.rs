//! The schedules most likely to break an implementation that does not keep the model's declarations.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::file::{Action, Answers, Message, Schedule, Sites, Until};
use super::seed::Seeds;
use super::stimulus::Stimulus;
use super::values::Palette;
use super::{UnderTest, flow, repeats};
use crate::conseqa::model::{
    Dispatch, Generation, InputId, Limit, Model, ObjectId, Obligation, Order, Property, StatementKind,
    TransactionId,
};

/// One move of a script. `Start` names a stimulus by its index, and the others an attempt, from 1.
#[derive(Clone)]
enum Move {
    Start(usize),
    Run(usize, Until),
    Crash(usize),
}

use Move::{Crash, Run, Start};
use Until::{EachCommitAndEffect, EachStep, End};

const DUPLICATE: &[Move] = &[Start(0), Run(1, End), Start(0), Run(2, End)];
const LATE_DUPLICATE: &[Move] = &[Start(0), Run(1, End), Start(1), Run(2, End), Start(0), Run(3, End)];
const OVERLAPPING_DUPLICATE: &[Move] = &[Start(0), Run(1, EachStep), Start(0), Run(2, End)];
const EARLY_CRASH: &[Move] = &[Start(0), Crash(1), Start(0), Run(2, End)];
const CRASHES: &[Move] = &[Start(0), Run(1, EachCommitAndEffect), Crash(1), Start(0), Run(2, End)];
const OVERLAP: &[Move] = &[Start(0), Run(1, EachStep), Start(1), Run(2, End)];
const OVERTAKEN: &[Move] = &[Start(0), Start(1), Run(2, End), Run(1, End)];

struct Scripts<'a> {
    model: &'a Model,
    obligation: &'a Obligation,
    schedules: Vec<Schedule>,
}

pub fn schedules(model: &Model, obligation: &Obligation, scope: &UnderTest) -> Vec<Schedule> {
    let mut scripts = Scripts { model, obligation, schedules: Vec::new() };
    let inputs =
        model.trigger(&obligation.key).map_or(model[obligation.operation].inputs.clone(), |one| vec![one]);
    for first in inputs.into_iter().flat_map(|input| Stimulus::all(model, input, 1)) {
        match obligation.property {
            Property::Idempotency | Property::ResultReplay => scripts.duplicates(&first),
            Property::Recoverability => scripts.crashes(&first),
            Property::Serialization | Property::Ordering => scripts.neighbours(&first),
            Property::TransactionSerializability => scripts.conflicts(&first, scope),
            Property::TransactionOrdering => {
                scripts.conflicts(&first, scope);
                scripts.positions(&first);
            }
        }
    }
    scripts.schedules
}

impl Scripts<'_> {
    fn duplicates(&mut self, first: &Stimulus) {
        let ruled_out = !repeats(self.model, first.input) && self.model[first.input].message().is_some();
        let kept_apart = ruled_out || self.keeps_apart(first.input);
        for first in &first.with_answers(self.model) {
            self.add("a duplicate", DUPLICATE, &[first], ruled_out);
            self.add("a duplicate that overlaps, at each step", OVERLAPPING_DUPLICATE, &[first], kept_apart);
            if self.obligation.property == Property::Idempotency {
                self.add("a crash after each commit and effect", CRASHES, &[first], ruled_out);
            }
        }
        // A second stimulus of the same class would be a fault of its own.
        let key = self.key();
        let mut others = first.rivals(self.model, first.input, &[]).into_iter();
        if let Some(other) =
            others.find(|other| key.iter().any(|path| other.payload.get(path) != first.payload.get(path)))
        {
            self.add("a duplicate after other work", LATE_DUPLICATE, &[first, &other], ruled_out);
        }
    }

    fn crashes(&mut self, first: &Stimulus) {
        let by_runtime = self.model.is_guaranteed(self.obligation) && !repeats(self.model, first.input);
        for first in &first.with_answers(self.model) {
            self.add("a crash after each commit and effect", CRASHES, &[first], by_runtime);
        }
        self.add("a crash before the first step", EARLY_CRASH, &[first], by_runtime);
    }

    /// Two attempts under one key, which the runtime or an invocation lock must keep apart or in order.
    fn neighbours(&mut self, first: &Stimulus) {
        let locked = self.model[self.obligation.operation].invocation_lock.is_some();
        let by_runtime = !(locked && self.obligation.property == Property::Serialization);
        let seconds = first.rivals(self.model, first.input, &self.key());
        for second in &seconds {
            self.add("an overlap under one key, at each step", OVERLAP, &[first, second], by_runtime);
            if self.obligation.property == Property::Ordering {
                self.add("a later message that runs first", OVERTAKEN, &[first, second], by_runtime);
            }
        }
        if seconds.is_empty() && self.obligation.property == Property::Serialization {
            self.add("a duplicate that overlaps, at each step", OVERLAPPING_DUPLICATE, &[first], by_runtime);
        }
    }

    fn conflicts(&mut self, first: &Stimulus, scope: &UnderTest) {
        let model = self.model;
        let operations =
            rivals(model, self.obligation).into_iter().map(|rival| model[rival].operation).unique();
        for operation in operations.filter(|&operation| scope.has(operation)) {
            for &input in &model[operation].inputs {
                let name = &model[operation].name;
                for second in &first.rivals(model, input, &self.key()) {
                    self.add(&format!("{name} runs at each step"), OVERLAP, &[first, second], false);
                    if input != first.input {
                        self.add(&format!("runs at each step of {name}"), OVERLAP, &[second, first], false);
                    }
                }
            }
        }
        let ruled_out = !repeats(model, first.input);
        self.add("a duplicate that overlaps, at each step", OVERLAPPING_DUPLICATE, &[first], ruled_out);
    }

    fn positions(&mut self, first: &Stimulus) {
        let message = self.model[first.input].message();
        let ordered =
            message.is_some_and(|message| matches!(message.order.value, Order::Global | Order::WithinGroup));
        let ruled_out = !repeats(self.model, first.input);
        for second in &first.rivals(self.model, first.input, &self.key()) {
            self.add("a later position that runs first", OVERTAKEN, &[first, second], ordered && ruled_out);
            self.add("a duplicate after a later position", LATE_DUPLICATE, &[first, second], ruled_out);
        }
    }

    fn key(&self) -> Vec<String> {
        self.obligation.key.components.iter().map(|component| component.path.to_string()).collect()
    }

    /// Whether the model's runtime may keep two attempts at one message from overlapping.
    fn keeps_apart(&self, input: InputId) -> bool {
        let (model, input) = (self.model, &self.model[input]);
        let serial = |limit: Limit| limit == Limit::Bounded(1);
        let serial_member = matches!(input.dispatch.value, Dispatch::Pool { pool, .. } if serial(model[pool].member_concurrency.value));
        let serial_operation = model[input.operation].concurrency.is_some_and(|limit| serial(limit.value));
        model.generation < Generation::Dsl(4)
            && (input.message().is_some() || serial_member || serial_operation)
    }

    fn add(&mut self, name: &str, script: &[Move], stimuli: &[&Stimulus], needs_dispatch: bool) {
        let model = self.model;
        let mut palette = Palette::new(model);
        let messages = stimuli.iter().enumerate().map(|(index, stimulus)| Message::Outside {
            name: message_name(index),
            schema: model[stimulus.schema].name.clone(),
            payload: palette.payload(stimulus.schema, &stimulus.payload, &message_name(index)),
        });
        let messages = messages.collect();
        let mut seeds = Seeds::ready(model);
        let served =
            seeds.serve(&stimuli.iter().map(|stimulus| (stimulus.input, &stimulus.payload)).collect_vec());
        let expect = served.then(|| flow::expected(model, stimuli[0].input, &stimuli[0].answers));
        let remarks = stimuli.iter().flat_map(|stimulus| &stimulus.remarks).map(String::as_str);
        self.schedules.push(Schedule {
            name: std::iter::once(name).chain(remarks).join(", "),
            needs_dispatch,
            unsteered: None,
            rows: seeds.rows(&mut palette),
            messages,
            actions: self.actions(script, stimuli, &expect.unwrap_or_default()),
        });
    }

    fn actions(&self, script: &[Move], stimuli: &[&Stimulus], expect: &Sites) -> Vec<Action> {
        let model = self.model;
        let starts = script.iter().filter_map(|one| if let Start(index) = one { Some(*index) } else { None });
        let starts = starts.collect_vec();
        let name = |attempt: usize| {
            let operation = |index: &usize| model[stimuli[*index].input].operation;
            let own = operation(&starts[attempt - 1]);
            let number = starts[..attempt].iter().filter(|index| operation(index) == own).count();
            format!("{} attempt {number}", model[own].name)
        };
        let mut started = 0;
        let action = |(at, one): (usize, &Move)| match one {
            Start(index) => {
                let stimulus = stimuli[*index];
                let is_first = !starts[..started].contains(index);
                started += 1;
                Action::Start {
                    attempt: name(started),
                    input: model[stimulus.input].name.clone(),
                    message: message_name(*index),
                    answers: if is_first { stimulus.answers.clone() } else { Answers::new() },
                }
            }
            Run(attempt, until) => {
                // Only the first attempt, while it is alone, is sure of its path.

                let expect = if at == 1 { expect.clone() } else { Sites::new() };
                Action::Run { attempt: name(*attempt), until: until.clone(), expect }
            }
            Crash(attempt) => Action::Crash { attempt: name(*attempt) },
        };
        script.iter().enumerate().map(action).collect()
    }
}

fn message_name(index: usize) -> String {
    format!("message {}", index + 1)
}

/// The transactions that write an object which the obligation's own touches, or touch one that it writes.
pub fn rivals(model: &Model, obligation: &Obligation) -> Vec<TransactionId> {
    let objects = |transaction: TransactionId, only_written: bool| -> BTreeSet<ObjectId> {
        let kinds = model[transaction].statements.iter().map(|statement| &statement.kind);
        let reads =
            |kind: &StatementKind| matches!(kind, StatementKind::Read { .. } | StatementKind::Lock { .. });
        kinds.filter(|kind| !(only_written && reads(kind))).filter_map(StatementKind::object).collect()
    };
    let disturbs = |writer, other| !objects(writer, true).is_disjoint(&objects(other, false));
    let Some(own) = obligation.transaction else { return Vec::new() };
    let run = model.operation_ids().flat_map(|operation| model.transactions_of(operation));
    run.filter(|&other| disturbs(own, other) || disturbs(other, own)).collect()
}
