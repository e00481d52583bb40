//! Serializability, from the values that transactions really read and wrote.
//!
//! It is violated if no serial order gives the same reads and rows, and the transaction lies on a cycle.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use petgraph::algo::astar;
use petgraph::graphmap::DiGraphMap;

use super::writes::{self, Write, cell};
use super::{Judgement, pairs};
use crate::finding::anomaly::{self, DependencyKind};
use crate::testing::cases::file::{Facts, Row};
use crate::testing::drive::history::{Commit, History, row_text};
use crate::testing::drive::protocol::Event;

/// The most partial orders that are tried.
const MOST_ORDERS: usize = 100_000;

/// An object, and the identity of a row as text.
type RowKey<'a> = (&'a str, String);
type Store<'a> = BTreeMap<RowKey<'a>, Row>;

struct Read<'a> {
    at: usize,
    object: &'a str,
    selector: Row,
    rows: Store<'a>,
}

enum Access<'a> {
    Read(Read<'a>),
    Write(Write<'a>),
}

struct Execution<'a> {
    commit: &'a Commit<'a>,
    accesses: Vec<Access<'a>>,
}

/// Between indices of executions.
type Graph = DiGraphMap<usize, BTreeSet<DependencyKind>>;

/// `reads` are the objects that the model's transaction reads.
pub fn judge(history: &History, facts: &Facts, transaction: &str, reads: &BTreeSet<String>) -> Judgement {
    examine(history, facts, transaction, reads).unwrap_or_else(Judgement::Doubtful)
}

fn examine(
    history: &History,
    facts: &Facts,
    transaction: &str,
    reads: &BTreeSet<String>,
) -> Result<Judgement, String> {
    let commits = history.commits();
    let executions: Vec<Execution> = commits.iter().map(|commit| execution(facts, commit)).try_collect()?;
    let mut stores = vec![first_store(history, facts)];
    for execution in &executions {
        let mut next = stores[stores.len() - 1].clone();
        execution.writes().for_each(|write| apply(&mut next, write));
        stores.push(next);
    }
    let graph = dependencies(history, &executions, &stores)?;
    let own =
        executions.iter().positions(|execution| execution.commit.transaction == transaction).collect_vec();
    let mut violation = None;
    if let Some(cycle) = own.iter().filter_map(|&start| cycle_through(&graph, start)).min_by_key(Vec::len) {
        let (all, mut budget) = (executions.iter().collect_vec(), MOST_ORDERS);
        if !has_serial_order(&stores[0], &all, &stores[executions.len()], &mut budget)? {
            let named = |&index: &usize| {
                let commit = executions[index].commit;
                format!("{} in {}", commit.transaction, history.name(commit.attempt))
            };
            let members = cycle.iter().map(named).join(" and ");
            violation = Some(format!("{}: no serial order explains {members}", name_of(&graph, &cycle)));
        }
    }
    let reported = |object: &str| {
        own.iter().flat_map(|&index| executions[index].reads()).any(|read| read.object == object)
    };
    if let Some(object) =
        reads.iter().find(|object| !reported(object)).filter(|_| violation.is_none() && !own.is_empty())
    {
        return Err(format!("{transaction} committed, but the driver reported no read of {object}"));
    }
    let turned_away =
        history.events().any(|done| matches!(done.event, Event::Rejected { .. } | Event::Recovered { .. }));
    let conflicted = own.iter().any(|&index| graph.contains_node(index))
        || turned_away
        || (0..history.attempts.len()).any(|attempt| history.was_held_up(attempt));
    let arose = !own.is_empty() && conflicted && history.transactions_overlap();
    Ok(Judgement::of(
        violation,
        arose,
        &format!("no commit of {transaction} overlapped a conflicting transaction"),
    ))
}

fn first_store<'a>(history: &'a History, facts: &Facts) -> Store<'a> {
    let stored = history.rows.iter().filter_map(|row| {
        let declared = facts.objects.get(&row.object)?;
        let identity = writes::identity(declared, &row.fields, &row.fields);
        Some(((row.object.as_str(), row_text(&identity)), writes::modeled(declared, &row.fields)))
    });
    stored.collect()
}

fn execution<'a>(facts: &Facts, commit: &'a Commit<'a>) -> Result<Execution<'a>, String> {
    let mut accesses = Vec::new();
    for statement in &commit.statements {
        let (Event::Read { object, selector, rows, .. } | Event::Wrote { object, selector, rows, .. }) =
            statement.event
        else {
            continue;
        };
        let Some(declared) = facts.objects.get(object) else { continue };
        let identities = rows.iter().map(|row| writes::identity(declared, selector, row)).collect_vec();
        if identities.iter().any(|identity| identity.len() < declared.identity.len()) {
            return Err(format!("the driver reported a row of {object} without its whole identity"));
        }
        if matches!(statement.event, Event::Read { .. }) {
            let keyed =
                |(identity, row)| ((object.as_str(), row_text(identity)), writes::modeled(declared, row));
            let rows = identities.iter().zip(rows).map(keyed).collect();
            accesses.push(Access::Read(Read {
                at: statement.at,
                object,
                selector: writes::modeled(declared, selector),
                rows,
            }));
        }
        accesses.extend(writes::of_event(facts, statement.event).into_iter().map(Access::Write));
    }
    Ok(Execution { commit, accesses })
}

impl<'a> Execution<'a> {
    fn reads(&self) -> impl Iterator<Item = &Read<'a>> {
        self.accesses
            .iter()
            .filter_map(|access| if let Access::Read(read) = access { Some(read) } else { None })
    }

    fn writes(&self) -> impl Iterator<Item = &Write<'a>> + Clone {
        self.accesses
            .iter()
            .filter_map(|access| if let Access::Write(write) = access { Some(write) } else { None })
    }

    /// The store after it, if it reads from this one what it really read.
    fn replay(&self, store: &Store<'a>) -> Option<Store<'a>> {
        let mut store = store.clone();
        for access in &self.accesses {
            match access {
                Access::Write(write) => apply(&mut store, write),
                Access::Read(read) if read.keys([&store]).iter().all(|key| read.fits(&store, key)) => {}
                Access::Read(_) => return None,
            }
        }
        Some(store)
    }
}

impl<'a> Read<'a> {
    /// Every row of its object that it saw or these stores hold.
    fn keys<'b>(&'b self, stores: impl IntoIterator<Item = &'b Store<'a>>) -> BTreeSet<&'b RowKey<'a>> {
        stores
            .into_iter()
            .chain([&self.rows])
            .flat_map(Store::keys)
            .filter(|key| key.0 == self.object)
            .collect()
    }

    /// What it would see of one row in a store.
    fn view(&self, store: &Store<'a>, key: &RowKey<'a>) -> Option<Row> {
        let row = store
            .get(key)
            .filter(|row| self.selector.iter().all(|(name, value)| cell(row, name) == value))?;
        let names = self.rows.get(key).into_iter().flat_map(Row::keys);
        Some(names.map(|name| (name.clone(), cell(row, name).clone())).collect())
    }

    fn fits(&self, store: &Store<'a>, key: &RowKey<'a>) -> bool {
        self.view(store, key).as_ref() == self.rows.get(key)
    }
}

fn key_of<'a>(write: &Write<'a>) -> RowKey<'a> {
    (write.object, row_text(&write.identity))
}

fn apply<'a>(store: &mut Store<'a>, write: &Write<'a>) {
    match &write.values {
        Some(values) => {
            store.entry(key_of(write)).or_insert_with(|| write.identity.clone()).extend(values.clone())
        }
        None => drop(store.remove(&key_of(write))),
    }
}

/// `stores[n]` is the store after the first `n` executions.
fn dependencies<'a>(
    history: &History,
    executions: &[Execution<'a>],
    stores: &[Store<'a>],
) -> Result<Graph, String> {
    let mut edges = Vec::new();
    let indices = (0..executions.len()).collect_vec();
    for (&first, &second) in pairs(&indices) {
        let mut both = executions[first].writes().cartesian_product(executions[second].writes());
        if both.any(|(one, other)| one.same_row(other) && share_a_field(one, other)) {
            edges.push((first, second, DependencyKind::WriteWrite));
        }
    }
    for (reader, execution) in executions.iter().enumerate() {
        let mut own = Vec::new();
        for access in &execution.accesses {
            let read = match access {
                Access::Read(read) => read,
                Access::Write(write) => {
                    own.push(key_of(write));
                    continue;
                }
            };
            let visible = executions.iter().take_while(|other| other.commit.at < read.at).count();
            for key in read.keys(stores).into_iter().filter(|key| !own.contains(key)) {
                let Some(seen) = stores[..=visible].iter().rposition(|store| read.fits(store, key)) else {
                    let name = history.name(execution.commit.attempt);
                    return Err(format!(
                        "{name} read {} ({}) as no reported row or commit left it",
                        key.0, key.1
                    ));
                };
                let views = stores.iter().map(|store| read.view(store, key)).collect_vec();
                for writer in (0..executions.len()).filter(|&writer| views[writer] != views[writer + 1]) {
                    edges.push(match views[writer].is_some() == views[writer + 1].is_some() {
                        _ if writer < seen => (writer, reader, DependencyKind::WriteRead),
                        true => (reader, writer, DependencyKind::ReadWrite),
                        false => (reader, writer, DependencyKind::Phantom),
                    });
                }
            }
        }
    }
    let grouped =
        edges.into_iter().filter(|(from, to, _)| from != to).sorted().chunk_by(|&(from, to, _)| (from, to));
    Ok(grouped
        .into_iter()
        .map(|((from, to), kinds)| (from, to, kinds.map(|edge| edge.2).collect::<BTreeSet<_>>()))
        .collect())
}

fn share_a_field(one: &Write, other: &Write) -> bool {
    let both = one.values.as_ref().zip(other.values.as_ref());
    both.is_none_or(|(own, others)| own.keys().any(|name| others.contains_key(name)))
}

fn cycle_through(graph: &Graph, start: usize) -> Option<Vec<usize>> {
    let back = |next| astar(graph, next, |node| node == start, |_| 1, |_| 0).map(|(_, path)| path);
    graph.neighbors(start).filter_map(back).min_by_key(Vec::len)
}

fn name_of(graph: &Graph, cycle: &[usize]) -> String {
    let hops = cycle.iter().zip(cycle.iter().cycle().skip(1));
    let name = anomaly::name(hops.flat_map(|(&from, &to)| &graph[(from, to)]).copied());
    if name.ends_with("skew") { name.to_owned() } else { format!("a {name}") }
}

fn has_serial_order<'a>(
    store: &Store<'a>,
    left: &[&Execution<'a>],
    last: &Store<'a>,
    budget: &mut usize,
) -> Result<bool, String> {
    *budget = budget.checked_sub(1).ok_or("it has too many transactions to try each serial order")?;
    for (index, execution) in left.iter().enumerate() {
        if let Some(next) = execution.replay(store)
            && has_serial_order(&next, &[&left[..index], &left[index + 1..]].concat(), last, budget)?
        {
            return Ok(true);
        }
    }
    Ok(left.is_empty() && store == last)
}
