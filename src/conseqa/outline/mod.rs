//! Conseqa's part of the HTML page: a model as a graph, and each operation as a tree of lines.

mod facts;
mod graph;
mod program;

use crate::conseqa::model::Model;
use crate::finding::outline::Outline;

pub fn outline(model: &Model) -> Outline {
    let programs = model.operation_ids().map(|id| program::program(model, id));
    Outline { graph: graph::graph(model), programs: programs.collect(), ..Outline::default() }
}
