//! Schedules that test the runtime, against drivers that have one.

use super::fixtures::{cases_of, load, test_all};
use super::interpreter::Interpreter;
use crate::testing::drive::protocol::{Command, Driver, DriverError, Ending, Reply, Status};
use crate::testing::drive::results::TestOutcome::{self, Failed, Passed};

/// A broker in front of the interpreter.
struct Broker<'a> {
    service: Interpreter<'a>,
    /// It runs one attempt at a time, in order of arrival.
    serial: bool,
    redelivers: bool,
    queue: Vec<String>,
    delivered: Vec<usize>,
}

impl Driver for Broker<'_> {
    fn ask(&mut self, command: &Command) -> Result<Reply, DriverError> {
        let only = |status| Ok(Reply { events: Vec::new(), status });
        match *command {
            Command::Reset { .. } => (self.queue, self.delivered) = Default::default(),
            Command::Start { message, .. } if !self.redelivers && self.delivered.contains(&message) => {
                return only(Status::Ended { how: Ending::Dropped, result: None });
            }
            Command::Start { attempt, message, .. } => {
                self.queue.push(attempt.into());
                self.delivered.push(message);
            }
            Command::Step { attempt, .. } if self.serial && self.queue[0] != attempt => {
                return only(Status::Blocked);
            }
            _ => {}
        }
        let mut reply = self.service.ask(command)?;
        match (&mut reply.status, command) {
            (Status::Hello(greeting), _) => greeting.dispatch = true,
            (Status::Ended { .. }, Command::Step { attempt, .. } | Command::Crash { attempt }) => {
                self.queue.retain(|other| other != attempt);
            }
            _ => {}
        }
        Ok(reply)
    }
}

fn outcome(path: &str, property: &str, serial: bool, redelivers: bool) -> TestOutcome {
    let model = load(path.as_ref());
    let mut cases = cases_of(&model);
    cases.retain(|case| case.obligation.contains(property));
    let mut broker = Broker {
        service: Interpreter::new(&model),
        serial,
        redelivers,
        queue: Vec::new(),
        delivered: Vec::new(),
    };
    test_all(&cases, &mut broker)[0].outcome
}

#[test]
fn only_a_serial_lane_passes_serialization_and_ordering() {
    let model = "fixtures/conformance/topology/catalog-keyed-lanes.yaml";
    for property in [".serialization", ".ordering"] {
        assert_eq!([true, false].map(|serial| outcome(model, property, serial, true)), [Passed, Failed]);
    }
}

#[test]
fn a_broker_that_does_not_redeliver_trades_duplicates_for_lost_work() {
    let model = "models/incidents/14-machinery-early-ack.yaml";
    let outcomes = |property| [true, false].map(|redelivers| outcome(model, property, false, redelivers));
    assert_eq!(outcomes(".recoverability"), [Passed, Failed]);
    assert_eq!(outcomes(".idempotency")[1], Passed);
}
