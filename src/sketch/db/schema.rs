//! A sketch's tables, with the statements that have been planned against them.

use std::sync::{Arc, RwLock};

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::catalog::{Catalog, Touch};
use super::footprint::{Target, Upheaval};
use super::plan::{Facts, plan};
use super::syntax::{Piece, Script, statements};
use super::tree::Statement;
use super::types::Type;
use super::{Database, Environment, Level, Reply, Server, Session, ddl};
use crate::sketch::halt::Halt;
use crate::sketch::snippet::Snippet;
use crate::sketch::value::Timestamp;
use crate::source::{Diagnostic, Origin};

/// Bit `i` is `Schema::tables()[i]`; tables from the 63rd on share bit 62, and bit 63 is advisory locks.
pub type Tables = u64;

pub type PlanId = u32;

pub struct Schema {
    pub(super) catalog: Catalog,
    tables: Vec<TableInfo>,
    plans: Vec<Plan>,
    /// The statements of the schema that write rows. Their ids count down from the largest.
    seeds: Vec<Plan>,
    texts: Vec<Snippet>,
}

pub struct TableInfo {
    pub name: Arc<str>,
    pub columns: Arc<[Arc<str>]>,
    /// Indices of the primary key's columns.
    pub key: Vec<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Parameter {
    /// `:name`
    Named(String),
    /// `$1` is 0.
    Positional(usize),
}

pub struct Plan {
    /// Each once, with where it first stands. Arguments are given in this order.
    pub parameters: Vec<(Parameter, Origin)>,
    /// `None` for a write without `returning`.
    pub columns: Option<Arc<[Arc<str>]>>,
    /// With all that foreign keys and cascades can reach.
    pub reads: Tables,
    /// Tables in which it can write or lock.
    pub writes: Tables,
    /// For people, by table. It leaves out the look-ups of foreign keys.
    pub touches: Vec<(usize, Touch)>,
    /// It writes nothing, locks nothing, and takes nothing from a sequence.
    pub is_plain_read: bool,
    pub uses_sequence: bool,
    pub upheaval: Upheaval,
    pub target: Option<Target>,
    /// It can use `now()`, also through a default or a check.
    pub reads_clock: bool,
    /// Each interval that it can use, also through a default, in whole milliseconds.
    pub durations: Vec<i64>,

    pieces: Vec<Piece>,
    origin: Origin,
    snippet: Snippet,
    /// As in PostgreSQL, the types of the arguments decide what the operators mean. So there is a tree for each
    /// signature that has been met.
    trees: RwLock<FxHashMap<Vec<Type>, Arc<Statement>>>,
}

impl Plan {
    pub(super) fn new(catalog: &Catalog, script: &Script, snippet: Snippet) -> Result<Self, Vec<Diagnostic>> {
        let node = script.parse().map_err(|problem| vec![problem])?;
        let signature = vec![Type::Any; script.parameters.len()];
        let (tree, facts) = plan(catalog, script, &node, &signature).map_err(|problems| problems.all)?;
        let Facts { columns, reads, writes, touches, uses_sequence, upheaval, timing } = facts;
        Ok(Self {
            parameters: script.parameters.clone(),
            columns,
            reads,
            writes,
            touches,
            uses_sequence,
            upheaval,
            target: Target::of(catalog, &tree, signature.len()),
            is_plain_read: writes == 0 && !uses_sequence,
            reads_clock: timing.reads_clock,
            durations: timing.durations.into_iter().filter(|length| *length > 0).sorted().dedup().collect(),
            pieces: script.pieces.clone(),
            origin: script.whole(),
            snippet,
            trees: RwLock::new(
                signature.is_empty().then(|| (signature, Arc::new(tree))).into_iter().collect(),
            ),
        })
    }

    /// The statement on one line, without comments, with each parameter replaced by `spell(its index)`.
    pub fn filled(&self, spell: &dyn Fn(usize) -> String) -> String {
        fill(&self.pieces, spell)
    }
}

fn fill(pieces: &[Piece], spell: &dyn Fn(usize) -> String) -> String {
    let mut text = String::new();
    for piece in pieces {
        match piece {
            Piece::Text(part) => text += part,
            // `1-:n` must not become a comment.
            Piece::Parameter(index) => {
                let value = spell(*index);
                text += if text.ends_with('-') && value.starts_with('-') { " " } else { "" };
                text += &value;
            }
        }
    }
    text
}

impl Schema {
    /// Reads every `schema(...)` of a sketch, in order. Gives all errors.
    pub fn read(texts: &[Snippet]) -> Result<Self, Vec<Diagnostic>> {
        let (catalog, seeds) = ddl::read(texts)?;
        let tables = catalog.tables.iter().map(|table| TableInfo {
            name: table.name.clone(),
            columns: table.columns.iter().map(|column| column.name.clone()).collect(),
            key: table.primary_key.clone(),
        });
        Ok(Self { tables: tables.collect(), catalog, plans: Vec::new(), seeds, texts: texts.to_vec() })
    }

    /// The empty tables, with the rows that the schema's own `insert`s made. Their `now()` is `Clock(0)`.
    pub fn initial(&self, environment: &mut dyn Environment) -> Result<Database, Diagnostic> {
        let mut database = Database::empty(&self.catalog);
        for (index, seed) in self.seeds.iter().enumerate() {
            let sessions = &mut [Session::begin(Level::ReadCommitted)];
            sessions[0].set_clock(Timestamp::Clock(0));
            let mut server = Server { schema: self, database: &mut database, sessions, me: 0, environment };
            match server
                .execute(PlanId::MAX - index as PlanId, &[])
                .and_then(|reply| server.commit().map(|_| reply))
            {
                Ok(Reply::Failed(error)) => {
                    return Err(Diagnostic::new(
                        seed.origin,
                        format_args!("this statement fails: {}", error.message),
                    ));
                }
                Err(Halt::Limit(reason) | Halt::Unsupported(reason)) => {
                    return Err(Diagnostic::new(seed.origin, reason));
                }
                Ok(_) => {}
            }
        }
        Ok(database)
    }

    /// The statements that [`Self::initial`] runs. They too can read the clock and hold durations.
    pub fn seeds(&self) -> &[Plan] {
        &self.seeds
    }

    /// Each statement of the schema, on one line and without comments.
    pub fn statements(&self) -> Vec<String> {
        let line = |script: Script<'_>| {
            fill(&script.pieces, &|index| match &script.parameters[index].0 {
                Parameter::Named(name) => format!(":{name}"),
                Parameter::Positional(index) => format!("${}", index + 1),
            })
        };
        self.texts.iter().flat_map(statements).map(line).collect()
    }

    pub fn tables(&self) -> &[TableInfo] {
        &self.tables
    }

    /// Plans one statement, and gives its id, which counts from 0. Gives all errors.
    pub fn plan(&mut self, text: &Snippet) -> Result<PlanId, Vec<Diagnostic>> {
        let plan = match &statements(text)[..] {
            [script] => Plan::new(&self.catalog, script, text.clone())?,
            [] => {
                return Err(vec![Diagnostic::new(
                    text.origin(0, text.text.len() as u32),
                    "this text holds no SQL statement",
                )]);
            }
            [_, second, ..] => {
                return Err(vec![
                    Diagnostic::new(second.whole(), "a call runs one statement")
                        .help("give this one a call of its own"),
                ]);
            }
        };
        self.plans.push(plan);
        Ok(self.plans.len() as PlanId - 1)
    }

    pub fn statement(&self, id: PlanId) -> &Plan {
        self.plans.get(id as usize).unwrap_or_else(|| &self.seeds[(PlanId::MAX - id) as usize])
    }

    pub(super) fn specialised(&self, id: PlanId, signature: &[Type]) -> Result<Arc<Statement>, Halt> {
        let statement = self.statement(id);
        if let Some(tree) = statement.trees.read().expect("planning does not panic").get(signature) {
            return Ok(tree.clone());
        }
        let script = &statements(&statement.snippet)[0];
        let node = script.parse().expect("it has been parsed before");
        let (tree, _) = plan(&self.catalog, script, &node, signature).map_err(|problems| {
            let given = statement.parameters.iter().zip(signature).map(|((parameter, _), kind)| {
                let kind = kind.to_string().replace("unknown", "a string or None");
                match parameter {
                    Parameter::Named(name) => format!("`:{name}` is {kind}"),
                    Parameter::Positional(index) => format!("`${}` is {kind}", index + 1),
                }
            });
            Halt::Unsupported(format!(
                "the statement does not take these values ({}): {}",
                given.format(", "),
                problems.all[0].message
            ))
        })?;
        let tree = Arc::new(tree);
        statement.trees.write().expect("planning does not panic").insert(signature.to_vec(), tree.clone());
        Ok(tree)
    }
}
