//! A value that is read in one transaction, and written back over a newer one in another.

use itertools::Itertools;
use serde_json::Value;

use super::Judgement;
use super::writes::{self, Write};
use crate::testing::cases::file::{Facts, WriteBack};
use crate::testing::drive::history::{Commit, Done, History};
use crate::testing::drive::protocol::Event;

pub fn judge(history: &History, facts: &Facts, write_backs: &[WriteBack]) -> Judgement {
    let commits = history.commits();
    let violation = write_backs.iter().cartesian_product(&commits).find_map(|(declared, commit)| {
        let mut own = writes::of_commit(facts, commit).into_iter();
        own.find_map(|write| overwrite(history, facts, &commits, declared, commit, &write))
    });
    let is_contended = |declared: &WriteBack| {
        let mut ends = history.events().filter(|done| done.event.closes() == Some(&declared.written_in));
        ends.any(|done| {
            let mut others =
                commits.iter().filter(|other| !history.same_message(other.attempt, done.attempt));
            others.any(|other| {
                writes::of_commit(facts, other).iter().any(|write| write.object == declared.object)
            })
        })
    };
    Judgement::of(violation, write_backs.iter().any(is_contended), "no other work wrote to that table")
}

fn overwrite(
    history: &History,
    facts: &Facts,
    commits: &[Commit],
    declared: &WriteBack,
    commit: &Commit,
    write: &Write,
) -> Option<String> {
    if commit.transaction != declared.written_in || write.object != declared.object {
        return None;
    }
    let is_within =
        |name: &&String| **name == declared.field || name.starts_with(&format!("{}.", declared.field));
    write.values.as_ref()?.keys().filter(is_within).find_map(|field| {
        let stored = |other: &Commit| {
            let on_the_row = writes::of_commit(facts, other).into_iter().filter(|each| each.same_row(write));
            on_the_row.filter_map(|each| each.values?.remove(field)).next_back()
        };
        let mut earlier = commits.iter().rev().filter(|other| other.at < commit.at);
        let (writer, newer) = earlier.find_map(|other| Some((other.attempt, stored(other)?)))?;
        // An attempt that recovers a keyed commit goes on with what an earlier one read.
        let is_own = |done: &Done| {
            done.at < commit.at
                && history.same_message(done.attempt, commit.attempt)
                && (done.attempt == commit.attempt || done.event.within() == Some(&declared.read_in))
        };
        let reads = history.events().filter(is_own).filter_map(|done| {
            Some((done.attempt == commit.attempt, value_read(facts, done.event, write, field)?))
        });
        let (_, seen) = reads.max_by_key(|&(by_itself, _)| by_itself)?;
        (*seen != newer && !history.same_message(writer, commit.attempt)).then(|| {
            let (name, writer) = (history.name(commit.attempt), history.name(writer));
            format!(
                "a lost update: {name} read {field} = {seen}, and {} over the {newer} of {writer}",
                write.text()
            )
        })
    })
}

fn value_read<'a>(facts: &Facts, event: &'a Event, write: &Write, field: &str) -> Option<&'a Value> {
    let Event::Read { object, selector, rows, .. } = event else { return None };
    let declared = facts.objects.get(object).filter(|_| object == write.object)?;
    rows.iter().find(|row| writes::identity(declared, selector, row) == write.identity)?.get(field)
}
