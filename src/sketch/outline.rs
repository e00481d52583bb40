//! A sketch as the page draws it: its handlers, and what they read, write and send to.

use std::collections::BTreeSet;

use super::compile::{Sketch, dead_letter, is_handler};
use super::python::{Function, Role};
use crate::finding::outline::{Edge, Flow, Graph, Kind, Name, Node, Outline};

pub fn outline(sketch: &Sketch) -> Outline {
    let mut graph = Graph::default();
    for (_, function) in
        sketch.functions().filter(|(_, each)| is_handler(each) || matches!(each.role, Role::Service { .. }))
    {
        let location = sketch.sources.locate(function.origin);
        let (entry, details) =
            (matches!(function.role, Role::Request { .. }), function.docstring.iter().cloned().collect());
        graph.nodes.push(Node {
            name: name(function),
            service: None,
            entry,
            holds: Vec::new(),
            details,
            location,
        });
        for target in function
            .reach
            .targets
            .iter()
            .copied()
            .chain(dead_letter(function))
            .map(|target| sketch.function(target))
        {
            let flow = if let Role::Job { .. } = target.role { Flow::Message } else { Flow::Request };
            graph.edges.push(Edge { from: name(function), to: name(target), flow, labels: BTreeSet::new() });
        }
    }
    Outline { graph, ..Outline::default() }
}

fn name(function: &Function) -> Name {
    Name {
        kind: if is_handler(function) { Kind::Operation } else { Kind::External },
        id: function.name.to_string(),
    }
}
