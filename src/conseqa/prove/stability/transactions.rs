//! Whether a class can run a transaction twice without harm.

use super::{Stability, established};
use crate::conseqa::model::{
    Comparison, Deduplication, Operand, Ref, Selector, Source, Statement, StatementKind, StepId,
    TransactionId,
};
use crate::conseqa::prove::access::{can_collide, keyword};
use crate::conseqa::prove::argument::{Judgment, Support, all};
use crate::conseqa::prove::premise::Premise;

pub struct Replay {
    pub transaction: TransactionId,
    /// The class commits it once.
    pub keyed: Judgment,
    /// A second run makes the same writes.
    pub natural: Judgment,
}

impl Replay {
    pub fn either(&self) -> Judgment {
        match (&self.keyed, &self.natural) {
            (Ok(support), _) | (_, Ok(support)) => Ok(support.clone()),
            (Err(unkeyed), Err(unnatural)) => Err(format!("{unkeyed}, and {unnatural}")),
        }
    }

    /// Whether an attempt can get what another class committed while its fellows get something else.
    pub fn has_unstable_key(&self, class: &Stability) -> bool {
        self.keyed.is_err()
            && matches!(class.model[self.transaction].deduplication.value, Deduplication::By(_))
    }
}

impl Stability<'_> {
    /// For an admitted transaction step.
    pub fn replay(&self, step: StepId) -> &Replay {
        &self.replays[&step]
    }

    pub(super) fn judge_replay(&self, step: StepId, transaction: TransactionId) -> Replay {
        let keyed = self.keyed(step, transaction);
        let mut replay = Replay { transaction, keyed, natural: Ok(Support::default()) };
        replay.natural = Premise::NoUnstableCommitKey
            .demand(!replay.has_unstable_key(self), || {
                "so an attempt may recover the commit of another key".into()
            })
            .and_then(|()| self.natural(step, transaction));
        replay
    }

    fn keyed(&self, step: StepId, transaction: TransactionId) -> Judgment {
        let name = &self.model[transaction].name;
        match &self.model[transaction].deduplication.value {
            Deduplication::Unspecified => Err(format!("the `idempotency` of {name} is `unspecified`")),
            Deduplication::NotDeduplicated => Err(format!("{name} is `not_deduplicated`")),
            Deduplication::By(key) => {
                let parts =
                    Premise::CommitKeyStable.judge(self.values(&key.components, step.into())).map_err(
                        |doubt| format!("the commit key of {name} can differ between attempts ({doubt})"),
                    )?;
                Ok(Support::fact(format!("{name} commits once for each ({}).", self.model.key_text(key)))
                    .and(parts))
            }
        }
    }

    fn natural(&self, step: StepId, transaction: TransactionId) -> Judgment {
        let declared = &self.model[transaction];
        let statements = declared.statements.iter().enumerate();
        let writes = all(statements.map(|(index, statement)| {
            self.repeats_its_write(&statement.kind, &declared.statements[..index], &declared.name, step)
        }))?;
        Ok(Support::fact(format!("A second run of {} makes no write that the first did not.", declared.name))
            .and(writes))
    }

    fn repeats_its_write(
        &self,
        statement: &StatementKind,
        earlier: &[Statement],
        name: &str,
        step: StepId,
    ) -> Judgment {
        let keyword = keyword(self.model, statement);
        let (target, written, roots) = match statement {
            StatementKind::Update { target, values, .. } if !can_collide(self.model, statement) => {
                let written = self.derivation(values, &format!("the `{keyword}` in {name}"), step.into());
                let blind =
                    format!("What the `{keyword}` in {name} stores does not depend on what the row held.");
                let written = written.map(|support| support.with(blind));
                (target, written, values.from.as_deref().unwrap_or_default())
            }
            StatementKind::Fence { target, token, compare, .. } if compare.is_empty() => {
                (target, self.value(token, step.into()), std::slice::from_ref(token))
            }
            StatementKind::Read { .. }
            | StatementKind::Lock { .. }
            | StatementKind::EstablishIntent { .. }
            | StatementKind::EstablishOutput { .. }
            | StatementKind::WriteOutbox { .. } => return Ok(Support::default()),
            _ => {
                return Premise::OnlyBlindWrites
                    .judge(Err(format!("its `{keyword}` need not do the same a second time")));
            }
        };
        let object = &self.model[target.object];
        let differs =
            |doubt| format!("its `{keyword}` of {} can differ a second time ({doubt})", object.name);
        let own = selector_refs(target).chain(roots).find(|root| is_established_by(earlier, root));
        Premise::BoundBeforehand
            .demand(own.is_none(), || differs(format!("it uses an output of {name} itself")))?;
        let rows = Premise::SelectorStable
            .judge(self.values(selector_refs(target), step.into()))
            .map_err(differs)?;
        let written = Premise::WrittenValuesStable.judge(written).map_err(differs)?;
        Premise::Unversioned.demand(object.version.is_none(), || {
            format!("its `{keyword}` raises the version of {} each time", object.name)
        })?;
        Ok(rows.and(written))
    }
}

fn selector_refs(selector: &Selector) -> impl Iterator<Item = &Ref> {
    comparison_refs(&selector.equalities)
}

fn comparison_refs(comparisons: &[Comparison]) -> impl Iterator<Item = &Ref> {
    comparisons.iter().filter_map(|comparison| match &comparison.value {
        Operand::Value(value) => Some(value),
        Operand::Literal(_) => None,
    })
}

fn is_established_by(statements: &[Statement], value: &Ref) -> bool {
    let mut bindings = statements.iter().flat_map(|statement| established(&statement.kind));
    bindings.any(|(binding, _)| value.source == Source::Output(binding))
}

/// The references in a transaction's body, less those to its own outputs.
pub fn outside_refs(statements: &[Statement]) -> impl Iterator<Item = &Ref> {
    statements.iter().enumerate().flat_map(move |(index, statement)| {
        statement_refs(&statement.kind).filter(move |value| !is_established_by(&statements[..index], value))
    })
}

fn statement_refs(statement: &StatementKind) -> impl Iterator<Item = &Ref> {
    let (derivations, single) = match statement {
        StatementKind::Insert { values, .. }
        | StatementKind::Update { values, .. }
        | StatementKind::CompareAndSet { values, .. }
        | StatementKind::EstablishIntent { values, .. }
        | StatementKind::EstablishOutput { values, .. }
        | StatementKind::WriteOutbox { values, .. } => (vec![values], None),
        StatementKind::Upsert { insert_values, update_values, .. } => {
            (vec![insert_values, update_values], None)
        }
        StatementKind::Transition { intents, outbox_writes, .. } => {
            let staged = outbox_writes.iter().map(|(_, values)| values);
            (intents.iter().map(|intent| &intent.values).chain(staged).collect(), None)
        }
        StatementKind::AdvanceCursor { incoming: value, .. }
        | StatementKind::Fence { token: value, .. }
        | StatementKind::ValidateVersion { expected: value, .. } => (Vec::new(), Some(value)),
        StatementKind::Read { .. }
        | StatementKind::Delete { .. }
        | StatementKind::Lock { .. }
        | StatementKind::BumpVersion { .. } => (Vec::new(), None),
    };
    let roots = derivations.into_iter().flat_map(|values| values.from.iter().flatten());
    let selected = statement.target().into_iter().flat_map(selector_refs);
    selected.chain(comparison_refs(statement.compare())).chain(single).chain(roots)
}
