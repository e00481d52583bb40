//! Commits with equal keys follow their positions.

use super::access::{Accesses, changed, keyword};
use super::argument::Argument;
use super::premise::Premise;
use super::same::same_value;
use super::serializability::Closures;
use crate::conseqa::model::{CursorRule, Obligation, Operand, Path, Ref, Selector, StatementKind};

/// An `advance_cursor` or a `fence`: a guard that lets its field only rise.
struct Ratchet<'a> {
    target: &'a Selector,
    field: &'a Path,
    position: &'a Ref,
    /// `None` for a fence.
    rule: Option<CursorRule>,
}

fn cursor_order(statement: &StatementKind) -> Option<Ratchet<'_>> {
    let StatementKind::AdvanceCursor { target, field, incoming, rule, .. } = statement else { return None };
    Some(Ratchet { target, field, position: incoming, rule: Some(*rule) })
}

fn fence_order(statement: &StatementKind) -> Option<Ratchet<'_>> {
    let StatementKind::Fence { target, field, token, .. } = statement else { return None };
    Some(Ratchet { target, field, position: token, rule: None })
}

fn ratchet(statement: &StatementKind) -> Option<Ratchet<'_>> {
    cursor_order(statement).or_else(|| fence_order(statement))
}

pub fn ordering(closures: &Closures, obligation: &Obligation) -> Argument {
    let (accesses, model) = (&closures.accesses, closures.accesses.model);
    let transaction = &model[obligation.transaction.expect("a transaction's obligation names it")];
    let (name, required) = (&transaction.name, &transaction.ordering[obligation.requirement].value);
    let position = model.ref_text(&required.position);
    let mut ratchets =
        transaction.statements.iter().filter_map(|statement| ratchet(&statement.kind)).peekable();
    let doubt = match ratchets.peek() {
        Some(_) => format!("No cursor or fence of {name} is given the position, {position}."),
        None => format!("{name} has no `advance_cursor` or `fence`, so nothing rejects a lower {position}."),
    };
    let arguments = ratchets
        .filter(|ratchet| same_value(model, ratchet.position, &required.position))
        .map(|ratchet| ratchet.keeps_order(accesses, name, &required.key));
    let mut argument = arguments.reduce(|one, other| one.or(|| other)).unwrap_or_else(|| {
        let mut unguarded = Argument::default();
        if !Premise::GuardsPosition.holds(false) {
            unguarded.object(name, doubt);
        }
        unguarded
    });
    if !Premise::ClosureSerializable.holds(false) {
        argument.absorb(closures.serializability(obligation));
    }
    argument
}

impl Ratchet<'_> {
    fn keeps_order(&self, accesses: &Accesses, name: &str, key: &Ref) -> Argument {
        let (model, object) = (accesses.model, self.target.object);
        let field = format!("{} of {}", self.field, model[object].name);
        let (key_text, position) = (model.ref_text(key), model.ref_text(self.position));
        let mut argument = Argument::assuming(match self.rule {
            Some(CursorRule::Successor) => {
                format!("{name} commits only if {position} is the cursor {field} plus 1.")
            }
            Some(CursorRule::MonotonicAfter) => {
                format!("{name} commits only if {position} is above the cursor {field}.")
            }
            None => format!(
                "{name} commits only if {position} is not below the fence {field}; equal tokens have no order."
            ),
        });
        argument.assume(format!(
            "Each {key_text} has one row of {}, whose {} never falls.",
            model[object].name, self.field
        ));
        if !Premise::KeyIsTheRow.holds(self.key_is_the_row(accesses, key)) {
            argument.object(name, format!("{key_text} alone does not pick the row that holds {field}."));
        }
        for access in accesses.on(object) {
            if !Premise::FieldOnlyAdvances.holds(!self.is_set_otherwise_by(accesses, access.statement)) {
                let (other, keyword) = (&model[access.transaction].name, keyword(model, access.statement));
                argument.object(other, format!("The `{keyword}` in {other} may also set {field}."));
            }
        }
        let restarts = accesses.is_deleted(object) && accesses.is_created(object);
        if !Premise::RowNeverRestarts.holds(!restarts) {
            argument.object(
                &model[object].name,
                format!("Rows are deleted and created again, so {field} can start over."),
            );
        }
        argument
    }

    fn key_is_the_row(&self, accesses: &Accesses, key: &Ref) -> bool {
        let (object, equalities) = (self.target.object, &self.target.equalities);
        let is_key = |operand: &Operand| matches!(operand, Operand::Value(value) if same_value(accesses.model, value, key));
        let is_set_to = |field: &Path, wanted: &dyn Fn(&Operand) -> bool| {
            equalities
                .iter()
                .any(|equality| accesses.field(object, &equality.field) == *field && wanted(&equality.value))
        };
        let is_fixed = |operand: &Operand| is_key(operand) || matches!(operand, Operand::Literal(_));
        accesses.is_pinned(equalities, object)
            && accesses.identity(object).all(|field| is_set_to(&field, &is_fixed))
            && accesses.identity(object).any(|field| is_set_to(&field, &is_key))
    }

    fn is_set_otherwise_by(&self, accesses: &Accesses, statement: &StatementKind) -> bool {
        let object = self.target.object;
        let field = accesses.field(object, self.field);
        let is_alike =
            |other: Ratchet| other.rule == self.rule && accesses.field(object, other.field) == field;
        changed(accesses.model, statement, object).is_some_and(|fields| fields.touches(&field))
            && !ratchet(statement).is_some_and(is_alike)
    }
}
