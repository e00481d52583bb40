//! The edit that makes commits follow their positions, from dsl 4: a cursor or a fence on the row.

use serde_json::{Value, json};

use super::places::{kind, no_values};
use super::{Cost, Edit, Proposer};
use crate::conseqa::fix::document::{Change, Place};
use crate::conseqa::model::{
    InputId, Obligation, Operand, Path, Ref, Scalar, SchemaId, Source, Statement, StatementKind, Type,
};

/// What becomes of an attempt that is out of turn.
#[derive(Clone, Copy, PartialEq)]
enum Guard {
    /// A late message is dropped, since a later one has overwritten all that it would write.
    DropOlder,
    /// Every message counts, so an early one goes back to the broker.
    AwaitTurn,
    /// A request with a lower token is turned away.
    Fence,
}

impl Guard {
    fn statement(self, target: Value, field: &str, position: &Value) -> Value {
        let rule = match self {
            Self::Fence => {
                return json!({"kind": "fence", "target": target, "field": field, "token": position});
            }
            Self::DropOlder => "monotonic_after",
            Self::AwaitTurn => "successor",
        };
        json!({"kind": "advance_cursor", "target": target, "field": field, "incoming": position, "rule": rule})
    }

    fn promise(self, field: &str, position: &Path) -> String {
        let test = match self {
            Self::DropOlder => {
                format!("is below {position}. Otherwise acknowledge the message and do nothing")
            }
            Self::AwaitTurn => format!(
                "is {position} less one. Otherwise leave the message for later, or acknowledge it if it was \
                 applied before. Each key's {position} must count from 1 with no gaps"
            ),
            Self::Fence => format!("is not above {position}. Otherwise refuse the request"),
        };
        format!(
            "Add the column {field}. In the same transaction, set it with a write that matches only if it {test}."
        )
    }
}

impl Proposer<'_> {
    pub(super) fn guard_position(&self, obligation: &Obligation) -> Option<Edit> {
        let (model, id) = (self.model, obligation.transaction?);
        let (transaction, input) = (&model[id], model.trigger(&obligation.key)?);
        let required = &transaction.ordering[obligation.requirement].value;
        let index = transaction.statements.iter().position(|each| self.updates_row(each, &required.key))?;
        let object = &model[transaction.statements[index].kind.object()?];
        let (field, ty) = self.position_field(object.schema, &required.position)?;
        let guard = self.guard_for(input, &transaction.statements, ty)?;

        let place = self.transaction_place(id)?;
        let written = self.document.get(&place.at("requirements").at("ordering").at(obligation.requirement));
        let statement = guard.statement(self.selector_value(id, index)?, &field, &written["position"]);
        let position = &required.position.path;
        // A guard fails on a missing row, so it follows an upsert, and undoes it if it rejects.
        let is_upsert = matches!(transaction.statements[index].kind, StatementKind::Upsert { .. });
        let at = if is_upsert { index + 1 } else { self.earliest(id, index) };
        Some(Edit {
            title: format!("Store {position} in {}, and check it in {}", object.name, transaction.name),
            promise: guard.promise(&field, position),
            cost: Cost::Record,
            origin: transaction.origin,
            changes: vec![
                Place::of(&["schemas", &model[object.schema].name, "fields"]).set(&field, ty),
                Change::Insert(place.at("steps"), at, statement),
                place.parent().ensure("rejected", json!({"steps": [self.turn_away(input, guard)]})),
            ],
        })
    }

    /// Whether it changes the one row that the key names.
    fn updates_row(&self, statement: &Statement, key: &Ref) -> bool {
        let (StatementKind::Update { target, .. }
        | StatementKind::Upsert { target, .. }
        | StatementKind::CompareAndSet { target, .. }
        | StatementKind::Transition { target, .. }) = &statement.kind
        else {
            return false;
        };
        let is_key = |value: &Operand| match value {
            Operand::Value(used) => (used.source, &used.path) == (key.source, &key.path),
            Operand::Literal(_) => false,
        };
        self.is_one_row(target) && target.equalities.iter().any(|equality| is_key(&equality.value))
    }

    /// The name and type of a new field for the position.
    fn position_field(&self, schema: SchemaId, position: &Ref) -> Option<(String, &'static str)> {
        let source = *self.model.source_schemas(position.source).first()?;
        let ty = match self.model.resolve(source, &position.path)?.ty {
            Type::Scalar(Scalar::Decimal) => "decimal",
            Type::Scalar(Scalar::Timestamp) => "timestamp",
            _ => "int",
        };
        let name = format!("last_{}", position.path.last().replace('.', "_"));
        self.model.resolve(schema, &Path(vec![name.clone()])).is_none().then_some((name, ty))
    }

    fn guard_for(&self, input: InputId, statements: &[Statement], ty: &str) -> Option<Guard> {
        let accumulates = statements.iter().any(|statement| match &statement.kind {
            StatementKind::Update { values, .. }
            | StatementKind::Upsert { update_values: values, .. }
            | StatementKind::CompareAndSet { values, .. } => {
                values.from.iter().flatten().any(|root| matches!(root.source, Source::Read(_)))
            }
            StatementKind::Insert { .. } | StatementKind::Transition { .. } => true,
            _ => false,
        });
        match (self.model[input].request(), accumulates) {
            (Some(_), _) => Some(Guard::Fence),
            (None, false) => Some(Guard::DropOlder),
            (None, true) => (self.since_dsl(5) && ty == "int").then_some(Guard::AwaitTurn),
        }
    }

    fn turn_away(&self, input: InputId, guard: Guard) -> Value {
        if guard == Guard::AwaitTurn { kind("abandon") } else { self.refusal(input) }
    }

    /// The terminal of an attempt that can never do its work.
    pub(super) fn refusal(&self, input: InputId) -> Value {
        match self.model[input].request().and_then(|request| request.result.errors.first()) {
            Some(error) => {
                let outcome = json!({"kind": "err", "error": error.class, "values": no_values()});
                json!({"kind": "return", "request": self.model[input].name, "outcome": outcome})
            }
            None => kind("complete"),
        }
    }
}
