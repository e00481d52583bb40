//! A sketch's obligations and hazards, and which marks decide each.

use super::compile::{Sketch, dead_letter, is_handler};
use super::python::{Function, FunctionId, Mode, Role};
use super::world::Mark;
use crate::finding::{ClaimId, Finding, Hazard, Subject, Tense};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Obligation(Tense),
    Hazard(Hazard),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Claim {
    pub kind: Kind,
    /// The property or the handler.
    pub function: FunctionId,
}

/// In report order: properties, handlers' assertions, and then hazards.
pub fn claims(sketch: &Sketch) -> Vec<Claim> {
    let properties = sketch.functions().filter_map(|(function, declared)| match declared.role {
        Role::Property { mode: Mode::Always, .. } => Some((function, Tense::Always)),
        Role::Property { mode: Mode::Eventually, .. } => Some((function, Tense::Eventually)),
        Role::Property { mode: Mode::Sometimes, .. } => Some((function, Tense::Sometimes)),
        _ => None,
    });
    let handlers = || sketch.functions().filter(|(_, declared)| is_handler(declared));
    let assertions = handlers()
        .filter(|(_, handler)| sketch.can_assert(handler))
        .map(|(function, _)| (function, Tense::Assert));
    let obligations = properties
        .chain(assertions)
        .map(|(function, tense)| Claim { kind: Kind::Obligation(tense), function });
    let can_cause = |hazard, handler: &Function| {
        hazard != Hazard::GaveUp || matches!(handler.role, Role::Job { .. }) && dead_letter(handler).is_none()
    };
    let hazards = [Hazard::Error, Hazard::GaveUp, Hazard::Stuck].into_iter().flat_map(|hazard| {
        handlers()
            .filter(move |(_, handler)| can_cause(hazard, handler))
            .map(move |(function, _)| Claim { kind: Kind::Hazard(hazard), function })
    });
    obligations.chain(hazards).collect()
}

impl Claim {
    pub fn id(self, sketch: &Sketch) -> ClaimId {
        let name = &sketch.function(self.function).name;
        match self.kind {
            Kind::Obligation(Tense::Assert) => format!("oblig.{name}.assert").into(),
            Kind::Obligation(_) => format!("oblig.{name}").into(),
            Kind::Hazard(hazard) => ClaimId::of_hazard(hazard.word(), name),
        }
    }

    pub fn undecided(self, sketch: &Sketch) -> Finding {
        let function = sketch.function(self.function);
        let name = function.name.to_string();
        let summary = match self.kind {
            Kind::Obligation(Tense::Always) => format!("{name} holds after every step."),
            Kind::Obligation(Tense::Eventually) => format!("{name} holds at every end."),
            Kind::Obligation(Tense::Sometimes) => format!("{name} holds at some end."),
            Kind::Obligation(Tense::Assert) => format!("No assertion fails in {name}, or in what it calls."),
            Kind::Hazard(Hazard::GaveUp) => format!("{name} never runs out of attempts."),
            Kind::Hazard(Hazard::Stuck) => format!("No attempt of {name} spins or waits for good."),
            Kind::Hazard(_) => format!(
                "No exception escapes from {name}, other than Timeout and those that the sketch raises."
            ),
        };
        let subject = match self.kind {
            Kind::Obligation(property) => Subject::Assertion { property, function: name },
            Kind::Hazard(hazard) => Subject::Hazard { hazard, operation: Some(name.clone()), subject: name },
        };
        let key = if let Kind::Obligation(tense) = self.kind { Some(tense.word().to_owned()) } else { None };
        Finding {
            key,
            ..Finding::blank(self.id(sketch), subject, summary, sketch.sources.locate(function.origin))
        }
    }

    pub fn is_violated_by(self, mark: &Mark) -> bool {
        let (hazard, function) = match *mark {
            Mark::Failed { function, .. } => {
                return matches!(self.kind, Kind::Obligation(_)) && function == self.function;
            }
            Mark::Error { handler, .. } => (Hazard::Error, handler),
            Mark::GaveUp { job, .. } => (Hazard::GaveUp, job),
            Mark::Stuck(handler) => (Hazard::Stuck, handler),
            _ => return false,
        };
        self == Self { kind: Kind::Hazard(hazard), function }
    }

    pub fn applies_to(self, sketch: &Sketch, scenario: FunctionId) -> bool {
        !matches!(&sketch.function(self.function).role, Role::Property { scenarios: Some(some), .. } if !some.contains(&scenario))
    }

    pub fn is_about_ends(self) -> bool {
        matches!(self.kind, Kind::Obligation(Tense::Eventually) | Kind::Hazard(Hazard::Stuck))
    }
}
