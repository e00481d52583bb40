//! Readable names for values, payloads and rows.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::conseqa::model::{ObjectId, SchemaId};
use crate::conseqa::system::code::Code;
use crate::conseqa::system::code::names::Site;
use crate::conseqa::system::record::RowId;
use crate::conseqa::system::value::{Kind, Terms, Value};
use crate::finding::trace::Fields;

/// A value from outside reads `order#1`. One that the model makes reads `total#a`, by first appearance.
pub struct Wording<'a, 't> {
    pub code: &'a Code<'a>,
    pub terms: &'a mut Terms<'t>,
    names: FxHashMap<Value, String>,
    counts: FxHashMap<String, usize>,
}

impl<'a, 't> Wording<'a, 't> {
    pub fn new(code: &'a Code<'a>, terms: &'a mut Terms<'t>) -> Self {
        Self { code, terms, names: FxHashMap::default(), counts: FxHashMap::default() }
    }

    pub fn value(&mut self, value: Value) -> String {
        if let Some(text) = self.code.plain_text(value).or_else(|| self.names.get(&value).cloned()) {
            return text;
        }
        let parts = self.terms.parts(value);
        let text = match value.kind() {
            Kind::Tuple => self.list(value),
            Kind::Several => format!("[{}]", self.list(value)),
            _ => {
                let name = &self.code.names.heads[parts[0].index()].1.name;
                let word = name.strip_suffix("_id").unwrap_or(name);
                let count = self.counts.entry(word.to_owned()).or_default();
                *count += 1;
                format!("{word}#{}", letters(*count))
            }
        };
        self.names.insert(value, text.clone());
        text
    }

    pub fn list(&mut self, tuple: Value) -> String {
        self.terms.parts(tuple).iter().map(|&part| self.value(part)).join(", ")
    }

    /// What a derived value was made from, if that helps a reader.
    pub fn roots(&mut self, value: Value) -> Option<String> {
        let &[head, arguments] = self.terms.parts(value) else { return None };
        let by_statement = value.kind() == Kind::Derived
            && matches!(self.code.names.heads[head.index()].0, Site::Statement(..));
        let roots = self.terms.parts(arguments);
        (by_statement && !roots.is_empty() && roots.iter().all(|root| root.kind() != Kind::Tuple))
            .then(|| self.list(arguments))
    }

    /// Leaves out the slots that hold nothing.
    pub fn fields(&mut self, schema: SchemaId, values: &[Value]) -> Fields {
        let held = self.code.layouts[schema]
            .iter()
            .zip(values)
            .filter(|(_, value)| ![Value::NONE, Value::DEAD].contains(value));
        held.map(|(slot, &value)| (slot.label.clone(), self.value(value))).collect()
    }

    pub fn tuple_fields(&mut self, schema: SchemaId, tuple: Value) -> Fields {
        let values = self.terms.parts(tuple);
        self.fields(schema, values)
    }

    pub fn row_fields(&mut self, object: ObjectId, row: Value) -> Fields {
        self.tuple_fields(self.code.model[object].schema, row)
    }

    /// `Schema(a = x, b = y)`, with the key fields only unless `whole`.
    pub fn payload(&mut self, schema: SchemaId, payload: Value, whole: bool) -> String {
        let layouts = &self.code.layouts;
        let shown = layouts[schema]
            .iter()
            .zip(self.terms.parts(payload))
            .filter(|(slot, _)| whole || layouts.sorts[slot.sort].key);
        let fields = shown.map(|(slot, &value)| format!("{} = {}", slot.label, self.value(value))).join(", ");
        let name = &self.code.model[schema].name;
        if fields.is_empty() { name.clone() } else { format!("{name}({fields})") }
    }

    pub fn row(&mut self, id: RowId) -> String {
        format!("{}({})", self.code.model[id.object()].name, self.list(id.identity))
    }

    /// A field of a row, or without a slot the row itself.
    pub fn cell(&mut self, id: RowId, slot: Option<usize>) -> String {
        let field = slot.map(|slot| format!("{} of ", self.code.row_layout(id.object())[slot].label));
        field.unwrap_or_default() + &self.row(id)
    }

    /// One row by its identity, or the rows that a selector matches.
    pub fn rows(&mut self, object: ObjectId, pattern: Value) -> String {
        let (name, identity) = (&self.code.model[object].name, &self.code.table(object).identity);
        let values = self.terms.parts(pattern);
        let selected = (0..values.len()).filter(|&slot| !values[slot].is_none()).collect_vec();
        if values.is_empty() {
            format!("no row of {name}")
        } else if selected.is_empty() {
            format!("all of {name}")
        } else if selected == identity.iter().copied().sorted().collect_vec() {
            format!("{name}({})", identity.iter().map(|&slot| self.value(values[slot])).join(", "))
        } else {
            format!("{name} where {}", assignments(&self.row_fields(object, pattern)))
        }
    }
}

pub fn assignments(fields: &Fields) -> String {
    fields.iter().map(|(name, value)| format!("{name} = {value}")).join(", ")
}

/// 1 is `a`, 26 is `z` and 27 is `aa`.
fn letters(number: usize) -> String {
    let (before, last) = ((number - 1) / 26, char::from(b'a' + ((number - 1) % 26) as u8));
    if before == 0 { last.to_string() } else { format!("{}{last}", letters(before)) }
}
