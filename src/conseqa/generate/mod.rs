//! Small valid models from a seed, for tests.
//!
//! Each choice has a careful option, which a proof would want. A model takes it except for a few slips,
//! so most models lie close to the line between a proof and a trace.

mod declarations;
mod effects;
mod program;
mod runtime;
pub mod shrink;
mod statements;
mod tests;
mod transactions;
mod values;
mod yaml;

use serde_json::{Map, Value, json};

use crate::conseqa::model::{Generation, Model};
pub use yaml::yaml;

pub fn model(seed: u64) -> String {
    yaml(&tree(seed))
}

/// Fails with the rendered errors.
pub fn parse(text: &str) -> Result<Model, String> {
    crate::conseqa::read::parse("model.yaml", text).map_err(|errors| errors.to_string())
}

/// The same model, before it is written out.
pub fn tree(seed: u64) -> Value {
    Generator::new(seed).root()
}

const GENERATIONS: [Generation; 10] = [
    Generation::Catalog,
    Generation::Inline,
    Generation::LayeredTopicKey,
    Generation::Layered,
    Generation::Dsl(1),
    Generation::Dsl(2),
    Generation::Dsl(3),
    Generation::Dsl(4),
    Generation::Dsl(5),
    Generation::Dsl(6),
];

/// The family of properties that a model is mostly about.
#[derive(Clone, Copy, PartialEq)]
enum Theme {
    Repeats,
    Topology,
    Storage,
}

#[derive(Clone, PartialEq)]
enum Port {
    /// With the disposition of each of its errors.
    Request(Vec<&'static str>),
    Topic(usize),
    Outbox,
}

#[derive(Clone)]
struct Input {
    name: String,
    operation: usize,
    port: Port,
}

struct Topic {
    name: String,
    schemas: Vec<&'static str>,
    /// Whether the topic itself declares a grouping, where it declares how it delivers.
    grouped: Option<bool>,
}

struct Generator {
    rng: fastrand::Rng,
    generation: Generation,
    theme: Theme,
    /// In percent.
    slip_rate: u8,
    names: usize,
    inputs: Vec<Input>,
    topics: Vec<Topic>,
    storage: transactions::Storage,
    /// The operation being written, and in a catalog model its lists so far.
    operation: usize,
    catalog: Map<String, Value>,
    /// How many more steps its program may have.
    budget: usize,
}

impl Generator {
    fn new(seed: u64) -> Self {
        // Neighbouring seeds start with similar draws, so the first draw only makes the real seed.
        let mut rng = fastrand::Rng::with_seed(seed).fork();
        let theme =
            [Theme::Repeats, Theme::Repeats, Theme::Repeats, Theme::Topology, Theme::Storage, Theme::Storage]
                [usize::from(rng.u8(..6))];
        let generation = GENERATIONS[usize::from(match theme {
            Theme::Repeats => rng.u8(..14).min(9) * u8::from(rng.u8(..8) > 0),
            Theme::Topology => rng.u8(..7),
            Theme::Storage => rng.u8(7..12).min(9),
        })];
        Self {
            slip_rate: [4, 10, 10, 20, 35][usize::from(rng.u8(..5))],
            storage: transactions::Storage::new(&mut rng, generation, theme),
            rng,
            generation,
            theme,
            names: 0,
            inputs: Vec::new(),
            topics: Vec::new(),
            operation: 0,
            catalog: Map::new(),
            budget: 0,
        }
    }

    fn root(mut self) -> Value {
        let operations = match self.rng.u8(..20) {
            0 => 3,
            1..6 => 2,
            _ => 1,
        };
        self.plan_inputs(operations);
        let mut root = json!({});
        if let Generation::Dsl(version) = self.generation {
            root["dsl"] = json!(version);
        }
        root["revision"] = json!(1);
        root["services"] = json!({"app": {"kind": "backend"}});
        root["schemas"] = self.schemas();
        root["data_models"] = self.data_models();
        root["topics"] = self.topics();
        root["state_machines"] = self.machines();
        root["operations"] =
            (0..operations).map(|index| (format!("op{index}"), self.operation(index))).collect();
        if self.is_layered() && !self.chance(5) {
            root["runtime"] = self.runtime();
        }
        root
    }

    fn chance(&mut self, percent: u8) -> bool {
        self.rng.u8(..100) < percent
    }

    fn slips(&mut self) -> bool {
        self.chance(self.slip_rate)
    }

    fn pick<T: Clone>(&mut self, options: &[T]) -> T {
        options[self.rng.u32(..options.len() as u32) as usize].clone()
    }

    /// The careful option, or after a slip one of the others.
    fn careful<T: Clone>(&mut self, option: T, others: &[T]) -> T {
        if self.slips() { self.pick(others) } else { option }
    }

    fn fresh(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    fn since(&self, version: u8) -> bool {
        self.generation >= Generation::Dsl(version)
    }

    fn is_catalog(&self) -> bool {
        self.generation == Generation::Catalog
    }

    fn is_layered(&self) -> bool {
        self.generation >= Generation::LayeredTopicKey
    }

    /// Adds an entry to one of a catalog operation's lists.
    fn list(&mut self, list: &str, name: &str, entry: Value) {
        self.catalog[list][name] = entry;
    }
}
