//! How a trace names its steps and choices, so that it survives moved lines and unrelated edits.

use crate::finding::trace::{Choice, StepKind};
use crate::sketch::compile::Sketch;
use crate::sketch::db::{Parameter, PlanId};
use crate::sketch::python::{CacheOperation, Request};
use crate::sketch::spelling::Speller;
use crate::sketch::world::{Attempt, Decider, Next, Question};

/// The details of a step's name.
pub const DUPLICATE: &str = "duplicate";
pub const CALLED: &str = "called";
pub const LATE: &str = "late";
pub const RETRY: &str = "retry";
/// Followed by the index of the timer among all the rounds.
pub const ROUND: &str = "round timer ";
/// The step also holds the commit of its statement.
pub const COMMITS: &str = "commits";
pub const VICTIM: &str = "deadlock";
pub const JUMP: &str = "jump";

/// The kind and anchor of an attempt's next step.
pub fn next_step(sketch: &Sketch, attempt: &Attempt) -> (StepKind, String) {
    let name = |function| sketch.function(function).name.to_string();
    let is_aborted = attempt.session().is_some_and(|session| session.is_aborted());
    let is_nested = attempt.transaction.as_ref().is_some_and(|open| !open.savepoints.is_empty());
    match &attempt.next {
        Next::Asked(Request::Sql { statement, .. }) => {
            (StepKind::Statement, statement_text(sketch, *statement))
        }
        Next::Resume(statement) => (StepKind::Resume, statement_text(sketch, *statement)),
        Next::Asked(Request::Leave { .. }) if is_nested => (StepKind::Savepoint, String::new()),
        Next::Asked(Request::Leave { by_exception }) if *by_exception || is_aborted => {
            (StepKind::Rollback, String::new())
        }
        Next::Asked(Request::Leave { .. }) | Next::Autocommit(_) => (StepKind::Commit, String::new()),
        Next::Asked(Request::Send { job, .. }) => (StepKind::Send, name(*job)),
        Next::Asked(Request::Call { request: called, .. } | Request::Service { service: called, .. }) => {
            (StepKind::Call, name(*called))
        }
        Next::Asked(Request::Sleep(_)) => (StepKind::Sleep, String::new()),
        Next::Asked(Request::Cache(operation)) => (StepKind::Cache, cache_verb(operation).into()),
        Next::Asked(_) => (StepKind::Cache, "atomic".into()),
        Next::Wake(_) => (StepKind::Wake, String::new()),
        Next::End(_) | Next::Callee => (StepKind::Terminal, String::new()),
    }
}

pub fn statement_text(sketch: &Sketch, statement: PlanId) -> String {
    let plan = sketch.schema.statement(statement);
    plan.filled(&|index| match &plan.parameters[index].0 {
        Parameter::Named(name) => format!(":{name}"),
        Parameter::Positional(index) => format!("${}", index + 1),
    })
}

pub fn cache_verb(operation: &CacheOperation) -> &'static str {
    match operation {
        CacheOperation::Get { .. } => "get",
        CacheOperation::Incr { .. } => "incr",
        CacheOperation::Set { .. } => "set",
        CacheOperation::Delete { .. } => "delete",
    }
}

pub fn choice(speller: Speller, question: Question<'_>, pick: usize) -> Choice {
    let (question, answer) = match question {
        Question::Choose(options) => ("choose", speller.python(&options[pick])),
        Question::Retry => ("the client", ["retries", "gives up"][pick].into()),
        Question::HarmlessFailure => {
            ("a serialization failure that is not forced", ["is not raised", "is raised"][pick].into())
        }
        Question::CrashInstead => unreachable!("a trace has no fused steps"),
    };
    Choice { question: question.into(), answer }
}

/// Answers as a saved step did, and takes the first option where that has no answer.
pub struct Saved {
    pub choices: Vec<Choice>,
    pub speller: Speller,
}

impl Decider for Saved {
    fn pick(&mut self, question: Question<'_>) -> usize {
        let options: Vec<Choice> =
            (0..question.options()).map(|pick| choice(self.speller, question, pick)).collect();
        let found = self
            .choices
            .iter()
            .enumerate()
            .find_map(|(at, saved)| Some((at, options.iter().position(|option| option == saved)?)));
        found.map_or(0, |(at, pick)| {
            self.choices.remove(at);
            pick
        })
    }
}
