//! A sketch as the page draws it: its handlers, and what they read, write and send to.

use std::collections::BTreeSet;

use itertools::Itertools;
use ruff_python_ast::Stmt;
use ruff_python_ast::statement_visitor::{StatementVisitor, walk_stmt};
use ruff_text_size::Ranged;

use super::compile::{Sketch, dead_letter, is_handler};
use super::db::Touch;
use super::python::{Function, Mode, Reach, Retry, Role};
use super::spelling::duration;
use crate::finding::outline::{
    Access, Flow, Graph, Kind, Language, Links, Name, Node, Outline, Program, Span,
};
use crate::source::{Location, Origin};

pub fn outline(sketch: &Sketch) -> Outline {
    let statements = statements(sketch);
    let span = |&Origin { file, start, end }: &Origin| Span {
        location: sketch.sources.locate(Origin { file, start, end }),
        last_line: sketch.sources.locate(Origin { file, start: end, end }).line,
    };
    // Functions stand at the top level, so the first statement that holds the name is the whole `def`.
    let definition = |function: &Function| {
        let Origin { file, start, .. } = function.origin;
        statements.iter().find(|it| it.file == file && (it.start..it.end).contains(&start)).map(span)
    };
    let program = |function: &Function| {
        let helpers = function.reach.helpers.iter().map(|&helper| sketch.function(helper));
        let code = [function].into_iter().chain(helpers).filter_map(definition).collect();
        Program {
            operation: function.name.to_string(),
            facts: facts(sketch, function),
            code,
            ..Program::default()
        }
    };
    let declared = sketch.functions().filter(|(_, each)| role(each).is_some());
    Outline {
        language: Language::Sketch,
        graph: graph(sketch),
        programs: declared.map(|(_, function)| program(function)).collect(),
        spans: statements.iter().map(span).filter(|span| span.last_line > span.location.line).collect(),
    }
}

/// Each statement of each file, before those within it.
fn statements(sketch: &Sketch) -> Vec<Origin> {
    struct Collector(u32, Vec<Origin>);

    impl StatementVisitor<'_> for Collector {
        fn visit_stmt(&mut self, statement: &Stmt) {
            self.1.push(Origin {
                file: self.0,
                start: statement.start().into(),
                end: statement.end().into(),
            });
            walk_stmt(self, statement);
        }
    }

    let mut collector = Collector(0, Vec::new());
    for file in &sketch.sources.files {
        // A schema's file is no Python.
        if let Ok(parsed) = ruff_python_parser::parse_module(&file.text) {
            collector.visit_body(parsed.suite());
        }
        collector.0 += 1;
    }
    collector.1
}

fn role(function: &Function) -> Option<&'static str> {
    Some(match function.role {
        Role::Request { .. } => "request",
        Role::Job { .. } => "job",
        Role::Timer => "timer",
        Role::Service { .. } => "service",
        Role::Property { mode: Mode::Always, .. } => "always",
        Role::Property { mode: Mode::Eventually, .. } => "eventually",
        Role::Property { mode: Mode::Sometimes, .. } => "sometimes",
        Role::Plain | Role::Scenario { .. } => return None,
    })
}

/// What its decorator says, the defaults included.
fn facts(sketch: &Sketch, function: &Function) -> Vec<String> {
    let parameter = |index: usize| &function.parameters[index];
    let retries = |attempts: u32, backoff: i64| {
        [
            Some(format!("attempts={attempts}")),
            (backoff > 0).then(|| format!("backoff of {}", duration(backoff))),
        ]
    };
    let mut facts = vec![role(function).map(String::from)];
    match function.role {
        Role::Request { retry: Retry::Never, .. } => facts.push(Some("never retried".into())),
        Role::Request { retry, attempts, backoff } => {
            facts.push(Some(if retry == Retry::Always { "always retried" } else { "may be retried" }.into()));
            facts.extend(retries(attempts, backoff));
        }
        Role::Job { at_most_once, attempts, backoff, dead_letter, order_by } => {
            facts.push(Some(if at_most_once { "at most once" } else { "at least once" }.into()));
            facts.push(order_by.map(|index| format!("in order by {}", parameter(index))));
            facts.extend(retries(attempts, backoff));
            facts.push(dead_letter.map(|job| format!("dead letters go to {}", sketch.function(job).name)));
        }
        Role::Service { key } => facts.push(Some(key.map_or("a repeat has its own effect".into(), |key| {
            format!("deduplicated by {}", parameter(key))
        }))),
        _ => {}
    }
    facts.into_iter().flatten().collect()
}

fn name(function: &Function) -> Name {
    Name {
        kind: if is_handler(function) { Kind::Operation } else { Kind::External },
        id: function.name.to_string(),
    }
}

fn queue(job: &Function) -> Name {
    Name { kind: Kind::Queue, id: format!("{} queue", job.name) }
}

fn signature(function: &Function) -> String {
    format!("{}({})", function.name, function.parameters.iter().join(", "))
}

/// The tables and the cache that some code uses, each with a word for how.
fn stores(sketch: &Sketch, reach: &Reach) -> Vec<(Name, &'static str, Access)> {
    let touches = reach.statements.iter().flat_map(|&id| &sketch.schema.statement(id).touches);
    let tables = touches.map(|&(table, touch)| {
        let name = Name { kind: Kind::Table, id: sketch.schema.tables()[table].name.to_string() };
        match touch {
            Touch::Reads => (name, "reads", Access::Reads),
            Touch::Writes => (name, "writes", Access::Writes),
            Touch::Locks => (name, "locks rows", Access::Neither),
        }
    });
    let cache = Name { kind: Kind::Cache, id: "cache".into() };
    let reads = reach.reads_cache.then(|| (cache.clone(), "reads", Access::Reads));
    tables.chain(reads).chain(reach.writes_cache.then_some((cache, "writes", Access::Writes))).collect()
}

fn graph(sketch: &Sketch) -> Graph {
    let all = || sketch.functions().map(|(_, function)| function);
    let scenarios = all().filter(|each| matches!(each.role, Role::Scenario { .. }));
    let started: BTreeSet<_> =
        scenarios.flat_map(|scenario| scenario.reach.targets.iter().copied()).collect();
    let (mut nodes, mut links) = (Vec::new(), Links::default());
    for (id, function) in
        sketch.functions().filter(|(_, each)| is_handler(each) || matches!(each.role, Role::Service { .. }))
    {
        let (location, is_started) =
            (sketch.sources.locate(function.origin), started.contains(&id) && is_handler(function));
        let is_job = matches!(function.role, Role::Job { .. });
        let declared = facts(sketch, function).split_off(1);
        let details = function
            .docstring
            .iter()
            .cloned()
            .chain((!declared.is_empty()).then(|| declared.join(", ")))
            .collect();
        nodes.push(Node {
            entry: is_started && !is_job,
            details,
            role: role(function),
            ..Node::new(name(function), location.clone())
        });
        if is_job {
            nodes.push(Node { entry: is_started, ..Node::new(queue(function), location) });
            links.add(queue(function), name(function), Flow::Message, &signature(function), Access::Neither);
        }
        link(sketch, function, &mut links);
    }
    // A dumped schema may have hundreds of tables, so only those that the sketch uses are drawn.
    let used =
        all().flat_map(|function| stores(sketch, &function.reach)).map(|(name, ..)| name).sorted().dedup();
    let seeded =
        sketch.schema.seeds().iter().flat_map(|seed| &seed.touches).map(|&(table, _)| table).collect_vec();
    let used = used.collect_vec();
    for (index, table) in sketch.schema.tables().iter().enumerate() {
        let name = Name { kind: Kind::Table, id: table.name.to_string() };
        if used.contains(&name) || seeded.contains(&index) {
            let key = table.key.iter().map(|&column| &table.columns[column]).join(", ");
            let details = Vec::from_iter((!key.is_empty()).then(|| format!("Primary key: {key}")));
            let columns = table.columns.iter().map(ToString::to_string).collect();
            nodes.push(Node { details, columns, ..Node::new(name, creation(sketch, &table.name)) });
        }
    }
    nodes.extend(
        used.into_iter()
            .filter(|name| name.kind == Kind::Cache)
            .map(|name| Node::new(name, Location::default())),
    );
    for property in all().filter(|each| matches!(each.role, Role::Property { .. })) {
        let calls = property.reach.calls_read.iter().map(|&function| name(sketch.function(function)));
        let read =
            stores(sketch, &property.reach).into_iter().map(|(name, ..)| name).chain(calls).collect_vec();
        for node in nodes.iter_mut().filter(|node| read.contains(&node.name)) {
            node.watchers.insert(property.name.to_string());
        }
    }
    Graph { nodes, edges: links.into_edges() }
}

/// The line of a table's `create table`, or none if the name stands on another.
fn creation(sketch: &Sketch, table: &str) -> Location {
    let creates = |line: &str| {
        let head = line
            .split_once("create ")
            .and_then(|(_, rest)| rest.split_once("table "))
            .and_then(|(_, rest)| rest.split('(').next());
        head.and_then(|head| head.trim_end().rsplit([' ', '.']).next())
            .is_some_and(|name| name.trim_matches('"') == table.to_lowercase())
    };
    let found = sketch.sources.files.iter().find_map(|file| {
        let index = file.text.to_lowercase().lines().position(creates)?;
        Some(Location { file: file.name.clone(), line: index as u32 + 1, ..Location::default() })
    });
    found.unwrap_or_default()
}

fn link(sketch: &Sketch, function: &Function, links: &mut Links) {
    for target in function.reach.targets.iter().map(|&target| sketch.function(target)) {
        let (to, flow) = if let Role::Job { .. } = target.role {
            (queue(target), Flow::Message)
        } else {
            (name(target), Flow::Request)
        };
        links.add(name(function), to, flow, &signature(target), Access::Neither);
    }
    if let Some(job) = dead_letter(function) {
        links.add(
            name(function),
            queue(sketch.function(job)),
            Flow::Message,
            "dead letters",
            Access::Neither,
        );
    }
    for (store, label, access) in stores(sketch, &function.reach) {
        links.add(name(function), store, Flow::Storage, label, access);
    }
}
