//! Serializability, from the values that transactions really read and wrote.
//!
//! It is violated if no serial order gives the same reads and rows, and the transaction lies on a cycle.

use std::collections::BTreeSet;

use itertools::Itertools;
use petgraph::algo::astar;
use petgraph::graphmap::DiGraphMap;

use super::execution::{
    Access, Execution, Store, apply, drop_unexplained_selections, execution, first_store, key_of,
};
use super::writes::Write;
use super::{Judgement, pairs};
use crate::finding::anomaly::{self, DependencyKind};
use crate::testing::cases::file::Facts;
use crate::testing::drive::history::History;
use crate::testing::drive::protocol::Event;

/// The most partial orders that are tried.
const MOST_ORDERS: usize = 100_000;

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
    let mut executions: Vec<Execution> =
        commits.iter().map(|commit| execution(facts, commit)).try_collect()?;
    let mut stores = vec![first_store(history, facts)];
    for execution in &executions {
        let mut next = stores[stores.len() - 1].clone();
        execution.writes().for_each(|write| apply(&mut next, write));
        stores.push(next);
    }
    drop_unexplained_selections(&mut executions, &stores);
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
        own.iter()
            .flat_map(|&index| executions[index].reads())
            .any(|read| read.object == object && !read.by_write)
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
