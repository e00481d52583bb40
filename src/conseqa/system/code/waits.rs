//! Which transactions can wait for each other in a cycle.

use itertools::Itertools;
use petgraph::algo::tarjan_scc;
use petgraph::graphmap::DiGraphMap;

use super::ir::{Body, Handler};
use crate::conseqa::model::{Model, ObjectId};

/// Objects fall into groups, such that every cycle of waits stays within one group.
pub struct Waits {
    /// Without and with the transactions whose isolation is unspecified.
    groups: [Vec<usize>; 2],
}

impl Waits {
    pub fn new(model: &Model, handlers: &[Handler]) -> Self {
        let groups = [false, true].map(|weak| {
            let bodies = handlers.iter().flat_map(Handler::viable_bodies);
            let mut graph = DiGraphMap::<ObjectId, ()>::from_edges(bodies.flat_map(|body| edges(body, weak)));
            model.object_ids().for_each(|object| _ = graph.add_node(object));
            let mut groups = vec![0; model.objects.len()];
            for (number, members) in tarjan_scc(&graph).iter().enumerate() {
                members.iter().for_each(|object| groups[object.index()] = number);
            }
            groups
        });
        Self { groups }
    }

    /// The objects that the body can hold or wait for as part of a deadlock.
    pub fn contested(&self, body: &Body, weak: bool) -> Vec<ObjectId> {
        let groups = &self.groups[usize::from(weak)];
        let within = edges(body, weak).into_iter().filter(|(a, b)| groups[a.index()] == groups[b.index()]);
        within.flat_map(<[ObjectId; 2]>::from).unique().collect()
    }
}

/// Each pair of an object that the body holds and one that it may then wait for.
fn edges(body: &Body, weak: bool) -> Vec<(ObjectId, ObjectId)> {
    let stepwise = body.may_be_stepwise(weak);
    let locking = body.row_ops().filter(|op| stepwise && op.locks() && !op.held).collect_vec();
    let later = |at: usize| locking[at + 1..].iter().map(move |wanted| wanted.object);
    (0..locking.len()).flat_map(|at| std::iter::repeat(locking[at].object).zip(later(at))).unique().collect()
}
