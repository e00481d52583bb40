//! Names the steps of an execution by the model's ids, so that they can be taken again on another model.

use std::borrow::Borrow;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::conseqa::model::OperationId;
use crate::conseqa::system::Taken;
use crate::conseqa::system::code::Code;
use crate::conseqa::system::code::ir::{Handler, Op, Pc};
use crate::conseqa::system::event::Event;
use crate::conseqa::system::step::Action;
use crate::conseqa::system::world::{Flags, Job, World};
use crate::finding::trace::{Choice, StepKind, StepName};

pub const OUTSIDE: &str = "client";
/// The question by which a start or a publication names its request or message.
pub const WHICH: &str = "request or message";

#[derive(Clone, Debug)]
pub struct Move {
    pub actor: String,
    pub name: StepName,
    pub choices: Vec<Choice>,
}

impl Move {
    pub fn which(&self) -> &str {
        self.choices.iter().find(|choice| choice.question == WHICH).map_or("", |choice| &choice.answer)
    }
}

/// The name of each attempt, task and job, by uid. A task has the name of the attempt that launched it.
#[derive(Clone, Default)]
pub struct Labels(Rc<Vec<Option<Rc<str>>>>);

impl Labels {
    pub fn get(&self, uid: u64) -> &str {
        self.0.get(uid as usize).and_then(Option::as_deref).unwrap_or_default()
    }

    /// Whether anything that the world has had so far bears this name.
    pub fn is_known(&self, label: &str, world: &World) -> bool {
        (1..=world.named).any(|uid| self.get(uid) == label)
    }

    fn set(&mut self, uid: u64, label: &str) {
        let labels = Rc::make_mut(&mut self.0);
        labels.resize(labels.len().max(uid as usize + 1), None);
        labels[uid as usize] = Some(label.into());
    }

    /// As they were when the execution had come to this world.
    pub fn at(&self, world: &World) -> Self {
        Self(Rc::new(self.0.iter().take(world.named as usize + 1).cloned().collect()))
    }

    /// Names what a step has brought into being.
    pub fn absorb(&mut self, code: &Code<'_>, taken: &Taken, actor: &str, which: &str) {
        for attempt in &taken.after.attempts[taken.before.attempts.len()..] {
            self.set(attempt.uid, actor);
        }
        if let Action::Start(job) = taken.action {
            self.set(taken.after.jobs[job].uid, which);
        }
        let mut origin = which.to_owned();
        for event in &taken.log.events {
            match *event {
                Event::Sent { effect, .. } => origin = format!("{} of {actor}", code.model[effect].name),
                Event::Delivered { job } => self.set(taken.after.jobs[job].uid, &origin),
                _ => {}
            }
        }
    }
}

/// The moves of an execution, with its attempts and stimuli numbered in order of appearance.
pub fn script_of(code: &Code<'_>, steps: &[Taken]) -> Vec<Move> {
    labelled_script(code, steps).0
}

pub fn labelled_script(code: &Code<'_>, steps: &[impl Borrow<Taken>]) -> (Vec<Move>, Labels) {
    let mut labels = Labels::default();
    let mut drawn: FxHashMap<u64, Vec<Choice>> = FxHashMap::default();
    let mut attempts: FxHashMap<OperationId, usize> = FxHashMap::default();
    let mut stimuli = 0;
    let mut moves = Vec::new();
    for taken in steps.iter().map(Borrow::borrow) {
        let mut choices = Vec::new();
        let mut which = String::new();
        let actor = match taken.action {
            Action::Retire(_) => continue,
            Action::Issue(_) => {
                drawn.extend(taken.after.jobs.last().map(|job| (job.uid, taken.log.choices.clone())));
                continue;
            }
            Action::Start(at) => {
                let job = &taken.before.jobs[at];
                let published = taken.log.kind == Some(StepKind::Publish);
                which = labels.get(job.uid).to_owned();
                if job.flags.has(Flags::UNSENT) {
                    stimuli += 1;
                    which = format!("{} {stimuli}", if published { "message" } else { "request" });
                }
                choices.push(Choice { question: WHICH.to_owned(), answer: which.clone() });
                choices.extend(drawn.remove(&job.uid).unwrap_or_default());
                let operation = code.model[code.handlers[job.handler()].input].operation;
                let number = attempts.entry(operation).or_default();
                *number += usize::from(!published);
                if published {
                    OUTSIDE.to_owned()
                } else {
                    format!("{} attempt {number}", code.model[operation].name)
                }
            }
            Action::Advance(at) | Action::Crash(at) | Action::GoStale(at) => {
                labels.get(taken.before.attempts[at].uid).to_owned()
            }
        };
        labels.absorb(code, taken, &actor, &which);
        choices.extend_from_slice(&taken.log.choices);
        moves.push(Move { actor, name: name_of(code, taken), choices });
    }
    (moves, labels)
}

/// The job that a step belongs to, and where its attempt stood.
pub fn place_of(taken: &Taken) -> (&Job, Pc) {
    match taken.action {
        Action::Start(job) | Action::Retire(job) => (&taken.before.jobs[job], 0),
        Action::Advance(at) | Action::Crash(at) | Action::GoStale(at) => {
            (taken.before.job_of(at), taken.before.attempts[at].pc())
        }
        Action::Issue(_) => (taken.after.jobs.last().expect("it made a job"), 0),
    }
}

pub fn attempt_uid(taken: &Taken) -> Option<u64> {
    taken.log.actor.map(|actor| taken.after.attempts[actor].uid)
}

pub fn name_of(code: &Code<'_>, taken: &Taken) -> StepName {
    let (job, pc) = place_of(taken);
    step_name(
        code,
        &code.handlers[job.handler()],
        pc,
        taken.log.kind.expect("every step of a trace has a kind"),
    )
}

pub fn step_name(code: &Code<'_>, handler: &Handler, pc: Pc, kind: StepKind) -> StepName {
    let model = code.model;
    let input = &model[handler.input];
    let schema = Some(model[handler.schema].name.as_str());
    let (anchor, detail, occurrence) = match (kind, input.message()) {
        (StepKind::Publish, Some(message)) => (model[message.channel].name.as_str(), schema, 1),
        (StepKind::Start, _) => (input.name.as_str(), schema, 1),
        (StepKind::Crash | StepKind::Stale, _) => (input.name.as_str(), None, 1),
        _ => {
            let whole = handler
                .body_at(pc)
                .filter(|_| !matches!(kind, StepKind::Statement | StepKind::Wait | StepKind::Abort));
            let pc = whole.map_or(pc, |body| body.commit);
            let (anchor, detail) = anchor_at(code, handler, pc);
            let alike = |&other: &Pc| {
                std::mem::discriminant(&handler.code[other].op)
                    == std::mem::discriminant(&handler.code[pc].op)
                    && anchor_at(code, handler, other) == (anchor, detail)
            };
            (anchor, detail, (0..=pc).filter(alike).count() as u32)
        }
    };
    StepName {
        operation: (kind != StepKind::Publish).then(|| model[input.operation].name.clone()),
        kind,
        anchor: anchor.to_owned(),
        detail: detail.map(str::to_owned),
        occurrence,
    }
}

pub fn anchor_at<'m>(code: &Code<'m>, handler: &Handler, pc: Pc) -> (&'m str, Option<&'m str>) {
    let model = code.model;
    let input = model[handler.input].name.as_str();
    match &handler.code[pc].op {
        Op::Statement { body, index } => {
            let transaction = &model[handler.bodies[*body].id];
            (&transaction.name, Some(transaction.statements[*index].kind.keyword()))
        }
        Op::Commit { body } => (&model[handler.bodies[*body].id].name, None),
        Op::Execute { call, .. } | Op::Launch { call, .. } => (&model[call.effect].name, None),
        Op::Join { handles, .. } => (&model[handles[0].effect].name, None),
        Op::Return { .. } => (input, Some("return")),
        Op::Complete => (input, Some("complete")),
        Op::Abandon => (input, Some("abandon")),
        Op::Match { .. } | Op::Branch { .. } => (input, Some("decision")),
    }
}
