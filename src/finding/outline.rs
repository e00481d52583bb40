//! A model as the HTML page draws it, whatever its language.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::source::{Location, files};

#[derive(Default, Serialize)]
pub struct Outline {
    pub language: Language,
    pub graph: Graph,
    /// One for each operation of the graph, and for each service and property of a sketch.
    pub programs: Vec<Program>,
    /// A sketch's statements that take several lines.
    pub spans: Vec<Span>,
}

#[derive(Clone, Copy, Default, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Language {
    #[default]
    Conseqa,
    Sketch,
}

#[derive(Clone, Serialize)]
pub struct Span {
    pub location: Location,
    pub last_line: u32,
}

/// For each operation and transaction, a digest of what it does, which is the same after a renaming.
pub type Shapes = BTreeMap<String, String>;

impl Outline {
    pub fn shapes(&self) -> Shapes {
        let mut shapes = Shapes::new();
        // A sketch's functions have no lines, and so would all look alike.
        for Program { operation, inputs, steps, .. } in self.programs.iter().filter(|it| !it.steps.is_empty())
        {
            let inputs = describe(inputs, "", &mut shapes);
            let steps = describe(steps, &inputs, &mut shapes);
            shapes.insert(operation.clone(), shape(&(inputs + &steps)));
        }
        shapes
    }

    pub fn has(&self, kind: Kind, id: &str) -> bool {
        self.graph.nodes.iter().any(|node| node.name.kind == kind && node.name.id == id)
    }
}

/// The page lays it out.
#[derive(Default, Serialize)]
pub struct Graph {
    pub nodes: Vec<Node>,
    pub edges: Vec<Edge>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Service,
    Operation,
    Topic,
    Outbox,
    Data,
    Machine,
    External,
    Table,
    Queue,
    Cache,
}

/// An external system's name is free text, so it may equal an id of the model.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Name {
    pub kind: Kind,
    pub id: String,
}

#[derive(Serialize)]
pub struct Node {
    #[serde(flatten)]
    pub name: Name,
    pub service: Option<String>,
    /// The outside sends it requests or messages.
    pub entry: bool,
    /// The ids of what it contains: objects, transitions, transactions or external effects.
    pub holds: Vec<String>,
    pub details: Vec<String>,
    pub location: Location,
    /// A sketch's decorator.
    pub role: Option<&'static str>,
    pub columns: Vec<String>,
    /// The properties of a sketch that read it.
    pub watchers: BTreeSet<String>,
}

impl Node {
    pub fn new(name: Name, location: Location) -> Self {
        let (service, holds, details, role, columns, watchers) = Default::default();
        Self { name, service, entry: false, holds, details, location, role, columns, watchers }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Flow {
    Message,
    Request,
    Storage,
}

#[derive(Serialize)]
pub struct Edge {
    pub from: Name,
    pub to: Name,
    pub flow: Flow,
    pub labels: BTreeSet<String>,
    /// Those of the labels that read.
    pub reads: BTreeSet<String>,
    pub writes: BTreeSet<String>,
}

/// What a link does to the data at its end.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Reads,
    Writes,
    Neither,
}

/// Gathers links into one edge for each pair of nodes and flow.
#[derive(Default)]
pub struct Links(BTreeMap<(Name, Name, Flow), Edge>);

impl Links {
    pub fn add(&mut self, from: Name, to: Name, flow: Flow, label: &str, access: Access) {
        let (labels, reads, writes) = Default::default();
        let key = (from.clone(), to.clone(), flow);
        let edge = self.0.entry(key).or_insert(Edge { from, to, flow, labels, reads, writes });
        edge.labels.insert(label.into());
        edge.reads.extend((access == Access::Reads).then(|| label.into()));
        edge.writes.extend((access == Access::Writes).then(|| label.into()));
    }

    pub fn lead_to(&self, name: &Name) -> bool {
        self.0.keys().any(|(_, to, _)| to == name)
    }

    pub fn into_edges(self) -> Vec<Edge> {
        self.0.into_values().collect()
    }
}

#[derive(Default, Serialize)]
pub struct Program {
    pub operation: String,
    pub facts: Vec<String>,
    pub inputs: Vec<Line>,
    pub steps: Vec<Line>,
    /// A sketch's function, and the plain ones that it calls.
    pub code: Vec<Span>,
}

/// An input, a step or a statement.
#[derive(Default, Serialize)]
pub struct Line {
    /// A step's position, such as `3.ok.1`.
    pub label: String,
    pub keyword: &'static str,
    /// The id that it declares or acts on.
    pub subject: String,
    pub detail: String,
    pub facts: Vec<String>,
    pub location: Location,
    pub statements: Vec<Line>,
    pub arms: Vec<Arm>,
}

#[derive(Serialize)]
pub struct Arm {
    pub name: String,
    pub steps: Vec<Line>,
}

fn shape(description: &str) -> String {
    files::digest(description)[..16].to_owned()
}

/// Lines without their places or the names of transactions, each of which gets its shape on the way.
fn describe(lines: &[Line], inputs: &str, shapes: &mut Shapes) -> String {
    let mut all = String::new();
    for line in lines {
        let Line { keyword, subject, detail, facts, .. } = line;
        let is_transaction = *keyword == "transaction";
        let name = if is_transaction { "" } else { subject };
        let own = format!("{:?}", (keyword, name, detail, facts, describe(&line.statements, inputs, shapes)));
        if is_transaction {
            shapes.insert(subject.clone(), shape(&format!("{inputs}{own}")));
        }
        all += &own;
        for arm in &line.arms {
            all += &format!("{}({})", arm.name, describe(&arm.steps, inputs, shapes));
        }
    }
    all
}
