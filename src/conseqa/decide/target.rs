//! The obligations and hazards of a model, as things to decide.

use crate::conseqa::model::{Model, Obligation, Ref, Source};
use crate::conseqa::system::code::Code;
use crate::conseqa::system::fact::Owner;
use crate::conseqa::system::goal::{Goal, HazardClaim};
use crate::conseqa::system::property;
use crate::finding::{ClaimId, Finding, KeyPart, KeySource, Subject};

pub struct Target {
    /// Its identity, with no verdict yet.
    pub finding: Finding,
    /// The error says why there is nothing to search.
    pub goal: Result<Goal, &'static str>,
    pub screen: Option<Goal>,
}

pub fn obligations(code: &Code<'_>, obligations: &[Obligation]) -> Vec<Target> {
    let target = |obligation: &Obligation| {
        let goal = property::required(code, obligation);
        let screen = goal.as_ref().ok().and_then(|goal| goal.screen(code));
        Target { finding: undecided(code.model, obligation), goal, screen }
    };
    obligations.iter().map(target).collect()
}

pub fn undecided(model: &Model, obligation: &Obligation) -> Finding {
    let subject = Subject::Obligation {
        property: obligation.property,
        operation: model[obligation.operation].name.clone(),
        transaction: obligation.transaction.map(|id| model[id].name.clone()),
        requirement: obligation.requirement,
    };
    let (summary, location) = (model.summary(obligation), model.sources.locate(obligation.origin));
    Finding {
        key: Some(model.key_text(&obligation.key)),
        key_parts: obligation.key.components.iter().map(|part| key_part(model, part)).collect(),
        ..Finding::blank(obligation.id.as_str().into(), subject, summary, location)
    }
}

fn key_part(model: &Model, part: &Ref) -> KeyPart {
    let kind = match part.source {
        Source::Input(_) => "input",
        Source::Effect(_) => "effect",
        Source::Read(_) => "transaction_read",
        Source::Output(_) => "transaction_output",
        Source::ResultOk(_) => "effect_result_ok",
        Source::ResultErr { .. } => "effect_result_err",
        Source::MachineSubject(_) => "state_machine_subject",
    };
    let source = KeySource { kind: kind.into(), id: model.source_name(part.source).into() };
    KeyPart { source, path: part.path.0.clone() }
}

/// With `possible_only`, a hazard that nothing in the model can cause is left out.
pub fn hazards(code: &Code<'_>, possible_only: bool) -> Vec<Target> {
    let model = code.model;
    let target = |goal: Goal| {
        let HazardClaim { kind: hazard, subject: owner, text } = goal.hazard()?;
        let name = owner.name(model);
        let operation = match owner {
            Owner::Operation(id) => Some(id),
            Owner::Transaction(id) => Some(model[id].operation),
            _ => None,
        };
        let subject = Subject::Hazard {
            hazard,
            subject: name.to_owned(),
            operation: operation.map(|id| model[id].name.clone()),
        };
        let id = ClaimId::of_hazard(hazard.word(), name);
        Some(Target {
            finding: Finding::blank(id, subject, text(name), model.sources.locate(owner.origin(model))),
            goal: Ok(goal),
            screen: None,
        })
    };
    let goals = property::hazards(model).into_iter();
    goals.filter(|goal| !possible_only || !goal.subjects(code).is_empty()).filter_map(target).collect()
}
