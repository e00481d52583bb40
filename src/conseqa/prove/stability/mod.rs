//! What the attempts of one class must agree on: the attempts through one input with equal keys.

mod decisions;
mod results;
mod transactions;

use rustc_hash::FxHashMap;

use transactions::Replay;
pub use transactions::outside_refs;

use super::argument::{Judgment, Support, all};
use super::cycles::Proven;
use super::flow::{Arm, Flow};
use super::premise::Premise;
use super::same::{pins_identity, same_value};
use super::wiring::{Wiring, channel};
use crate::conseqa::model::{
    BindingId, InputId, Key, Model, Ref, Source, StatementKind, StepId, StepKind, TransactionId, Values, Work,
};

/// A place in a program: a step, and how many of its statements have run.
#[derive(Clone, Copy)]
pub struct Point {
    pub step: StepId,
    pub statements: usize,
}

impl From<StepId> for Point {
    fn from(step: StepId) -> Self {
        Self { step, statements: 0 }
    }
}

/// One run of a statement that establishes an output or intent.
struct Producer {
    /// The point just after it.
    after: Point,
    transaction: TransactionId,
    stable: Judgment,
}

pub struct Stability<'a> {
    pub model: &'a Model,
    pub wiring: &'a Wiring<'a>,
    pub flow: &'a Flow,
    pub trigger: InputId,
    key: &'a Key,
    /// The request inputs that are proven to replay their results.
    replaying: &'a Proven,
    positions: FxHashMap<StepId, usize>,
    identified: bool,
    producers: FxHashMap<BindingId, Vec<Producer>>,
    /// For a handle or a result: whether the call gives one final answer.
    answers: FxHashMap<BindingId, Judgment>,
    replays: FxHashMap<StepId, Replay>,
    /// For a step: an arm that can come before it and does not replay.
    unsettled: FxHashMap<StepId, Arm>,
}

impl<'a> Stability<'a> {
    pub fn new(wiring: &'a Wiring, trigger: InputId, key: &'a Key, replaying: &'a Proven) -> Self {
        let (model, flow) = (wiring.model, wiring.flow(trigger));
        let mut class = Self {
            model,
            wiring,
            flow,
            trigger,
            key,
            replaying,
            positions: flow.steps.iter().enumerate().map(|(position, &step)| (step, position)).collect(),
            identified: pins_identity(model, trigger, key),
            producers: FxHashMap::default(),
            answers: FxHashMap::default(),
            replays: FxHashMap::default(),
            unsettled: FxHashMap::default(),
        };
        for &step in &flow.steps {
            match model[step].kind {
                StepKind::Transaction { transaction, .. } => class.run_transaction(step, transaction),
                _ => class.bind_results(step),
            }
            class.pass_on_unsettled(step);
        }
        class
    }

    fn run_transaction(&mut self, step: StepId, transaction: TransactionId) {
        self.replays.insert(step, self.judge_replay(step, transaction));
        for (index, statement) in self.model[transaction].statements.iter().enumerate() {
            for (binding, values) in established(&statement.kind) {
                let at = Point { step, statements: index };
                let stable = self.recovered(binding, step).or_else(|_| self.rebuilt(binding, values, at));
                let after = Point { step, statements: index + 1 };
                self.producers.entry(binding).or_default().push(Producer { after, transaction, stable });
            }
        }
    }

    fn pass_on_unsettled(&mut self, step: StepId) {
        for &arm in self.flow.arms(step) {
            let here = || (arm.is_decision(self.model) && self.replays(arm).is_err()).then_some(arm);
            if let Some(cause) = self.unsettled.get(&step).copied().or_else(here) {
                self.unsettled.entry(arm.to).or_insert(cause);
            }
        }
    }

    pub fn value(&self, value: &Ref, at: Point) -> Judgment {
        let never =
            |why: &str| Premise::RootIsRepeatable.judge(Err(format!("{} {why}", self.model.ref_text(value))));
        match value.source {
            Source::Input(input) if input == self.trigger => self.key_part(value).or_else(|doubt| {
                Premise::PayloadIdentified
                    .judge(self.identified_payload())
                    .map_err(|missing| format!("{doubt}, and {missing}"))
            }),
            Source::Output(output) => self.artifact(output, at),
            Source::ResultOk(result) => self.variant(result, None),
            Source::ResultErr { result, class } => self.variant(result, Some(class)),
            Source::Input(_) => never("belongs to another input than the key does"),
            Source::Read(_) => never("is read from storage, which can change between attempts"),
            Source::Effect(_) => never("is a field of an effect, which nothing ties to the key"),
            Source::MachineSubject(_) => {
                never("is a field of a stored row, which can change between attempts")
            }
        }
    }

    pub fn values<'r>(&self, values: impl IntoIterator<Item = &'r Ref>, at: Point) -> Judgment {
        all(values.into_iter().map(|value| self.value(value, at)))
    }

    /// `owner` names what the values are for.
    pub fn derivation(&self, values: &Values, owner: &str, at: Point) -> Judgment {
        Premise::Deterministic
            .demand(values.from.is_some(), || format!("the values of {owner} are `unspecified`"))?;
        let roots = self.values(values.from.iter().flatten(), at)?;
        Ok(roots.with(format!("The values of {owner} are a deterministic function of their roots.")))
    }

    /// Whether every attempt gives the effect the same payload.
    pub fn fixed(&self, work: &Work, step: StepId) -> Judgment {
        match work {
            Work::Effect { effect, values } => {
                self.derivation(values, &self.model[*effect].name, step.into())
            }
            Work::Intent(intent) => self.artifact(*intent, step.into()),
        }
    }

    fn key_part(&self, field: &Ref) -> Judgment {
        let text = self.model.ref_text(field);
        let is_part = self.key.components.iter().any(|component| same_value(self.model, component, field));
        Premise::KeyPart.demand(is_part, || format!("{text} is not part of the key"))?;
        Ok(Support::fact(format!("{text} is part of the key.")))
    }

    /// Whether equal keys mean one payload.
    pub fn identified_payload(&self) -> Judgment {
        let (model, trigger) = (self.model, self.trigger);
        let (owner, noun) = match channel(model, trigger) {
            Some(channel) => (&model[channel].name, "message"),
            None => (&model[trigger].name, "request"),
        };
        if self.identified {
            let fact =
                format!("The key covers the {noun} identity of {owner}, so equal keys mean one {noun}.");
            return Ok(Support::fact(fact));
        }
        Err(
            match model[trigger]
                .schemas
                .iter()
                .find(|&&schema| model.input_identity(trigger, schema).is_none())
            {
                Some(&schema) => format!("{owner} declares no {noun} identity for {}", model[schema].name),
                None => format!("the key does not cover the {noun} identity of {owner}"),
            },
        )
    }

    /// Whether an output or intent is the same in every attempt that uses it here.
    pub fn artifact(&self, binding: BindingId, at: Point) -> Judgment {
        let name = &self.model[binding].name;
        let producers = self.producers_before(binding, at);
        let Some(first) = producers.first() else {
            return Err(format!("{name} is not established before it is used"));
        };
        let support = all(producers.iter().map(|producer| producer.stable.clone()))?;
        let statement = |producer: &Producer| (producer.transaction, producer.after.statements);
        let several = producers.iter().any(|producer| statement(producer) != statement(first));
        match self.unsettled.get(&at.step).filter(|_| several) {
            Some(arm) => Premise::SettledProducer.judge(Err(format!(
                "several statements establish {name}, and only some attempts may take {}",
                arm.text(self.model)
            ))),
            None => Ok(support),
        }
    }

    /// The transaction to blame if the output or intent is not stable here.
    pub fn source_of(&self, binding: BindingId, at: Point) -> &'a str {
        let producers = self.producers_before(binding, at);
        let blamed = producers.iter().find(|producer| producer.stable.is_err()).or(producers.first());
        blamed.map_or(&self.model[binding].name, |producer| &self.model[producer.transaction].name)
    }

    fn producers_before(&self, binding: BindingId, at: Point) -> &[Producer] {
        let order = |point: Point| (self.positions[&point.step], point.statements);
        let producers = self.producers.get(&binding).map_or(&[][..], Vec::as_slice);
        &producers[..producers.partition_point(|producer| order(producer.after) <= order(at))]
    }

    fn recovered(&self, binding: BindingId, step: StepId) -> Judgment {
        let replay = self.replay(step);
        let (name, transaction) = (&self.model[binding].name, &self.model[replay.transaction].name);
        Ok(replay
            .keyed
            .clone()?
            .with(format!("A later attempt recovers {name} from the commit of {transaction}.")))
    }

    fn rebuilt(&self, binding: BindingId, values: &Values, at: Point) -> Judgment {
        let replay = self.replay(at.step);
        let (name, transaction) = (&self.model[binding].name, &self.model[replay.transaction].name);
        let rerun = Premise::RebuiltByReplay
            .judge(replay.either())
            .map_err(|doubt| format!("{name} is not kept or made again, since {doubt}"))?;
        let roots = Premise::RebuiltFromStable
            .judge(self.derivation(values, name, at))
            .map_err(|doubt| format!("{transaction} has no commit key to keep {name}, and {doubt}"))?;
        Ok(rerun
            .and(roots)
            .with(format!("A later attempt runs {transaction} again and gets the same {name}.")))
    }
}

/// The outputs and intents that a statement binds.
pub fn established(statement: &StatementKind) -> Vec<(BindingId, &Values)> {
    match statement {
        StatementKind::EstablishIntent { bind, values } | StatementKind::EstablishOutput { bind, values } => {
            vec![(*bind, values)]
        }
        StatementKind::Transition { intents, .. } => {
            intents.iter().filter_map(|intent| Some((intent.bind?, &intent.values))).collect()
        }
        _ => Vec::new(),
    }
}
