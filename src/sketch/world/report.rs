//! What a step tells of itself, beside the world that it leaves.

use super::actor::Work;
use crate::sketch::db::{Footprint, Level, PlanId, Reply, SqlError};
use crate::sketch::python::{CacheOperation, Class, Exception, Failure, FunctionId, Observer};
use crate::sketch::value::{Timestamp, Value};
use crate::source::Origin;

/// Something that an execution shows, and that a result depends on.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Mark {
    /// An assertion of a property or a handler fails.
    Failed {
        function: FunctionId,
        assertion: String,
    },
    /// A `@sometimes` passes.
    Passed(FunctionId),
    Error {
        handler: FunctionId,
        class: Class,
    },
    GaveUp {
        job: FunctionId,
        class: Class,
    },
    Stuck(FunctionId),
    /// The execution was not followed past a stated limit.
    Limit(String),
    /// An error in the sketch.
    Refused {
        origin: Origin,
        message: String,
    },
}

#[derive(Default)]
pub struct Report<'a> {
    pub marks: Vec<Mark>,
    /// The statements that ran, as functions and indices of their lines.
    pub lines: Vec<(FunctionId, usize)>,
    /// The handlers of which an attempt ended.
    pub ended: Vec<FunctionId>,
    /// Of all that it did in the database.
    pub footprint: Footprint,
    /// With a way to show values, the step is also told in `happenings`.
    pub spell: Option<&'a dyn Fn(&Value) -> String>,
    pub happenings: Vec<Happening>,
}

impl Report<'_> {
    pub(super) fn tell(&mut self, happening: impl FnOnce() -> Happening) {
        if self.spell.is_some() {
            self.happenings.push(happening());
        }
    }
}

impl Observer for Report<'_> {
    fn reached(&mut self, function: FunctionId, line: usize) {
        // A long loop would fill the list.
        if !self.lines.contains(&(function, line)) {
            self.lines.push((function, line));
        }
    }

    fn spell(&self) -> Option<&dyn Fn(&Value) -> String> {
        self.spell
    }
}

/// One thing that happens within a step. It is the doing of the attempt that is then the actor's last.
#[derive(Clone, Debug)]
pub enum Happening {
    /// A new attempt is now the actor's last.
    Started {
        work: Work,
        cause: Cause,
    },
    Chose {
        options: Vec<Value>,
        pick: usize,
    },
    Began {
        level: Level,
        is_implicit: bool,
    },
    Savepoint,
    /// `now` is the reading that the statement took, and `fresh` the ids.
    Ran {
        plan: PlanId,
        arguments: Vec<Value>,
        on_replica: bool,
        now: Option<Timestamp>,
        fresh: Vec<Value>,
        reply: Reply,
    },
    /// The statement that waited goes on, or is the victim of a deadlock.
    Resumed {
        plan: PlanId,
        fresh: Vec<Value>,
        reply: Reply,
    },
    /// PostgreSQL was free to raise a serialization failure.
    MayFailHarmlessly {
        fails: bool,
    },
    LeftSavepoint {
        keeps: bool,
    },
    Committed(Result<(), SqlError>),
    RolledBack,
    Sent {
        work: Work,
        wait: i64,
    },
    /// `is_repeat` if its key had been seen.
    Served {
        work: Work,
        result: Result<Value, Exception>,
        is_repeat: bool,
    },
    TimedOut(Work),
    Cached {
        operation: CacheOperation,
        result: Result<Value, &'static str>,
    },
    Slept(i64),
    Woke,
    /// The attempt ends, and its caller, if it has one, is now the actor's last.
    Ended {
        result: Result<Value, Exception>,
        fate: Fate,
    },
    /// An attempt stops. Those after it go on in the slot `orphan`.
    Crashed {
        orphan: Option<usize>,
        fate: Fate,
    },
    AssertionFailed(Failure),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    Queued,
    Duplicate,
    Called,
    /// After its caller timed out.
    Late,
}

/// What becomes of the work when an attempt is over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    /// It is done, or nobody would repeat it.
    Settled,
    /// Its caller is told.
    Answered,
    /// `by_choice` if the client might have given up.
    Retried {
        by_choice: bool,
        backoff: i64,
    },
    ClientGivesUp,
    OutOfAttempts {
        dead_letter: Option<FunctionId>,
    },
    Lost,
}
