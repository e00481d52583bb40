//! The part of a state that a reader sees, and how a step changes it.

use std::collections::BTreeMap;

use itertools::{EitherOrBoth, Itertools};

use super::script::Labels;
use super::wording::Wording;
use crate::conseqa::system::record::{Lock, RowId, Write};
use crate::conseqa::system::value::{Kind, Value};
use crate::conseqa::system::world::{Flags, Job, World};
use crate::finding::trace::{Change, Fields, ItemKind};

pub type Snapshot = BTreeMap<(ItemKind, String), Fields>;

fn fields<const N: usize>(pairs: [(&str, &str); N]) -> Fields {
    pairs.into_iter().map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
}

fn in_flight(world: &World) -> impl Iterator<Item = &Job> {
    world.jobs.iter().filter(|job| !job.flags.has(Flags::COMPLETED) && !job.flags.has(Flags::GONE))
}

/// It leaves out most of what `other` has too, so that a step of a long trace costs no more words.
pub fn snapshot(words: &mut Wording<'_, '_>, labels: &Labels, world: &World, other: &World) -> Snapshot {
    let (code, model) = (words.code, words.code.model);
    let mut items = Snapshot::new();
    let entries = world.memory.iter().merge_join_by(&other.memory, Ord::cmp);
    for entry in entries.filter_map(EitherOrBoth::just_left) {
        if let Some(object) = entry.space.as_rows().filter(|_| entry.value != Value::ABSENT) {
            items.insert(
                (ItemKind::Row, words.row(RowId::new(object, entry.key))),
                words.row_fields(object, entry.value),
            );
        }
        if let Some(transaction) = entry.space.as_commits() {
            let key = words.terms.parts(entry.key).split_last().map_or(&[][..], |(_, key)| key);
            let by_payload = key.first().filter(|first| first.kind() == Kind::Tuple);
            let key =
                by_payload.map_or(key, std::slice::from_ref).iter().map(|&part| words.value(part)).join(", ");
            items.insert(
                (ItemKind::Commit, format!("{}({key})", model[transaction].name)),
                fields([("key", &key)]),
            );
        }
    }
    for attempt in world.attempts.iter().filter(|attempt| attempt.is_running()) {
        let holder = labels.get(attempt.uid);
        for &Write { id, row, .. } in words.terms.records(attempt.transaction.writes) {
            let written = if row == Value::ABSENT {
                fields([("deleted", "true")])
            } else {
                words.row_fields(id.object(), row)
            };
            items.insert((ItemKind::Uncommitted, format!("{} in {holder}", words.row(id))), written);
        }
        for &Lock { id, exclusive, .. } in words.terms.records(attempt.transaction.locks) {
            let item = format!("{} held by {holder}", words.row(id));
            let mode = if exclusive.is_true() { "exclusive" } else { "shared" };
            items.insert((ItemKind::Lock, item), fields([("mode", mode)]));
        }
    }
    let shown = |job: &Job| (job.uid, job.payload, job.handler);
    let jobs = in_flight(world).map(shown).merge_join_by(in_flight(other).map(shown), Ord::cmp);
    let changed = jobs.filter(|jobs| !jobs.is_both()).map(|job| job.into_left().2).collect_vec();
    for job in in_flight(world).filter(|job| changed.contains(&job.handler)) {
        let handler = &code.handlers[job.handler()];
        let item = format!("{} for {}", labels.get(job.uid), model[handler.input].name);
        items.insert((ItemKind::InFlight, item), words.tuple_fields(handler.schema, job.payload));
    }
    items
}

/// `found` has the rows that turn out to have been there from the start. They are listed even if unchanged.
pub fn changes(mut before: Snapshot, found: &Snapshot, after: &Snapshot) -> Vec<Change> {
    before.extend(found.clone());
    let keys = before.keys().merge(after.keys()).dedup();
    let change = |key: &(ItemKind, String)| Change {
        kind: key.0,
        item: key.1.clone(),
        before: before.get(key).cloned(),
        after: after.get(key).cloned(),
    };
    keys.filter(|key| before.get(key) != after.get(key) || found.contains_key(key)).map(change).collect()
}
