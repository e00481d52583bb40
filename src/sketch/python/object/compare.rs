//! `==`, `<`, `is`, `in` and sorting.

use std::cmp::Ordering;

use ruff_python_ast::CmpOp;

use super::heap::shallow;
use super::order::{equal, order, rank};
use super::{Datum, Heap, Kind, Object, Outcome, View, type_error, unsupported};
use crate::sketch::value::Value;

pub fn is_set_like(kind: Kind) -> bool {
    matches!(kind, Kind::Set | Kind::View(View::Keys | View::Items))
}

pub fn are_like_sequences(left: Kind, right: Kind) -> bool {
    matches!((left, right), (Kind::List, Kind::List) | (Kind::Tuple | Kind::Row, Kind::Tuple | Kind::Row))
}

impl Heap<'_> {
    /// `in` must not have an iterator on its right.
    pub fn compare(&mut self, op: CmpOp, left: &Datum, right: &Datum) -> Outcome<bool> {
        match op {
            CmpOp::Eq => self.equals(left, right, 0),
            CmpOp::NotEq => Ok(!self.equals(left, right, 0)?),
            CmpOp::Is => self.is(left, right),
            CmpOp::IsNot => Ok(!self.is(left, right)?),
            CmpOp::In => self.contains(right, left, 0),
            CmpOp::NotIn => Ok(!self.contains(right, left, 0)?),
            _ => self.is_ordered(op, left, right, 0),
        }
    }

    fn is(&mut self, left: &Datum, right: &Datum) -> Outcome<bool> {
        match self.kind(left) {
            kind if kind != self.kind(right) => Ok(false),
            Kind::Int
            | Kind::Decimal
            | Kind::Text
            | Kind::Time
            | Kind::Interval
            | Kind::Tuple
            | Kind::Row
                if self.equals(left, right, 0)? =>
            {
                unsupported(format!(
                    "`is` on two equal values of type `{}` depends on the interpreter; use `==`",
                    self.type_name(left)
                ))
            }
            _ => Ok(left == right),
        }
    }

    pub fn equals(&mut self, left: &Datum, right: &Datum, depth: usize) -> Outcome<bool> {
        if let (Datum::Fixed(left), Datum::Fixed(right)) = (left, right) {
            self.weigh(left, 0, &mut 0)?;
            return Ok(equal(left, right));
        }
        if left == right {
            return Ok(true);
        }
        shallow(depth)?;
        if self.size(left) != self.size(right) {
            return Ok(false);
        }
        match (self.kind(left), self.kind(right)) {
            (first, second) if are_like_sequences(first, second) => {
                Ok(self.first_difference(left, right, depth)?.is_none())
            }
            (first, second) if is_set_like(first) && is_set_like(second) => {
                self.is_subset(left, right, depth)
            }
            (Kind::Dict, Kind::Dict) => {
                for (key, value) in self.entries(left).to_vec() {
                    if !self.has_entry(right, &key, &value, depth)? {
                        return Ok(false);
                    }
                }
                Ok(true)
            }
            (Kind::Range, Kind::Range) => {
                let telling = self.size(left).unwrap_or(0).min(2);
                (0..telling)
                    .try_fold(true, |same, at| Ok(same && self.nth(left, at)? == self.nth(right, at)?))
            }
            _ => Ok(
                matches!((self.get(left), self.get(right)), (Some(first @ Object::Method(..)), Some(second)) if first == second),
            ),
        }
    }

    fn has_entry(&mut self, dict: &Datum, key: &Value, value: &Datum, depth: usize) -> Outcome<bool> {
        let Some(index) = self.find(dict, key)? else { return Ok(false) };
        let held = self.entries(dict)[index].1.clone();
        self.equals(value, &held, depth + 1)
    }

    fn first_difference(
        &mut self,
        left: &Datum,
        right: &Datum,
        depth: usize,
    ) -> Outcome<Option<(Datum, Datum)>> {
        for (left, right) in self.items(left)?.into_iter().zip(self.items(right)?) {
            if !self.equals(&left, &right, depth + 1)? {
                return Ok(Some((left, right)));
            }
        }
        Ok(None)
    }

    fn is_subset(&mut self, left: &Datum, right: &Datum, depth: usize) -> Outcome<bool> {
        for item in self.items(left)? {
            if !self.contains(right, &item, depth + 1)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn is_ordered(&mut self, op: CmpOp, left: &Datum, right: &Datum, depth: usize) -> Outcome<bool> {
        shallow(depth)?;
        let holds = |ordering: Ordering| match op {
            CmpOp::Lt => ordering.is_lt(),
            CmpOp::LtE => ordering.is_le(),
            CmpOp::Gt => ordering.is_gt(),
            _ => ordering.is_ge(),
        };
        if let (Datum::Fixed(left), Datum::Fixed(right)) = (left, right) {
            if let (Value::Time(left), Value::Time(right)) = (left, right)
                && left.compare(*right).is_none()
            {
                return unsupported("how a written date compares with `now()` depends on today's date");
            }
            if rank(left) == rank(right) && (1..=4).contains(&rank(left)) {
                self.weigh(left, 0, &mut 0)?;
                return Ok(holds(order(left, right)));
            }
        }
        let (kinds, sizes) = ((self.kind(left), self.kind(right)), self.size(left).cmp(&self.size(right)));
        if are_like_sequences(kinds.0, kinds.1) {
            return match self.first_difference(left, right, depth)? {
                Some((left, right)) => self.is_ordered(op, &left, &right, depth + 1),
                None => Ok(holds(sizes)),
            };
        }
        if is_set_like(kinds.0) && is_set_like(kinds.1) {
            let (small, large) =
                if matches!(op, CmpOp::Lt | CmpOp::LtE) { (left, right) } else { (right, left) };
            return Ok(holds(sizes) && self.is_subset(small, large, depth)?);
        }
        type_error(format!(
            "'{}' not supported between instances of '{}' and '{}'",
            op.as_str(),
            self.type_name(left),
            self.type_name(right)
        ))
    }

    /// Where a set has the item. As in CPython, looking for a set in a set is no error.
    pub fn find_member(&self, set: &Datum, item: &Datum) -> Outcome<Option<usize>> {
        if self.kind(item) == Kind::Set {
            return Ok(None);
        }
        let key = self.key(item)?;
        Ok(self.members(set).binary_search_by(|member| order(member, &key)).ok())
    }

    pub fn contains(&mut self, whole: &Datum, item: &Datum, depth: usize) -> Outcome<bool> {
        if let Some(text) = whole.as_text() {
            self.charge(text.len() / 8)?;
            return match item.as_text() {
                Some(part) => Ok(text.contains(&**part)),
                None => type_error(format!(
                    "'in <string>' requires string as left operand, not {}",
                    self.type_name(item)
                )),
            };
        }
        match (self.get(whole), item.as_int()) {
            (Some(Object::Set(_)), _) => Ok(self.find_member(whole, item)?.is_some()),
            (Some(Object::Dict(_)), _) => Ok(self.find(whole, &self.key(item)?)?.is_some()),
            (Some(Object::View(View::Keys, dict)), _) => Ok(self.find(dict, &self.key(item)?)?.is_some()),
            (Some(Object::View(View::Items, dict)), _) => {
                if !matches!(self.kind(item), Kind::Tuple | Kind::Row) || self.size(item) != Some(2) {
                    return Ok(false);
                }
                let (dict, pair) = (dict.clone(), self.items(item)?);
                self.has_entry(&dict, &self.key(&pair[0])?, &pair[1], depth)
            }
            (Some(Object::Range(range)), Some(number)) => {
                let (offset, step) = (i128::from(number) - i128::from(range.start), i128::from(range.step));
                Ok(offset % step == 0 && (0..range.size() as i128).contains(&(offset / step)))
            }
            _ if self.size(whole).is_none() => {
                type_error(format!("argument of type '{}' is not iterable", self.type_name(whole)))
            }
            _ => Ok(self.position(whole, item, depth)?.is_some()),
        }
    }

    pub fn position(&mut self, sequence: &Datum, item: &Datum, depth: usize) -> Outcome<Option<usize>> {
        for (index, other) in self.items(sequence)?.iter().enumerate() {
            if self.equals(other, item, depth + 1)? {
                return Ok(Some(index));
            }
        }
        Ok(None)
    }

    /// Sorts a list in place by its keys. It makes the comparisons that CPython 3.11 makes for a short list, since
    /// they decide whether mixed types raise, and in what order a failed sort leaves the list.
    pub fn sort(&mut self, list: &Datum, keys: &Datum, reverse: bool) -> Outcome<()> {
        let (items, keys) = (self.items(list)?, self.items(keys)?);
        let mut places: Vec<usize> = (0..items.len()).collect();
        if reverse {
            places.reverse();
        }
        let outcome = insertion_sort(&mut places, |left, right| {
            self.is_ordered(CmpOp::Lt, &keys[left], &keys[right], 0)
        });
        if reverse {
            places.reverse();
        }
        *self.list_mut(list)? = places.into_iter().map(|place| items[place].clone()).collect();
        outcome
    }
}

fn insertion_sort(items: &mut [usize], mut less: impl FnMut(usize, usize) -> Outcome<bool>) -> Outcome<()> {
    if items.len() < 2 {
        return Ok(());
    }
    let (descends, mut run) = (less(items[1], items[0])?, 2);
    while run < items.len() && less(items[run], items[run - 1])? == descends {
        run += 1;
    }
    if descends {
        items[..run].reverse();
    }
    for next in run..items.len() {
        let (mut low, mut high) = (0, next);
        while low < high {
            let middle = low.midpoint(high);
            if less(items[next], items[middle])? { high = middle } else { low = middle + 1 }
        }
        items[low..=next].rotate_right(1);
    }
    Ok(())
}
