//! The state that a trace shows beside its steps, and how a step changes it.

use std::collections::BTreeMap;

use itertools::{EitherOrBoth, Itertools};

use crate::finding::trace::{Change, Fields, ItemKind};
use crate::sketch::compile::Sketch;
use crate::sketch::db::{self, RowChange, TableInfo};
use crate::sketch::spelling::{self, Speller};
use crate::sketch::value::{Timestamp, Value};
use crate::sketch::world::{Phase, Standing, World};

#[derive(Default)]
pub struct Items(BTreeMap<(ItemKind, String), Fields>);

impl Items {
    /// `name_at` gives that of the attempt in a slot at a depth, unless it is not shown.
    pub fn of(sketch: &Sketch, world: &World, name_at: impl Fn(usize, usize) -> Option<String>) -> Self {
        let (mut items, speller, database) =
            (Self::default(), Speller { elapsed: world.elapsed }, &world.storage.database);
        let tables = sketch.schema.tables();
        for (index, table) in tables.iter().enumerate() {
            for row in database.rows(index) {
                items.add(
                    ItemKind::Row,
                    row_name(speller, table, &row),
                    speller.fields(&table.columns, &row),
                );
            }
        }
        let attempts = world.actors().flat_map(|(slot, actor)| {
            (0..).zip(actor.attempts()).map(move |(depth, attempt)| ((slot, depth), attempt))
        });
        let (places, sessions): (Vec<_>, Vec<_>) =
            attempts.filter_map(|(place, attempt)| Some((place, attempt.session()?))).unzip();
        for (slot, actor) in world.actors() {
            if let Phase::Queued { .. } = actor.phase {
                let function = sketch.function(actor.work.function);
                let late = if matches!(actor.standing, Standing::Late { .. }) { ", timed out" } else { "" };
                let call = speller.call(sketch, actor.work.function, &actor.work.arguments);
                items.add(
                    ItemKind::InFlight,
                    call + late,
                    speller.fields(&function.parameters, &actor.work.arguments),
                );
            }
            for (depth, attempt) in actor.attempts().iter().enumerate() {
                let Some((session, name)) = attempt.session().zip(name_at(slot, depth)) else { continue };
                for RowChange { table, before, after } in db::uncommitted(&sketch.schema, database, session) {
                    let (table, Some(row)) = (&tables[table], after.as_ref().or(before.as_ref())) else {
                        continue;
                    };
                    let fields =
                        after.as_ref().map(|row| speller.fields(&table.columns, row)).unwrap_or_default();
                    items.add(
                        ItemKind::Uncommitted,
                        format!("{} in {name}", row_name(speller, table, row)),
                        fields,
                    );
                }
                let spell = |value: &Value| speller.sql(value);
                for lock in db::held(&sketch.schema, database, session, &spell) {
                    items.add(ItemKind::Lock, lock, Fields::from([("held by".into(), name.clone())]));
                }
                if session.is_waiting() {
                    let lock = db::awaited(&sketch.schema, session, &spell);
                    let me =
                        places.iter().position(|&place| place == (slot, depth)).expect("it has a session");
                    let blockers = db::blockers(&sketch.schema, &sessions, me)
                        .into_iter()
                        .filter_map(|at| name_at(places[at].0, places[at].1));
                    let fields = [
                        ("awaited by".into(), name.clone()),
                        ("blocked by".into(), blockers.format(" and ").to_string()),
                    ];
                    items.add(ItemKind::Lock, lock, fields.into());
                }
            }
        }
        for entry in &world.cache.entries {
            let expiry = entry.ttl.map(|ttl| {
                ("expires".to_owned(), speller.time(Timestamp::Clock(ttl.saturating_mul(Timestamp::TICKS))))
            });
            let fields = [("value".to_owned(), speller.python(&entry.value))].into_iter().chain(expiry);
            items.add(ItemKind::Cached, speller.python(&entry.key), fields.collect());
        }
        for (work, result) in &world.records.calls {
            let fields = Fields::from([("result".into(), speller.python(result))]);
            items.add(ItemKind::Call, speller.call(sketch, work.function, &work.arguments), fields);
        }
        items
    }

    /// Items with one name are told apart by a number.
    fn add(&mut self, kind: ItemKind, name: String, fields: Fields) {
        let mut names = std::iter::once(name.clone()).chain((2..).map(|number| format!("{name} #{number}")));
        let free = names.find(|name| !self.0.contains_key(&(kind, name.clone())));
        self.0.extend(free.map(|name| ((kind, name), fields)));
    }

    pub fn changes_to(&self, after: &Self) -> Vec<Change> {
        let pairs = self.0.iter().merge_join_by(&after.0, |old, new| old.0.cmp(new.0));
        let changed = pairs.filter(|pair| !matches!(pair, EitherOrBoth::Both(old, new) if old == new));
        changed
            .map(|pair| {
                let (kind, item) = pair.reduce(|old, _| old).0.clone();
                let (before, after) = pair.map_any(|old| old.1.clone(), |new| new.1.clone()).left_and_right();
                Change { kind, item, before, after }
            })
            .collect()
    }
}

/// `seats(id=1)`, or just the table where it has no primary key.
fn row_name(speller: Speller, table: &TableInfo, row: &[Value]) -> String {
    let names = table.key.iter().map(|&column| &table.columns[column]).collect_vec();
    match names.is_empty() {
        true => table.name.to_string(),
        false => {
            format!("{}({})", table.name, speller.named(&names, table.key.iter().map(|&column| &row[column])))
        }
    }
}

/// What a statement did to rows, from all that its transaction had changed before it and after it.
pub fn row_changes(
    sketch: &Sketch,
    speller: Speller,
    before: &[RowChange],
    after: &[RowChange],
) -> Vec<String> {
    let (mut gone, mut new) = (before.to_vec(), Vec::new());
    for change in after {
        match gone.iter().position(|old| old == change) {
            Some(at) => _ = gone.remove(at),
            None => new.push(change),
        }
    }
    let mut lines = Vec::new();
    for change in new {
        let table = &sketch.schema.tables()[change.table];
        let key = |row: &Option<Vec<Value>>| row.as_ref().map(|row| row_name(speller, table, row));
        let is_same_row = |old: &RowChange| {
            old.table == change.table
                && old.before == change.before
                && (old.before.is_some() || key(&old.after) == key(&change.after))
        };
        let earlier = gone.iter().position(is_same_row).map(|at| gone.remove(at));
        lines.extend(row_change(
            speller,
            table,
            earlier.map_or(change.before.clone(), |old| old.after),
            change.after.clone(),
        ));
    }
    let undone = gone
        .into_iter()
        .filter_map(|old| row_change(speller, &sketch.schema.tables()[old.table], old.after, old.before));
    lines.into_iter().chain(undone).collect()
}

fn row_change(
    speller: Speller,
    table: &TableInfo,
    before: Option<Vec<Value>>,
    after: Option<Vec<Value>>,
) -> Option<String> {
    Some(match (before, after) {
        (None, None) => return None,
        (None, Some(row)) => format!("+ {}({})", table.name, speller.named(&table.columns, &row)),
        (Some(row), None) => format!("- {}({})", table.name, speller.named(&table.columns, &row)),
        (Some(old), Some(new)) => {
            let columns =
                itertools::izip!(table.columns.iter(), &old, &new).filter(|(_, old, new)| old != new);
            let changes = columns
                .map(|(name, old, new)| format!("{name} {} → {}", speller.python(old), speller.python(new)))
                .join(", ");
            format!(
                "~ {}: {}",
                row_name(speller, table, &old),
                if changes.is_empty() { "written as it was" } else { &changes }
            )
        }
    })
}

/// What a scenario has set up, a line for each row, key and start.
pub fn summary(sketch: &Sketch, world: &World) -> Vec<String> {
    let speller = Speller { elapsed: world.elapsed };
    let tables = sketch.schema.tables().iter().enumerate();
    let rows = tables.flat_map(|(index, table)| {
        world
            .storage
            .database
            .rows(index)
            .into_iter()
            .filter_map(move |row| row_change(speller, table, None, Some(row)))
    });
    let keys = world.cache.entries.iter().map(|entry| {
        let ttl = entry.ttl.map(|ttl| format!(" for {}", spelling::duration(ttl))).unwrap_or_default();
        format!("+ cache {}: {}{ttl}", speller.python(&entry.key), speller.python(&entry.value))
    });
    rows.chain(keys).collect()
}
