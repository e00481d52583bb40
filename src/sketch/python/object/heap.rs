//! The objects of one machine, and how values enter and leave it.

use std::cell::Cell;
use std::sync::Arc;

use super::{
    Address, Class, Datum, Kind, Object, Outcome, View, equal, limit, order, type_error, unsupported,
};
use crate::sketch::python::code::Image;
use crate::sketch::python::limits;
use crate::sketch::value::{Row, Value};

pub struct Heap<'a> {
    pub image: &'a Image,
    pub objects: Vec<Object>,
    work: Cell<usize>,
}

/// Says what to give for a datum that is no [`Value`].
type Otherwise<'a> = &'a dyn Fn(&Datum) -> Outcome<Value>;

impl<'a> Heap<'a> {
    pub fn new(image: &'a Image, objects: Vec<Object>) -> Self {
        Self { image, objects, work: Cell::new(0) }
    }

    #[inline]
    pub fn charge(&self, work: usize) -> Outcome<()> {
        self.work.set(self.work.get().saturating_add(work));
        if self.work.get() > limits::WORK {
            return limit(format!("one step took more than {} operations", limits::WORK));
        }
        Ok(())
    }

    /// Runs what only a reader of the trace asks for, so that it cannot change how the step ends.
    pub fn free_of_charge<T>(&self, run: impl FnOnce() -> T) -> T {
        let before = self.work.replace(0);
        let result = run();
        self.work.set(before);
        result
    }

    pub fn get(&self, datum: &Datum) -> Option<&Object> {
        match datum {
            Datum::Object(Address::Own(index)) => Some(&self.objects[*index as usize]),
            Datum::Object(Address::Frozen(index)) => Some(&self.image.frozen[*index as usize]),
            _ => None,
        }
    }

    pub fn get_mut(&mut self, datum: &Datum) -> Outcome<&mut Object> {
        match datum {
            Datum::Object(Address::Own(index)) => Ok(&mut self.objects[*index as usize]),
            _ => unsupported(
                "a top-level value or a default is changed, but attempts share no Python variable; change a copy, or keep the data in a table or the cache",
            ),
        }
    }

    pub fn list_mut(&mut self, datum: &Datum) -> Outcome<&mut Vec<Datum>> {
        let Object::List(items) = self.get_mut(datum)? else { unreachable!("the caller has seen a list") };
        Ok(items)
    }

    pub fn set_mut(&mut self, datum: &Datum) -> Outcome<&mut Vec<Value>> {
        let Object::Set(members) = self.get_mut(datum)? else { unreachable!("the caller has seen a set") };
        Ok(members)
    }

    pub fn dict_mut(&mut self, datum: &Datum) -> Outcome<&mut Vec<(Value, Datum)>> {
        let Object::Dict(entries) = self.get_mut(datum)? else { unreachable!("the caller has seen a dict") };
        Ok(entries)
    }

    /// Those of a dict, and none for anything else.
    pub fn entries(&self, datum: &Datum) -> &[(Value, Datum)] {
        match self.get(datum) {
            Some(Object::Dict(entries)) => entries,
            _ => &[],
        }
    }

    /// Those of a set, and none for anything else.
    pub fn members(&self, datum: &Datum) -> &[Value] {
        match self.get(datum) {
            Some(Object::Set(members)) => members,
            _ => &[],
        }
    }

    pub fn make(&mut self, object: Object) -> Outcome {
        let size = match &object {
            Object::List(items) | Object::Tuple(items, _) => items.len(),
            Object::Set(members) => members.len(),
            Object::Dict(entries) => entries.len(),
            _ => 0,
        };
        fits(size)?;
        self.charge(4 + 2 * size)?;
        self.objects.push(object);
        Ok(Datum::Object(Address::Own(self.objects.len() as u32 - 1)))
    }

    pub fn list(&mut self, items: Vec<Datum>) -> Outcome {
        self.make(Object::List(items))
    }

    pub fn tuple(&mut self, items: Vec<Datum>) -> Outcome {
        if !items.iter().all(|item| matches!(item, Datum::Fixed(_))) {
            return self.make(Object::Tuple(items, None));
        }
        fits(items.len())?;
        let values = items
            .into_iter()
            .filter_map(|item| if let Datum::Fixed(value) = item { Some(value) } else { None });
        let tuple = Value::Tuple(Arc::new(values.collect()));
        self.weigh(&tuple, 0, &mut 0)?;
        Ok(Datum::Fixed(tuple))
    }

    pub fn text(&self, text: &str) -> Outcome {
        text_fits(text.len())?;
        self.charge(text.len() / 8)?;
        Ok(text.into())
    }

    pub fn kind(&self, datum: &Datum) -> Kind {
        match (datum, self.get(datum)) {
            (Datum::Fixed(Value::Bool(_)), _) => Kind::Bool,
            (Datum::Fixed(Value::Int(_)), _) => Kind::Int,
            (Datum::Fixed(Value::Decimal(_)), _) => Kind::Decimal,
            (Datum::Fixed(Value::Text(_)), _) => Kind::Text,
            (Datum::Fixed(Value::Time(_)), _) => Kind::Time,
            (Datum::Fixed(Value::Interval(_)), _) => Kind::Interval,
            (Datum::Fixed(Value::Start(_)), _) => Kind::Start,
            (Datum::Fixed(Value::Tuple(_)), _) | (_, Some(Object::Tuple(_, None))) => Kind::Tuple,
            (Datum::Fixed(Value::Row(_)), _) | (_, Some(Object::Tuple(..))) => Kind::Row,
            (_, Some(Object::List(_))) => Kind::List,
            (_, Some(Object::Set(_))) => Kind::Set,
            (_, Some(Object::Dict(_))) => Kind::Dict,
            (_, Some(Object::View(view, _))) => Kind::View(*view),
            (_, Some(Object::Range(_))) => Kind::Range,
            (_, Some(Object::Cursor(_) | Object::Generator(_))) => Kind::Iterator,
            (_, Some(Object::Exception { class, .. })) => Kind::Exception(*class),
            (Datum::Function(_) | Datum::Builtin(_), _)
            | (_, Some(Object::Closure(..) | Object::Method(..))) => Kind::Function,
            (Datum::Class(_), _) => Kind::Class,
            _ => Kind::None,
        }
    }

    pub fn type_name(&self, datum: &Datum) -> &'a str {
        match self.kind(datum) {
            Kind::None => "NoneType",
            Kind::Bool => "bool",
            Kind::Int => "int",
            Kind::Decimal => "decimal.Decimal",
            Kind::Text => "str",
            Kind::Time => "datetime.datetime",
            Kind::Interval => "datetime.timedelta",
            Kind::Start => "Start",
            Kind::List => "list",
            Kind::Tuple => "tuple",
            Kind::Row => "Row",
            Kind::Set => "set",
            Kind::Dict => "dict",
            Kind::View(View::Keys) => "dict_keys",
            Kind::View(View::Values) => "dict_values",
            Kind::View(View::Items) => "dict_items",
            Kind::Range => "range",
            Kind::Iterator => "generator",
            Kind::Function => "function",
            Kind::Class => "type",
            Kind::Exception(class) => class.name(&self.image.classes),
        }
    }

    pub fn truth(&self, datum: &Datum) -> bool {
        match datum {
            Datum::Fixed(Value::None) => false,
            Datum::Fixed(Value::Bool(truth)) => *truth,
            Datum::Fixed(Value::Int(number) | Value::Interval(number)) => *number != 0,
            Datum::Fixed(Value::Decimal(number)) => number.digits != 0,
            Datum::Fixed(Value::Text(text)) => !text.is_empty(),
            Datum::Fixed(Value::Row(_)) => true,
            _ => self.size(datum) != Some(0),
        }
    }

    pub fn index(&self, datum: &Datum) -> Outcome<i64> {
        datum.as_int().map_or_else(
            || type_error(format!("'{}' object cannot be interpreted as an integer", self.type_name(datum))),
            Ok,
        )
    }

    /// The datum as a member of a set, or a key of a dict.
    pub fn key(&self, datum: &Datum) -> Outcome<Value> {
        let mut inner = datum;
        while let Some(Object::Tuple(items, _)) = self.get(inner) {
            self.charge(items.len())?;
            inner = items.iter().find(|item| !matches!(item, Datum::Fixed(_))).expect("it would be fixed");
        }
        match (inner, self.kind(inner)) {
            (Datum::Fixed(value), _) => self.weigh(value, 0, &mut 0).map(|()| value.clone()),
            (_, Kind::List | Kind::Set | Kind::Dict | Kind::View(View::Keys | View::Items)) => {
                type_error(format!("unhashable type: '{}'", self.type_name(inner)))
            }
            _ => unsupported(format!("a {} cannot be a key, or a member of a set", self.type_name(inner))),
        }
    }

    /// Where a dict has the key.
    pub fn find(&self, dict: &Datum, key: &Value) -> Outcome<Option<usize>> {
        let (entries, mut weight) = (self.entries(dict), 0);
        self.weigh(key, 0, &mut weight)?;
        self.charge(entries.len() * weight / 8)?;
        Ok(entries.iter().position(|(other, _)| equal(key, other)))
    }

    pub fn insert(&mut self, dict: &Datum, key: Value, value: Datum) -> Outcome<()> {
        let found = self.find(dict, &key)?;
        let entries = self.dict_mut(dict)?;
        match found {
            Some(index) => entries[index].1 = value,
            None => entries.push((key, value)),
        }
        fits(entries.len())
    }

    /// Adds to a list or a set.
    pub fn add(&mut self, collection: &Datum, item: Datum) -> Outcome<()> {
        if let Object::List(items) = self.get_mut(collection)? {
            items.push(item);
            return fits(items.len());
        }
        let key = self.key(&item)?;
        let members = self.set_mut(collection)?;
        if let Err(index) = members.binary_search_by(|member| order(member, &key)) {
            members.insert(index, key);
        }
        fits(members.len())
    }

    pub fn exception(&mut self, class: Class, arguments: Vec<Datum>) -> Outcome {
        self.make(Object::Exception { class, arguments, raised: None })
    }

    /// Charges for a look at the whole value, and checks its size.
    pub fn weigh(&self, value: &Value, depth: usize, weight: &mut usize) -> Outcome<()> {
        self.count(if let Value::Text(text) = value { 1 + text.len() / 64 } else { 1 }, depth, weight)?;
        match value {
            Value::Tuple(items) => items.iter().try_for_each(|item| self.weigh(item, depth + 1, weight)),
            Value::Row(row) => row.values.iter().try_for_each(|item| self.weigh(item, depth + 1, weight)),
            _ => Ok(()),
        }
    }

    fn count(&self, more: usize, depth: usize, weight: &mut usize) -> Outcome<()> {
        shallow(depth)?;
        *weight += more;
        if *weight > limits::WEIGHT {
            return limit(format!("a value grew past {} items in all", limits::WEIGHT));
        }
        self.charge(more)
    }

    pub fn import(&mut self, value: &Value) -> Outcome {
        let mut each =
            |items: &[Value]| items.iter().map(|item| self.import(item)).collect::<Outcome<Vec<_>>>();
        let object = match value {
            Value::List(items) => Object::List(each(items)?),
            Value::Set(members) => Object::Set(members.to_vec()),
            Value::Dict(entries) => Object::Dict(
                entries
                    .iter()
                    .map(|(key, value)| Ok((key.clone(), self.import(value)?)))
                    .collect::<Outcome<_>>()?,
            ),
            Value::Tuple(items) if !is_fixed(value) => Object::Tuple(each(items)?, None),
            Value::Row(row) if !is_fixed(value) => {
                Object::Tuple(each(&row.values)?, Some(row.columns.clone()))
            }
            _ => return Ok(Datum::Fixed(value.clone())),
        };
        self.make(object)
    }

    pub fn export(&self, datum: &Datum) -> Outcome<Value> {
        self.copy_out(datum, 0, &mut 0, &|other| {
            let help = match self.kind(other) {
                Kind::Range | Kind::View(_) | Kind::Iterator => "; make it a `list` first",
                _ => "",
            };
            unsupported(format!(
                "a value of type `{}` cannot be sent, stored or returned{help}",
                self.type_name(other)
            ))
        })
    }

    /// For people to read: what is no value is given as text.
    pub fn export_loosely(&self, datum: &Datum) -> Outcome<Value> {
        self.copy_out(datum, 0, &mut 0, &|other| {
            let text = self.repr(other, None).unwrap_or_else(|_| match other {
                Datum::Function(code) => self.image.codes[*code as usize].name.to_string(),
                _ => format!("<{}>", self.type_name(other)),
            });
            Ok(Value::text(&text))
        })
    }

    fn copy_out(
        &self,
        datum: &Datum,
        depth: usize,
        weight: &mut usize,
        otherwise: Otherwise,
    ) -> Outcome<Value> {
        if let Datum::Fixed(value) = datum {
            return self.weigh(value, depth, weight).map(|()| value.clone());
        }
        self.count(1, depth, weight)?;
        let mut each = |items: &[Datum]| {
            items
                .iter()
                .map(|item| self.copy_out(item, depth + 1, weight, otherwise))
                .collect::<Outcome<Vec<_>>>()
        };
        Ok(match self.get(datum) {
            Some(Object::List(items)) => Value::list(each(items)?),
            Some(Object::Tuple(items, None)) => Value::Tuple(Arc::new(each(items)?)),
            Some(Object::Tuple(items, Some(columns))) => {
                Value::Row(Arc::new(Row { columns: columns.clone(), values: each(items)? }))
            }
            Some(Object::Set(members)) => {
                members.iter().try_for_each(|member| self.weigh(member, depth + 1, weight))?;
                Value::Set(Arc::new(members.clone()))
            }
            Some(Object::Dict(entries)) => {
                let entry = |(key, value): &(Value, Datum)| {
                    self.weigh(key, depth + 1, weight)?;
                    Ok((key.clone(), self.copy_out(value, depth + 1, weight, otherwise)?))
                };
                Value::Dict(Arc::new(entries.iter().map(entry).collect::<Outcome<_>>()?))
            }
            _ => otherwise(datum)?,
        })
    }
}

fn is_fixed(value: &Value) -> bool {
    match value {
        Value::List(_) | Value::Set(_) | Value::Dict(_) => false,
        Value::Tuple(items) => items.iter().all(is_fixed),
        Value::Row(row) => row.values.iter().all(is_fixed),
        _ => true,
    }
}

pub fn fits(items: usize) -> Outcome<()> {
    if items > limits::ITEMS {
        return limit(format!("a list, tuple, set or dict grew past {} items", limits::ITEMS));
    }
    Ok(())
}

pub fn text_fits(bytes: usize) -> Outcome<()> {
    if bytes > limits::TEXT_BYTES {
        return limit(format!("a string grew past {} bytes", limits::TEXT_BYTES));
    }
    Ok(())
}

pub fn shallow(depth: usize) -> Outcome<()> {
    if depth > limits::DEPTH {
        return limit(format!("a value holds itself, or is nested more than {} deep", limits::DEPTH));
    }
    Ok(())
}
