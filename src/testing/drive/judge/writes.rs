//! The rows that commits wrote, cut down to what the model declares.

use serde_json::Value;

use crate::testing::cases::file::{Facts, ObjectFacts, Row};
use crate::testing::drive::history::{Commit, row_text};
use crate::testing::drive::protocol::Event;

/// One row as one statement changed it.
pub struct Write<'a> {
    pub object: &'a str,
    pub selector: Row,
    /// The fields of the identity that the driver gave.
    pub identity: Row,
    /// The other fields that it wrote; `None` for a delete.
    pub values: Option<Row>,
}

/// Drops the version counter, and columns that the model does not have, such as `updated_at`.
pub fn modeled(object: &ObjectFacts, row: &Row) -> Row {
    let declared = |name: &str| {
        let outermost = name.split('.').next().unwrap_or(name);
        (object.fields.contains(name) || object.fields.contains(outermost))
            && object.version.as_deref() != Some(name)
    };
    row.iter().filter(|(name, _)| declared(name)).map(|(name, value)| (name.clone(), value.clone())).collect()
}

pub fn identity(object: &ObjectFacts, selector: &Row, row: &Row) -> Row {
    let given = |name: &String| Some((name.clone(), row.get(name).or(selector.get(name))?.clone()));
    object.identity.iter().filter_map(given).collect()
}

pub fn cell<'a>(row: &'a Row, name: &str) -> &'a Value {
    row.get(name).unwrap_or(&Value::Null)
}

/// Nothing, unless the event writes an object of the model.
pub fn of_event<'a>(facts: &Facts, event: &'a Event) -> Vec<Write<'a>> {
    let Event::Wrote { object, selector, rows, deleted, .. } = event else { return Vec::new() };
    let Some(declared) = facts.objects.get(object) else { return Vec::new() };
    let write = |row: &Row| {
        let mut values = modeled(declared, row);
        values.retain(|name, _| !declared.identity.contains(name));
        let (identity, selector) = (identity(declared, selector, row), modeled(declared, selector));
        Write { object, selector, identity, values: (!deleted).then_some(values) }
    };
    rows.iter().map(write).collect()
}

pub fn of_commit<'a>(facts: &Facts, commit: &Commit<'a>) -> Vec<Write<'a>> {
    commit.statements.iter().flat_map(|statement| of_event(facts, statement.event)).collect()
}

impl Write<'_> {
    pub fn same_row(&self, other: &Self) -> bool {
        self.object == other.object && self.identity == other.identity
    }

    /// Whether they agree on each field that both write.
    pub fn agrees_with(&self, other: &Self) -> bool {
        match (&self.values, &other.values) {
            (Some(own), Some(others)) => {
                own.iter().all(|(name, value)| others.get(name).is_none_or(|other| other == value))
            }
            (own, others) => own == others,
        }
    }

    /// The same blind write again is a replay, whichever rows its selector now matches.
    fn replays(&self, earlier: &Self) -> bool {
        let same_selector =
            self.object == earlier.object && !self.selector.is_empty() && self.selector == earlier.selector;
        (self.same_row(earlier) || same_selector) && self.agrees_with(earlier)
    }

    pub fn text(&self) -> String {
        let row = format!("{} ({})", self.object, row_text(&self.identity));
        match &self.values {
            None => format!("deleted {row}"),
            Some(values) if values.is_empty() => format!("wrote {row}"),
            Some(values) => format!("wrote {} to {row}", row_text(values)),
        }
    }
}

/// Says how a second commit of a transaction did something other than replay the first.
pub fn difference(facts: &Facts, first: &Commit, second: &Commit) -> Option<String> {
    let (earlier, later) = (of_commit(facts, first), of_commit(facts, second));
    // A delete that found no row the first time is still the same delete.
    let deletes_again = |write: &Write| {
        first.statements.iter().any(|done| {
            matches!(done.event, Event::Wrote { object, selector, deleted: true, .. }
                if object == write.object && write.values.is_none() && !selector.is_empty() && *selector == write.selector)
        })
    };
    let new =
        later.iter().find(|write| !earlier.iter().any(|old| write.replays(old)) && !deletes_again(write))?;
    let old = earlier.iter().find(|old| old.object == new.object).or(earlier.first())?;
    Some(format!("the first {}, and the second {}", old.text(), new.text()))
}
