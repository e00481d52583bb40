//! Symbolic payloads for obligations that have no trace: the variants of one, and second ones that contend with it.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::file::Answers;
use super::flow;
use super::values::{ABSENT, literal_text, tests};
use crate::conseqa::model::{
    Condition, Deduplication, InputId, Model, ObjectId, Operand, Path, Ref, SchemaId, Source, StatementKind,
    StepKind, Type,
};
use crate::finding::trace::Fields;

/// A message or request from outside, and what external systems answer to its attempts.
#[derive(Clone, Debug, PartialEq)]
pub struct Stimulus {
    pub input: InputId,
    pub schema: SchemaId,
    pub payload: Fields,
    pub answers: Answers,
    /// What sets it apart from the plainest one, for the name of a schedule.
    pub remarks: Vec<String>,
}

/// The paths of a payload that hold values, down to nested records.
fn leaves(model: &Model, schema: SchemaId, within: &[SchemaId]) -> Vec<Path> {
    const DEEPEST: usize = 4;
    let within = [within, &[schema]].concat();
    let below = |name: &str| {
        let path = Path(vec![name.to_owned()]);
        match model.resolve(schema, &path).map(|field| field.ty) {
            Some(Type::Schema(inner)) if !within.contains(&inner) && within.len() < DEEPEST => {
                let rest = leaves(model, inner, &within);
                rest.into_iter().map(|rest| Path([&path.0[..], &rest.0].concat())).collect()
            }
            _ => vec![path],
        }
    };
    model.field_names(schema).into_iter().flat_map(below).collect()
}

fn own_path(input: InputId, value: &Ref) -> Option<String> {
    (value.source == Source::Input(input)).then(|| value.path.to_string())
}

/// The fields of the input that select rows or that guards compare, each with the stored field.
fn selecting(model: &Model, input: InputId) -> Vec<(String, (ObjectId, &Path))> {
    let kinds = flow::statements(model, model[input].operation).map(|statement| &statement.kind);
    let compared =
        kinds.filter_map(|kind| kind.target().map(|target| (kind, target))).flat_map(|(kind, target)| {
            target.equalities.iter().chain(kind.compare()).map(|comparison| (target.object, comparison))
        });
    let own = compared.filter_map(|(object, comparison)| match &comparison.value {
        Operand::Value(value) => Some((own_path(input, value)?, (object, &comparison.field))),
        Operand::Literal(_) => None,
    });
    own.unique().collect()
}

/// The fields of the input that are positions or fencing tokens.
fn positions(model: &Model, input: InputId) -> Vec<String> {
    let transactions = model.transactions_of(model[input].operation);
    let required = transactions.iter().flat_map(|&id| &model[id].ordering).map(|fact| &fact.value.position);
    let guarded =
        flow::statements(model, model[input].operation).filter_map(|statement| match &statement.kind {
            StatementKind::AdvanceCursor { incoming: value, .. }
            | StatementKind::Fence { token: value, .. } => Some(value),
            _ => None,
        });
    required.chain(guarded).filter_map(|value| own_path(input, value)).collect()
}

impl Stimulus {
    /// The `number`th stimulus, which shares no value with another.
    fn numbered(model: &Model, input: InputId, schema: SchemaId, number: u8) -> Self {
        let paths = leaves(model, schema, &[]);
        // Two fields of a fragment that map to one source field hold one value.
        let source = |path: &Path| model.resolve(schema, path).map(|field| field.path);
        let atom = |path: &Path| {
            let first = paths.iter().find(|other| source(other) == source(path)).unwrap_or(path);
            (path.to_string(), format!("{first}#{number}"))
        };
        let mut payload: Fields = paths.iter().map(atom).collect();
        payload.extend(positions(model, input).into_iter().map(|path| (path, number.to_string())));
        let remarks = (model[input].schemas.len() > 1).then(|| format!("on {}", model[schema].name));
        Self { input, schema, payload, answers: Answers::new(), remarks: remarks.into_iter().collect() }
    }

    /// One for each schema of the input and each way in which its payload steers a branch.
    pub fn all(model: &Model, input: InputId, number: u8) -> Vec<Self> {
        let settings = steering_settings(model, input);
        let of_schema = |&schema: &SchemaId| {
            let plain = Self::numbered(model, input, schema, number);
            let steered = settings.iter().map(|setting| {
                let remark = setting.iter().map(|(path, text)| format!("{path} = {text}")).join(" and ");
                let mut stimulus = plain.remarked(format!("with {remark}"));
                stimulus.payload.extend(setting.clone());
                stimulus
            });
            std::iter::once(plain.clone()).chain(steered).collect_vec()
        };
        model[input].schemas.iter().flat_map(of_schema).collect()
    }

    fn remarked(&self, remark: String) -> Self {
        Self { remarks: [&self.remarks[..], &[remark]].concat(), ..self.clone() }
    }

    /// Itself, and one for each error that an external effect of its operation can return.
    pub fn with_answers(&self, model: &Model) -> Vec<Self> {
        let mut found = vec![self.clone()];
        for effect in flow::effects(model, model[self.input].operation) {
            let result = flow::external(model, effect).and_then(|external| external.result.as_ref());
            for error in result.iter().flat_map(|result| &result.errors) {
                let name = &model[effect].name;
                let answers = Answers::from([(name.clone(), error.class.clone())]);
                found.push(Self { answers, ..self.remarked(format!("when {name} answers {}", error.class)) });
            }
        }
        found
    }

    /// Different stimuli at `input` that contend with this one: for the same rows, and under the same `key`.
    pub fn rivals(&self, model: &Model, input: InputId, key: &[String]) -> Vec<Self> {
        let mut found = Vec::new();
        for rival in Self::all(model, input, 2) {
            let same_rows = self.shared_with(model, input);
            let same_key: Fields =
                key.iter().filter_map(|path| Some((path.clone(), self.payload.get(path)?.clone()))).collect();
            let same_both = same_rows.into_iter().chain(same_key.clone()).collect();
            let crossed = self.crossed(model, input);
            for shared in [same_both, same_key, crossed].into_iter().filter(|shared| !shared.is_empty()) {
                found.extend(rival.sharing(model, self, &shared, key));
            }
        }
        found.into_iter().unique_by(|rival| (rival.schema, rival.payload.clone())).collect()
    }

    /// The values that make a payload at `input` select the rows that this one does.
    fn shared_with(&self, model: &Model, input: InputId) -> Fields {
        let mine = selecting(model, self.input);
        let mut shared = Fields::new();
        for (path, stored) in selecting(model, input) {
            let alike = mine.iter().filter(|(_, other)| *other == stored).map(|(own, _)| own);
            let mut texts = std::iter::once(&path).chain(alike).filter_map(|own| self.payload.get(own));
            let unused = texts.find(|text| !shared.values().contains(text)).cloned();
            // Seeds give a row that is selected through a stored value the first atom of its name.
            let last = stored.1.last();
            shared.entry(path).or_insert(unused.unwrap_or_else(|| format!("{last}#1")));
        }
        shared
    }

    /// As [`Self::shared_with`], with two fields that select from one object swapped: a transfer back.
    fn crossed(&self, model: &Model, input: InputId) -> Fields {
        let selecting = selecting(model, input);
        let pairs = selecting.iter().cartesian_product(&selecting);
        let mut pairs = pairs.filter(|(left, right)| left.0 < right.0 && left.1 == right.1);
        let Some(((left, _), (right, _))) = pairs.next() else { return Fields::new() };
        let mut shared = self.shared_with(model, input);
        let swapped = [(left.clone(), shared[right].clone()), (right.clone(), shared[left].clone())];
        shared.extend(swapped);
        shared
    }

    /// This stimulus with the `shared` values, less those that would make it a repeat of `first`.
    fn sharing(&self, model: &Model, first: &Self, shared: &Fields, key: &[String]) -> Option<Self> {
        let mut rival = self.clone();
        let positions = positions(model, self.input);
        for (path, text) in shared.iter().filter(|(path, _)| !positions.contains(path)) {
            rival.payload.entry(path.clone()).and_modify(|own| own.clone_from(text));
        }
        for (tuple, required) in self.distinguishing(model, first) {
            if tuple.iter().all(|path| rival.payload.get(path) == first.payload.get(path)) {
                match tuple.iter().rfind(|path| !key.contains(path) && self.payload.contains_key(*path)) {
                    Some(path) => rival.payload.extend([(path.clone(), self.payload[path].clone())]),
                    None if required => return None,
                    None => {}
                }
            }
        }
        Some(rival)
    }

    /// Tuples in which a second stimulus should differ from `first`, and whether the model demands it.
    fn distinguishing(&self, model: &Model, first: &Self) -> Vec<(Vec<String>, bool)> {
        let texts = |paths: &[Path]| paths.iter().map(Path::to_string).collect_vec();
        let channel = |input: InputId| model[input].message().map(|message| message.channel);
        let same_input = self.input == first.input;
        let same_source =
            same_input || channel(self.input).is_some_and(|own| Some(own) == channel(first.input));
        let identity = model.input_identity(self.input, self.schema).filter(|_| same_source);
        let mut tuples = identity.map(|paths| (texts(paths), true)).into_iter().collect_vec();
        for transaction in
            model.transactions_of(model[self.input].operation).into_iter().filter(|_| same_input)
        {
            if let Deduplication::By(key) = &model[transaction].deduplication.value {
                let own = key.components.iter().filter_map(|component| own_path(self.input, component));
                tuples.push((own.collect(), false));
            }
            for statement in &model[transaction].statements {
                if let StatementKind::Insert { object, .. } = statement.kind {
                    tuples.push((texts(&model[object].identity), false));
                }
            }
        }
        tuples
    }
}

/// Values of the input's fields that flip the tests of a branch: one test at a time, and all of a branch at once.
fn steering_settings(model: &Model, input: InputId) -> BTreeSet<Fields> {
    let setting = |test: &Condition| match test {
        Condition::Present(value) => Some((own_path(input, value)?, ABSENT.to_owned())),
        Condition::Eq { value, equals: Operand::Literal(literal) } => {
            // A plain `bool` is true.
            let text = literal_text(literal);
            Some((own_path(input, value)?, if text == "true" { "false".into() } else { text }))
        }
        _ => None,
    };
    let mut settings = BTreeSet::new();
    for step in model.steps_in(&model[model[input].operation].program) {
        if let StepKind::Branch { condition, .. } = &model[step].kind {
            let flips = tests(&condition.value).into_iter().filter_map(setting).collect_vec();
            settings.extend(flips.iter().map(|flip| Fields::from([flip.clone()])));
            settings.insert(flips.into_iter().collect());
        }
    }
    settings.remove(&Fields::new());
    settings
}
