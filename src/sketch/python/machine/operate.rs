//! The instructions that make a value of others.

use super::run::Run;
use crate::sketch::python::code::Op;
use crate::sketch::python::object::{Datum, Kind, Object, Outcome, type_error};
use ruff_python_ast::{CmpOp, Operator};

impl Run<'_> {
    /// Runs an operator. It has no result yet if it calls the prelude.
    pub fn compute(&mut self, op: &Op) -> Outcome<Option<Datum>> {
        let nothing = |()| None;
        Ok(Some(match op {
            Op::Iterate | Op::Unary(_) | Op::ListToTuple | Op::Gather(_) | Op::Unpack { .. } | Op::Append => {
                let operand = self.pop();
                match op {
                    Op::Iterate => self.heap.iterate(&operand, false)?,
                    Op::Unary(op) => self.heap.unary(*op, &operand)?,
                    Op::ListToTuple => self.heap.items(&operand).and_then(|items| self.heap.tuple(items))?,
                    Op::Gather(most) if self.heap.kind(&operand) == Kind::Iterator => {
                        return self.call_prelude("_take", [operand, (*most).into()]).map(nothing);
                    }
                    Op::Unpack { targets, star } => {
                        self.frame
                            .slots
                            .extend(self.heap.unpack(&operand, *targets, *star)?.into_iter().rev());
                        return Ok(None);
                    }
                    Op::Append => return self.heap.add(&self.top().clone(), operand).map(nothing),
                    _ => operand,
                }
            }
            Op::List(count) | Op::Tuple(count) | Op::Set(count) | Op::Dict(count) | Op::Join(count) => {
                let items = self.pop_many(*count);
                match op {
                    Op::List(_) => self.heap.list(items)?,
                    Op::Tuple(_) => self.heap.tuple(items)?,
                    Op::Join(_) => self.heap.join("", &items)?,
                    Op::Set(_) => {
                        let set = self.heap.make(Object::Set(Vec::new()))?;
                        items.into_iter().try_for_each(|item| self.heap.add(&set, item)).map(|()| set)?
                    }
                    _ => {
                        let dict = self.heap.make(Object::Dict(Vec::new()))?;
                        items
                            .chunks(2)
                            .try_for_each(|pair| {
                                self.heap.change_item(&dict, &pair[0], Some(pair[1].clone()))
                            })
                            .map(|()| dict)?
                    }
                }
            }
            Op::Item(true) | Op::SetItem(true) | Op::DeleteItem(true) => {
                let (parts, whole) = (self.pop_array(), self.pop());
                if matches!(op, Op::Item(_)) {
                    return self.heap.slice(&whole, &parts).map(Some);
                }
                let value = matches!(op, Op::SetItem(_)).then(|| self.pop());
                return self.heap.change_slice(&whole, &parts, value).map(nothing);
            }
            Op::Closure { code, .. } => {
                let captured = self.pop_many(self.program.image.codes[*code as usize].captures.len());
                self.heap.make(Object::Closure(*code, captured))?
            }
            _ => {
                let [left, right] = self.pop_array();
                return self.combine(op, left, right);
            }
        }))
    }

    fn combine(&mut self, op: &Op, left: Datum, right: Datum) -> Outcome<Option<Datum>> {
        let nothing = |()| None;
        Ok(Some(match op {
            Op::Binary(op) => self.heap.binary(*op, &left, &right)?,
            Op::InPlace(op) => match (op, self.heap.kind(&left)) {
                (Operator::Add, Kind::List) => {
                    return self.call_prelude("_extended", [left, right]).map(nothing);
                }
                (Operator::BitOr, Kind::Dict) => {
                    return self.call_prelude("_updated", [left, right]).map(nothing);
                }
                _ => self.heap.in_place(*op, &left, &right)?,
            },
            Op::Compare(CmpOp::In) if self.heap.kind(&right) == Kind::Iterator => {
                return self.call_prelude("_contains", [left, right]).map(nothing);
            }
            Op::Compare(op) => self.heap.compare(*op, &left, &right)?.into(),
            Op::Item(_) => self.heap.item(&left, &right)?,
            Op::SetItem(_) | Op::DeleteItem(_) => {
                let value = matches!(op, Op::SetItem(_)).then(|| self.pop());
                return self.heap.change_item(&left, &right, value).map(nothing);
            }
            Op::Insert => return self.heap.change_item(&self.top().clone(), &left, Some(right)).map(nothing),
            Op::Merge { keywords } => {
                if self.heap.kind(&right) != Kind::Dict {
                    return type_error(format!("'{}' object is not a mapping", self.heap.type_name(&right)));
                }
                for (key, value) in self.heap.entries(&right).to_vec() {
                    if *keywords && self.heap.find(&left, &key)?.is_some() {
                        return type_error("got multiple values for a keyword argument");
                    }
                    self.heap.insert(&left, key, value)?;
                }
                left
            }
            Op::Format { conversion } => self.heap.text(&self.heap.format(
                &left,
                *conversion,
                self.heap.text_of(&right)?,
                self.spell,
            )?)?,
            Op::Matches => self.matches(&left, &right)?.into(),
            _ => unreachable!("{op:?} has no two operands"),
        }))
    }
}
