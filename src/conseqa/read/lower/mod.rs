//! Lowers a tree whose shape has been checked to the normal form, and applies the validation rules.
//!
//! A declaration gets its id only once it is in the model, and tables are filled in order of dependence. So
//! every id resolves even while there are errors, and a use of a broken declaration is dropped in silence.

mod availability;
mod data;
mod effect;
mod names;
mod operation;
mod program;
mod reference;
mod roles;
mod runtime;
mod schema;
mod statement;
mod terminals;
mod transaction;
mod versions;

use rustc_hash::{FxHashMap, FxHashSet};

use super::place::Place;
use super::problems::Problems;
use super::yaml::Node;
use crate::conseqa::model::{BindingId, EffectId, Generation, Model, OperationId, TransactionId};
use names::{Declared, Names};

struct Lowering<'a> {
    model: Model,
    problems: &'a mut Problems,
    names: Names<'a>,
    gaps: schema::Gaps<'a>,
    roles: roles::Roles,
    /// The operation or transition that is being lowered.
    owner: Option<Declared<'a>>,
    /// The error arms around the current step, outermost first: a result, and the index of a class.
    error_arms: Vec<(BindingId, usize)>,
    /// In a catalog model, the intent that an operation has for a side effect of a transition.
    side_effect_intents: FxHashMap<(OperationId, EffectId), BindingId>,
    /// Transactions that lost a statement to an error.
    incomplete: FxHashSet<TransactionId>,
}

/// The model lacks its sources. It is whole only if `problems` says so.
pub fn lower(root: &Node, generation: Generation, problems: &mut Problems) -> Model {
    let root = Place::of(root);
    for operation in root.get("operations").values() {
        terminals::check(operation.get("program"), problems);
    }
    let revision = root.get("revision").count().unwrap_or_default();
    let mut lowering = Lowering {
        model: Model { generation, revision, ..Model::default() },
        names: Names::collect(root, generation, problems),
        problems,
        gaps: schema::Gaps::default(),
        roles: roles::Roles::default(),
        owner: None,
        error_arms: Vec::new(),
        side_effect_intents: FxHashMap::default(),
        incomplete: FxHashSet::default(),
    };
    lowering.schemas();
    lowering.data();
    lowering.interfaces();
    lowering.runtime(root.get("runtime"));
    lowering.effects();
    lowering.transitions();
    lowering.bindings();
    lowering.bodies();
    lowering.roles.check_writes(lowering.problems);
    availability::check(&lowering.model, &lowering.incomplete, lowering.problems);
    lowering.model
}

/// Adds an item to a table, and gives its index.
fn push<T>(table: &mut Vec<T>, item: T) -> u32 {
    table.push(item);
    table.len() as u32 - 1
}

/// All of the values, if none is missing. Unlike `collect`, it goes on after a gap, so each is checked.
fn all<T>(values: impl IntoIterator<Item = Option<T>>) -> Option<Vec<T>> {
    values.into_iter().collect::<Vec<_>>().into_iter().collect()
}

/// A list whose order and repeats mean nothing.
fn set<T: Ord>(mut items: Vec<T>) -> Vec<T> {
    items.sort();
    items.dedup();
    items
}
