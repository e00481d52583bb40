//! The rows that must be in the store before a schedule starts. Only fields that steer a run are set.

use std::collections::BTreeSet;

use super::file::StoredRow;
use super::flow;
use super::values::{Palette, literal_text, quoted};
use crate::conseqa::model::{Comparison, InputId, Model, ObjectId, Operand, Path, Source, StatementKind};
use crate::finding::trace::Fields;

pub struct Seeds<'a> {
    model: &'a Model,
    rows: Vec<(ObjectId, Fields)>,
    /// Selectors that must match no row.
    missing: Vec<(ObjectId, Fields)>,
    /// Rows start so that guards pass, rather than as a search starts them.
    ready: bool,
}

/// The values of a stimulus. Downstream, a field is taken to hold the value of its namesake.
struct Names<'a> {
    input: InputId,
    payload: &'a Fields,
}

impl Names<'_> {
    fn of(&self, path: &Path) -> String {
        let name = path.last();
        let namesake = self.payload.iter().find(|(field, _)| field.rsplit('.').next() == Some(name));
        namesake.map_or_else(|| format!("{name}#1"), |(_, text)| text.clone())
    }

    fn pin(&self, comparison: &Comparison) -> (String, String) {
        let text = match &comparison.value {
            Operand::Literal(literal) => literal_text(literal),
            Operand::Value(value) => {
                let own = self.payload.get(&value.path.to_string());
                let own = own.filter(|_| value.source == Source::Input(self.input));
                own.cloned().unwrap_or_else(|| self.of(&value.path))
            }
        };
        (comparison.field.to_string(), text)
    }
}

impl<'a> Seeds<'a> {
    /// Rows start in the state that their first transition needs, and hold what guards compare.
    pub fn ready(model: &'a Model) -> Self {
        Self { model, rows: Vec::new(), missing: Vec::new(), ready: true }
    }

    /// Rows start in the initial state.
    pub fn initial(model: &'a Model) -> Self {
        Self { ready: false, ..Self::ready(model) }
    }

    pub fn forbid(&mut self, object: ObjectId, selector: Fields) {
        self.missing.push((object, selector));
    }

    /// Adds a row, or the fields that it still lacks. False if the row must be missing.
    pub fn add(&mut self, object: ObjectId, fields: Fields) -> bool {
        let forbidden = |(other, selector): &(ObjectId, Fields)| {
            *other == object && selector.iter().all(|(name, text)| fields.get(name) == Some(text))
        };
        let same = |(other, row): &(ObjectId, Fields)| {
            let mut identity = self.model[object].identity.iter().map(Path::to_string);
            *other == object && identity.all(|name| row.get(&name) == fields.get(&name))
        };
        let known = self.rows.iter().position(same);
        if self.missing.iter().any(forbidden) {
            return known.is_some();
        }
        match known {
            Some(index) => {
                for (name, text) in fields {
                    self.rows[index].1.entry(name).or_insert(text);
                }
            }

            None => self.rows.push((object, fields)),
        }
        true
    }

    /// Adds the rows that these stimuli, and all that they set off, select but do not create.
    /// False if the first stimulus goes without a row because another one creates it.
    pub fn serve(&mut self, stimuli: &[(InputId, &Fields)]) -> bool {
        let model = self.model;
        let statements = |input: InputId| {
            let operations = flow::cascade(model, model[input].operation, |_| true).into_iter();
            operations.flat_map(|operation| flow::statements(model, operation)).map(|one| &one.kind)
        };
        let inserted = |input: InputId| -> BTreeSet<ObjectId> {
            let inserts = statements(input).filter(|kind| matches!(kind, StatementKind::Insert { .. }));
            inserts.filter_map(StatementKind::object).collect()
        };
        for &(input, payload) in stimuli {
            for object in inserted(input) {
                let named = |path: &Path| (path.to_string(), Names { input, payload }.of(path));
                self.forbid(object, model[object].identity.iter().map(named).collect());
            }
        }
        let mut served = true;
        for (index, &(input, payload)) in stimuli.iter().enumerate() {
            let inserted = inserted(input);
            for kind in statements(input).filter(|kind| !matches!(kind, StatementKind::Upsert { .. })) {
                if let Some(object) = kind.object().filter(|object| !inserted.contains(object)) {
                    served &=
                        self.add(object, self.selected(object, kind, &Names { input, payload })) || index > 0;
                }
            }
        }
        served
    }

    fn selected(&self, object: ObjectId, kind: &StatementKind, names: &Names) -> Fields {
        let model = self.model;
        let steering = steering_paths(model, object);
        let mut fields: Fields = steering.map(|path| (path.to_string(), names.of(path))).collect();
        fields.extend(kind.target().iter().flat_map(|target| &target.equalities).map(|one| names.pin(one)));
        if self.ready {
            let given = kind.compare().iter().filter(|comparison| match &comparison.value {
                Operand::Value(value) => matches!(value.source, Source::Input(_)),
                Operand::Literal(_) => true,
            });
            fields.extend(given.map(|comparison| names.pin(comparison)));
            if let StatementKind::Transition { transition, .. } = kind {
                let transition = &model[*transition];
                let field = model[transition.machine].field.to_string();
                fields.extend(transition.from.first().map(|state| (field, quoted(state))));
            }
        }
        fields
    }

    pub fn rows(self, palette: &mut Palette) -> Vec<StoredRow> {
        let model = self.model;
        let stored = self.rows.into_iter().map(|(object, mut fields)| {
            for machine in model.machines.iter().filter(|machine| machine.object == object) {
                fields.entry(machine.field.to_string()).or_insert_with(|| quoted(&machine.initial));
            }
            for counter in counters(model, object) {
                fields.entry(counter.to_string()).or_insert_with(|| "0".into());
            }
            StoredRow { object: model[object].name.clone(), fields: palette.row(object, &fields) }
        });
        stored.collect()
    }
}

fn all_statements(model: &Model) -> impl Iterator<Item = &StatementKind> {
    model.transactions.iter().flat_map(|transaction| &transaction.statements).map(|statement| &statement.kind)
}

/// The version, cursor and fence fields of an object.
fn counters(model: &Model, object: ObjectId) -> impl Iterator<Item = &Path> {
    let guarded = all_statements(model).filter_map(move |kind| match kind {
        StatementKind::AdvanceCursor { target, field, .. } | StatementKind::Fence { target, field, .. } => {
            (target.object == object).then_some(field)
        }
        _ => None,
    });
    guarded.chain(&model[object].version)
}

/// The object's identity, and the fields whose values select other rows once they are read.
pub fn steering_paths(model: &Model, object: ObjectId) -> impl Iterator<Item = &Path> {
    let equalities =
        all_statements(model).filter_map(StatementKind::target).flat_map(|target| &target.equalities);
    let read = equalities.filter_map(move |comparison| match &comparison.value {
        Operand::Value(value) if matches!(value.source, Source::Read(_)) => {
            (model.source_schemas(value.source) == [model[object].schema]).then_some(&value.path)
        }
        _ => None,
    });
    read.chain(&model[object].identity)
}
