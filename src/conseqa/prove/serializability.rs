//! A transaction and all that conflicts reach from it commit as if one by one.

use std::cell::OnceCell;

use itertools::Itertools;
use petgraph::unionfind::UnionFind;
use rustc_hash::FxHashMap;

use super::access::{Access, Accesses, Mode};
use super::argument::Argument;
use super::commit_order::{Edge, isolation_word};
use super::premise::Premise;
use crate::conseqa::model::{Isolation, Model, Obligation, StatementKind, TransactionId};
use crate::search::checkpoint;

/// The transactions of a model, split into the groups that conflicts connect.
pub struct Closures<'m> {
    pub accesses: Accesses<'m>,
    /// For each transaction, the key of its closure.
    labels: Vec<usize>,
    closures: FxHashMap<usize, Closure>,
}

#[derive(Default)]
struct Closure {
    members: Vec<TransactionId>,
    argument: OnceCell<Argument>,
}

impl<'m> Closures<'m> {
    pub fn new(model: &'m Model) -> Self {
        let accesses = Accesses::new(model);
        let mut groups = UnionFind::new(model.transactions.len());
        for object in model.object_ids() {
            for (index, one) in accesses.on(object).iter().enumerate() {
                for other in &accesses.on(object)[..index] {
                    checkpoint();
                    let (left, right) = (one.transaction.index(), other.transaction.index());
                    if !groups.equiv(left, right) && accesses.conflict(one, other) {
                        groups.union(left, right);
                    }
                }
            }
        }
        let labels = groups.into_labeling();
        let mut closures: FxHashMap<usize, Closure> = FxHashMap::default();
        for transaction in model.transaction_ids() {
            closures.entry(labels[transaction.index()]).or_default().members.push(transaction);
        }
        Self { accesses, labels, closures }
    }

    pub fn serializability(&self, obligation: &Obligation) -> Argument {
        let transaction = obligation.transaction.expect("a transaction's obligation names it");
        let Closure { members, argument } = &self.closures[&self.labels[transaction.index()]];
        let judge = || {
            let names = members.iter().map(|&member| &self.accesses.model[member].name).join(" or ");
            let mut argument = Argument::assuming(format!("No other transaction conflicts with {names}."));
            argument.absorb(self.all_serializable(members).or(|| self.commit_ordered(members)));
            argument
        };
        argument.get_or_init(judge).clone()
    }

    fn all_serializable(&self, members: &[TransactionId]) -> Argument {
        let mut argument = Argument::default();
        for member in members.iter().map(|&member| &self.accesses.model[member]) {
            let (name, isolation) = (&member.name, member.isolation.value);
            if Premise::AllSerializable.holds(isolation == Isolation::Serializable) {
                argument.assume(format!("{name} is `serializable`."));
            } else {
                argument.object(
                    name,
                    format!(
                        "The isolation of {name} is `{}`, not `serializable`.",
                        isolation_word(isolation)
                    ),
                );
            }
        }
        if argument.is_proof() {
            self.object_to_weaker_writers(members, &mut argument);
        }
        argument
    }

    /// PostgreSQL tracks a read on one version of a row. Once a weaker transaction has replaced that version,
    /// if only to set another field, it misses the conflict with the next writer.
    fn object_to_weaker_writers(&self, members: &[TransactionId], argument: &mut Argument) {
        let (accesses, model) = (&self.accesses, self.accesses.model);
        let statements = members.iter().flat_map(|&member| &model[member].statements);
        for object in statements.filter_map(|statement| statement.kind.object()).unique() {
            let (within, outside): (Vec<&Access>, Vec<&Access>) =
                accesses.on(object).iter().partition(|access| members.contains(&access.transaction));
            let is_tracked = |read: &Access| {
                let overwrites = |write: &&Access| {
                    !matches!(write.statement, StatementKind::Insert { .. }) && accesses.conflict(read, write)
                };
                read.mode != Mode::Write && within.iter().any(overwrites)
            };
            for other in outside {
                let (name, isolation) =
                    (&model[other.transaction].name, model[other.transaction].isolation.value);
                let hides = other.mode == Mode::Write
                    && isolation != Isolation::Serializable
                    && within.iter().any(|read| !accesses.are_disjoint(read, other) && is_tracked(read));
                if !Premise::NoWeakerWriter.holds(!hides) {
                    let (level, object) = (isolation_word(isolation), &model[object].name);
                    argument.object(
                        name,
                        format!("{name} is `{level}`, and its write to {object} can hide a conflict from `serializable`."),
                    );
                }
            }
        }
    }

    /// If every dependency follows the order of commits, they can form no cycle.
    fn commit_ordered(&self, members: &[TransactionId]) -> Argument {
        let (accesses, model) = (&self.accesses, self.accesses.model);
        let label = self.labels[members[0].index()];
        let statements = members.iter().flat_map(|&member| &model[member].statements);
        let mut argument = Argument::default();
        for object in statements.filter_map(|statement| statement.kind.object()).unique() {
            let within: Vec<&Access> = accesses
                .on(object)
                .iter()
                .filter(|access| self.labels[access.transaction.index()] == label)
                .collect();
            let pairs = within.iter().cartesian_product(&within);
            for (earlier, later) in pairs.filter(|(one, other)| accesses.conflict(one, other)) {
                match (Edge { accesses, earlier, later }).ordered() {
                    Ok(fact) => argument.assume(fact),
                    Err(obstacle) => argument.object(&model[earlier.transaction].name, obstacle),
                }
            }
        }
        argument
    }
}
