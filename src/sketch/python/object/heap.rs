//! The objects of one machine.

use std::cell::Cell;
use std::sync::Arc;

use super::{
    Address, Class, Datum, Kind, Object, Outcome, View, equal, limit, order, type_error, unsupported,
};
use crate::sketch::python::code::Image;
use crate::sketch::python::limits;
use crate::sketch::value::Value;

pub struct Heap<'a> {
    pub image: &'a Image,
    pub objects: Vec<Object>,
    work: Cell<usize>,
}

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
