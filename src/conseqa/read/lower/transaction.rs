//! Transactions, apart from their statements.

use super::names::Kind;
use super::{Lowering, push, versions};
use crate::conseqa::model::{
    DataModelId, Deduplication, EffectKind, Fact, Generation, Isolation, OperationId, OrderingRequirement,
    Resolved, Statement, StatementKind, Transaction, TransactionId,
};
use crate::conseqa::read::place::Place;
use crate::source::Diagnostic;
use crate::source::Origin;

impl<'a> Lowering<'a> {
    pub(super) fn transaction(
        &mut self,
        name: &str,
        origin: Origin,
        body: Place<'a>,
    ) -> Option<TransactionId> {
        let operation = OperationId(self.names.id(self.owner?)?);
        let (home, steps, requirements) =
            (body.get("data_model"), body.get("steps"), body.get("requirements"));
        let data_model = home.given().and_then(|name| self.id(name, Kind::DataModel)).map(DataModelId);
        let is_home_known = data_model.is_some() || self.problems.is_intact(home.origin);
        let lower = |written: Place<'a>| {
            let kind = self.statement(written, operation);
            Some(Statement { origin: written.origin, kind: self.problems.needed(written.origin, kind)? })
        };
        let statements: Vec<Statement> = steps.items().filter_map(lower).collect();
        let is_complete = steps.is_given() && statements.len() == steps.items().len();
        let transaction = Transaction {
            name: name.into(),
            origin,
            operation,
            data_model,
            isolation: isolation(body.get("isolation")),
            deduplication: self.deduplication(body.get("idempotency")),
            serializability: self.keyed_by_reference(requirements.get("serializability")),
            ordering: requirements.get("ordering").items().filter_map(|it| self.ordering(it)).collect(),
            statements,
        };
        if is_home_known {
            self.check_data_model(&transaction);
        }
        if matches!(self.model.generation, Generation::Dsl(4 | 5)) && self.problems.is_intact(steps.origin) {
            versions::check(&self.model, &transaction, self.problems);
        }
        let id = TransactionId(push(&mut self.model.transactions, transaction));
        self.incomplete.extend((!is_complete).then_some(id));
        Some(id)
    }

    fn deduplication(&mut self, place: Place<'a>) -> Fact<Deduplication> {
        place.fact(match place.kind() {
            "deduplicated_by" => Deduplication::By(self.key(place.get("key"))),
            "not_deduplicated" => Deduplication::NotDeduplicated,
            _ => Deduplication::Unspecified,
        })
    }

    fn ordering(&mut self, place: Place<'a>) -> Option<Fact<OrderingRequirement>> {
        let (key, position) = (self.reference(place.get("key")), self.reference(place.get("position"))?);
        let message = "a `position` must be a required `int`, `decimal` or `timestamp`";
        self.problems.require(
            self.resolved(&position).iter().all(Resolved::is_ordered),
            position.origin,
            message,
        );
        Some(place.fact(OrderingRequirement { key: key?, position }))
    }

    fn check_data_model(&mut self, transaction: &Transaction) {
        let model = &self.model;
        for statement in &transaction.statements {
            let (name, home) = match (&statement.kind, statement.kind.object()) {
                (_, Some(object)) => (&model[object].name, Some(model[object].data_model)),
                (StatementKind::WriteOutbox { effect, .. }, _) => match model[*effect].kind {
                    EffectKind::Message { channel, .. } => (&model[channel].name, model[channel].outbox_of),
                    _ => continue,
                },
                _ => continue,
            };
            let Some(home) = home.filter(|home| Some(*home) != transaction.data_model) else { continue };
            let home = &model[home].name;
            let Some(declared) = transaction.data_model else {
                let message =
                    format!("`{}` touches `{name}`, so it needs `data_model: {home}`", transaction.name);
                return self.problems.object(Diagnostic::new(transaction.origin, message));
            };
            let message =
                format!("`{name}` is in `{home}`, but this transaction works in `{}`", model[declared].name);
            self.problems.object(Diagnostic::new(statement.origin, message));
        }
    }
}

fn isolation(place: Place<'_>) -> Fact<Isolation> {
    place.fact(match place.word() {
        "read_committed" => Isolation::ReadCommitted,
        "snapshot" => Isolation::Snapshot,
        "serializable" => Isolation::Serializable,
        _ => Isolation::Unspecified,
    })
}
