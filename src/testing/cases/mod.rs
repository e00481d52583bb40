//! Test cases for a real implementation, made from a model and what `check` found in it.

pub mod file;
mod flow;
mod from_model;
mod from_trace;
mod rules;
mod seed;
mod stimulus;
mod values;

use std::collections::BTreeSet;

use itertools::Itertools;

use crate::conseqa::model::{
    Delivery, EffectKind, InputId, Model, Obligation, OperationId, Property, Retry, StatementKind,
};
use crate::finding::trace::{PremiseKind, Trace};
use crate::finding::{self, Finding, Hazard, Outcome, Subject};
use file::{Action, Case, Rule, Schedule, Tier};

/// The operations that a driver can run.
pub struct UnderTest(BTreeSet<OperationId>);

impl UnderTest {
    /// The operations of these services; of all, if none is named.
    pub fn of(model: &Model, services: &[String]) -> Result<Self, String> {
        let known = model.services.iter().map(|service| &service.name).collect_vec();
        if let Some(stranger) = services.iter().find(|name| !known.contains(name)) {
            return Err(format!("the model has no service `{stranger}`; it has {}", known.iter().join(", ")));
        }
        let chosen =
            |&id: &OperationId| services.is_empty() || services.contains(&model[model[id].service].name);
        Ok(Self(model.operation_ids().filter(chosen).collect()))
    }

    fn has(&self, operation: OperationId) -> bool {
        self.0.contains(&operation)
    }
}

/// An obligation or a found hazard that gets no case.
#[derive(Debug)]
pub struct LeftOut {
    pub id: String,
    pub reason: String,
}

/// One case for each obligation and each hazard that has a trace, unless the scope or the tier leaves it out.
pub fn generate(
    model: &Model,
    findings: &[Finding],
    scope: &UnderTest,
    tier: Tier,
) -> (Vec<Case>, Vec<LeftOut>) {
    let obligations = model.obligations();
    let made = findings.iter().filter_map(|finding| {
        let obligation = obligations.iter().find(|obligation| finding.id == obligation.id);
        let case = match rests_on_deployment(model, finding) {
            _ if obligation.is_none() && finding.trace().is_none() => return None,
            Some(what) if tier == Tier::Domain => {
                Err(format!("it rests on {what}, which needs tier deployed"))
            }
            _ => case(model, finding, obligation, scope),
        };
        Some(case.map_err(|reason| LeftOut { id: finding.id.to_string(), reason }))
    });
    made.partition_result()
}

fn case(
    model: &Model,
    finding: &Finding,
    obligation: Option<&Obligation>,
    scope: &UnderTest,
) -> Result<Case, String> {
    let culprits = finding.traces.iter().flat_map(|trace| clashing(model, trace));
    if let Some(outside) =
        obligation.map(|one| one.operation).into_iter().chain(culprits).find(|&id| !scope.has(id))
    {
        let operation = &model[outside];
        return Err(format!("it needs {} of the service {}", operation.name, model[operation.service].name));
    }
    let rule = match (obligation, &finding.subject) {
        (Some(obligation), _) => rules::for_obligation(model, obligation),
        (None, Subject::Hazard { hazard, subject, .. }) => rules::for_hazard(model, *hazard, subject),
        (None, Subject::Obligation { .. } | Subject::Assertion { .. }) => {
            return Err("it is not in the model".into());
        }
    };
    let schedules = match (finding.trace(), obligation) {
        _ if matches!(rule, Rule::Untestable { .. }) => Vec::new(),
        (Some(_), _) => {
            let schedule = |trace| {
                let schedule = from_trace::schedule(model, trace, scope);
                Schedule { needs_dispatch: waits_for_redelivery(model, &rule, trace, &schedule), ..schedule }
            };
            finding.traces.iter().map(schedule).collect()
        }
        (None, obligation) => {
            obligation.map(|one| from_model::schedules(model, one, scope)).unwrap_or_default()
        }
    };
    let started = schedules.iter().flat_map(|schedule| started_inputs(model, schedule));
    let reached = started.flat_map(|input| flow::cascade(model, model[input].operation, |id| scope.has(id)));
    let facts =
        rules::facts(model, &reached.unique().collect_vec(), scope, matches!(rule, Rule::Idempotency { .. }));
    let covered = obligation.map(|obligation| covered(model, obligation)).unwrap_or_default();
    Ok(Case {
        format: file::FORMAT,
        obligation: finding.id.to_string(),
        summary: finding.summary.clone(),
        verdict: finding.outcome,
        tier: rests_on_deployment(model, finding).map_or(Tier::Domain, |_| Tier::Deployed),
        assumes: finding
            .traces
            .iter()
            .flat_map(|trace| &trace.assumed)
            .map(|fact| fact.text.clone())
            .unique()
            .collect(),
        untested: covered.into_iter().filter(|&id| !scope.has(id)).map(|id| model[id].name.clone()).collect(),
        schedules,
        rule,
        facts,
    })
}

/// The operations whose attempts make the violation.
fn clashing<'a>(model: &'a Model, trace: &'a Trace) -> impl Iterator<Item = OperationId> {
    let in_cycle = trace.cycle.iter().flat_map(|cycle| &cycle.edges).flat_map(|edge| &edge.steps);
    let names =
        trace.clash.iter().chain(in_cycle).filter_map(|&step| trace.steps[step].name.operation.as_ref());
    names.filter_map(|name| model.operation_ids().find(|&id| model[id].name == *name))
}

/// The operations whose code decides whether the obligation holds.
fn covered(model: &Model, obligation: &Obligation) -> Vec<OperationId> {
    match obligation.property {
        Property::Idempotency => flow::cascade(model, obligation.operation, |_| true),
        _ => {
            from_model::rivals(model, obligation).into_iter().map(|id| model[id].operation).unique().collect()
        }
    }
}

fn started_inputs<'a>(model: &'a Model, schedule: &'a Schedule) -> impl Iterator<Item = InputId> {
    schedule.actions.iter().filter_map(|action| match action {
        Action::Start { input, .. } => model.input_ids().find(|&id| model[id].name == *input),
        _ => None,
    })
}

/// Whether the violation is that nothing starts a crashed attempt again. Only the real runtime can show that.
fn waits_for_redelivery(model: &Model, rule: &Rule, trace: &Trace, schedule: &Schedule) -> bool {
    let kinds = [PremiseKind::Caller, PremiseKind::Delivery, PremiseKind::Retry];
    let assumed = trace.assumed.iter().any(|fact| kinds.contains(&fact.kind));
    let lost = started_inputs(model, schedule).filter(|&input| assumed || !repeats(model, input));
    lost.map(|input| &model[input].name).any(|name| match rule {
        Rule::Recoverability { input, guaranteed, .. } => *guaranteed && input == name,
        Rule::LostWork { owed } => owed.contains_key(name),
        _ => false,
    })
}

/// Whether the model lets one message or request have a second attempt.
fn repeats(model: &Model, input: InputId) -> bool {
    if let Some(message) = model[input].message() {
        return message.delivery.value != Delivery::AtMostOnce;
    }
    let retries = model.effects.iter().filter_map(|effect| match effect.kind {
        EffectKind::Request { target, retry, .. } if target == input => Some(retry.value),
        _ => None,
    });
    retries.dedup().collect_vec() != [Retry::Never]
}

/// What a finding rests on that one process cannot show, if anything.
pub fn rests_on_deployment(model: &Model, finding: &Finding) -> Option<&'static str> {
    let takes_locks = |name: &str| {
        let named = model.operation_ids().filter(|&id| model[id].name == name);
        let mut statements = named.flat_map(|id| flow::statements(model, id));
        statements.any(|statement| matches!(statement.kind, StatementKind::Lock { .. }))
    };
    match &finding.subject {
        Subject::Hazard { hazard, .. } => (*hazard == Hazard::Deadlock).then_some("locks"),
        Subject::Assertion { .. } => None,
        Subject::Obligation { property, operation, .. } => match property {
            Property::TransactionSerializability | Property::TransactionOrdering => {
                Some("isolation and locks")
            }
            Property::Serialization | Property::Ordering => Some("runtime topology or locks"),
            _ if finding.scope == Some(finding::ProofScope::RuntimeDependent) => Some("runtime topology"),
            // No proof says which declarations matter, so a lock may be what keeps it.
            _ if finding.outcome == Outcome::Clean && takes_locks(operation) => Some("locks"),
            _ => None,
        },
    }
}
