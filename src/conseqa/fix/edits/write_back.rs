//! The edit against a lost update across transactions, from dsl 6: a compare-and-set.

use itertools::Itertools;
use serde_json::{Value, json};

use super::places::{kind, no_values, path_value};
use super::{Cost, Edit, Proposer};
use crate::conseqa::fix::document::Change;
use crate::conseqa::model::{
    Deduplication, Disposition, Operand, Selector, Source, StatementKind, TransactionId, WriteBack,
};

impl Proposer<'_> {
    pub(super) fn compare_before_writing(&self, operation: &str) -> Vec<Edit> {
        let named = self.model.operation_ids().filter(|&id| self.model[id].name == operation);
        let write_backs = named.flat_map(|id| self.model.write_backs(id)).collect_vec();
        let by_write = write_backs.chunk_by(|one, other| one.write == other.write);
        by_write.filter_map(|fields| self.compare_and_set(fields)).collect()
    }

    /// For the fields that one statement writes back.
    fn compare_and_set(&self, all: &[WriteBack]) -> Option<Edit> {
        let (model, (id, index)) = (self.model, all[0].write);
        let statement = &model[id].statements[index];
        let target = statement.kind.target().filter(|target| self.since_dsl(6) && self.is_one_row(target))?;
        let is_same_row = |each: &&WriteBack| {
            model[each.read.0].statements[each.read.1]
                .kind
                .target()
                .is_some_and(|read| names_alike(read, target))
        };
        let is_new = |each: &&WriteBack| statement.kind.compare().iter().all(|old| old.field != each.field);
        let fields =
            all.iter().filter(is_same_row).filter(is_new).unique_by(|each| &each.field).collect_vec();
        let first = &model[fields.first()?.read.0];

        let (mut changes, mut comparisons) = (self.on_conflict(id)?, Vec::new());
        for each in &fields {
            let expected = self.as_it_was_read(each, &mut changes)?;
            comparisons.push(json!({"field": path_value(&each.field), "expected": expected}));
        }
        let place = self.transaction_place(id)?.at("steps").at(index);
        match statement.kind {
            StatementKind::Update { .. } => {
                changes.extend([place.set("kind", "compare_and_set"), place.set("compare", comparisons)]);
            }
            StatementKind::CompareAndSet { .. } => {
                changes
                    .extend(comparisons.into_iter().map(|new| Change::Insert(place.at("compare"), 0, new)));
            }
            _ => return None,
        }
        let names = fields.iter().map(|each| &each.field).join(", ");
        let tests = fields.iter().map(|each| format!(" AND {} = $old", each.field)).join("");
        let stored = match first.deduplication.value {
            Deduplication::By(_) => {
                format!(" A retry must not take the value that {} kept under its key.", first.name)
            }
            _ => String::new(),
        };
        Some(Edit {
            title: format!(
                "Write {names} in {} only if it is still what {} read",
                model[id].name, first.name
            ),
            promise: format!(
                "Write with UPDATE {} ... WHERE ...{tests}, and pass the value that was read. If no row matches, \
                 roll back, read again and compute anew.{stored}",
                model[target.object].name
            ),
            cost: Cost::Conflicts,
            origin: statement.origin,
            changes,
        })
    }

    /// A reference to an output that holds the field as it was read. Adds one if there is none.
    fn as_it_was_read(&self, write_back: &WriteBack, changes: &mut Vec<Change>) -> Option<Value> {
        let (model, WriteBack { field, binding, read: (id, index), .. }) = (self.model, write_back);
        let holds_it = model[*id].statements.iter().find_map(|statement| {
            let StatementKind::EstablishOutput { bind, values } = &statement.kind else { return None };
            let roots = values.from.as_deref()?;
            let is_copy = roots.iter().all(|root| root.source == Source::Read(*binding))
                && roots.iter().any(|root| root.path == *field)
                && model.resolve(*model.source_schemas(Source::Output(*bind)).first()?, field).is_some();
            is_copy.then(|| model[*bind].name.clone())
        });
        let output = match holds_it {
            Some(name) => name,
            None => {
                let read = &model[*binding].name;
                let name = format!("{read}_{}_as_read", field.0.join("_"));
                let root = json!({"source": format!("transaction_read:{read}"), "path": path_value(field)});
                let statement = json!({
                    "kind": "establish_transaction_output",
                    "bind": name,
                    "schema": model[model[write_back.object].schema].name,
                    "values": {"kind": "deterministic", "from": [root]},
                });
                changes.push(Change::Insert(self.transaction_place(*id)?.at("steps"), index + 1, statement));
                name
            }
        };
        Some(json!({"source": format!("transaction_output:{output}"), "path": path_value(field)}))
    }

    /// A `rejected` arm after which the work is tried again.
    fn on_conflict(&self, id: TransactionId) -> Option<Vec<Change>> {
        let (model, step) = (self.model, self.transaction_place(id)?.parent());
        let arm = |terminal: Value| step.ensure("rejected", json!({"steps": [terminal]}));
        let inputs = &model[model[id].operation].inputs;
        if self.document.get(&step.at("rejected")).is_object() {
            return Some(Vec::new());
        } else if inputs.iter().all(|&input| model[input].request().is_none()) {
            return Some(vec![arm(kind("abandon"))]);
        }
        let &[input] = &inputs[..] else { return None };
        let result = &model[input].request()?.result;
        let retryable = result.errors.iter().find(|error| error.disposition.value == Disposition::Retryable);
        let class = retryable.map_or("try_again", |error| &error.class);
        let outcome = json!({"kind": "err", "error": class, "values": no_values()});
        let declaration = json!({"schema": model[result.ok].name, "disposition": "retryable"});
        Some(vec![
            self.input_place(input).at("result").at("errors").ensure(class, declaration),
            arm(json!({"kind": "return", "request": model[input].name, "outcome": outcome})),
        ])
    }
}

/// Whether the write names its row as the read did, perhaps through a copy in an output.
fn names_alike(read: &Selector, write: &Selector) -> bool {
    let is_alike = |one: &Operand, other: &Operand, field: &str| match (one, other) {
        (Operand::Value(one), Operand::Value(other)) => [one.path.last(), field].contains(&other.path.last()),
        (Operand::Literal(one), Operand::Literal(other)) => one == other,
        _ => false,
    };
    write.equalities.iter().all(|ours| {
        let mut namesakes = read.equalities.iter().filter(|theirs| theirs.field == ours.field);
        namesakes.all(|theirs| is_alike(&theirs.value, &ours.value, ours.field.last()))
    })
}
