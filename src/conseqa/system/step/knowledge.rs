//! What an execution has decided about opaque values. Values decided equal are one value everywhere.

use rustc_hash::FxHashMap;

use super::{Halt, Step, Stepper};
use crate::conseqa::model::Literal;
use crate::conseqa::system::audit;
use crate::conseqa::system::code::Code;
use crate::conseqa::system::space::Space;
use crate::conseqa::system::value::{Kind, Row, Value};
use crate::conseqa::system::world::Entry;

impl Code<'_> {
    /// How a literal, an atom or a stimulus's own value reads.
    pub fn plain_text(&self, value: Value) -> Option<String> {
        let (sort, ordinal) = value.halves();
        Some(match value.kind() {
            Kind::Special if value == Value::TRUE || value == Value::FALSE => {
                (value == Value::TRUE).to_string()
            }
            Kind::Special => "absent".to_owned(),
            Kind::Int => value.as_int()?.to_string(),
            Kind::Literal => match &self.names.literals[value.index()] {
                Literal::String(text) => format!("\"{text}\""),
                Literal::Int(number) => number.to_string(),
                Literal::Bool(truth) => truth.to_string(),
            },
            Kind::Atom | Kind::Own => format!("{}#{}", self.sort_word(sort), ordinal + 1),
            _ => return None,
        })
    }

    /// `order` for the sort of `order_id`, unless another sort has that name.
    pub fn sort_word(&self, sort: usize) -> &str {
        let name = &self.layouts.sorts[sort].name;
        let short = name.strip_suffix("_id").filter(|short| !short.is_empty());
        short.filter(|short| self.layouts.sorts.iter().all(|other| other.name != *short)).unwrap_or(name)
    }
}

impl Stepper<'_> {
    /// Makes an opaque value, or finds what it was decided to be.
    pub fn opaque(&mut self, kind: Kind, parts: &[Value]) -> Value {
        let made = self.terms.make(kind, parts);
        match self.world.memory.first() {
            Some(first) if first.space == Space::EQUAL => {
                Some(self.world.get(Space::EQUAL, made)).filter(|known| !known.is_none()).unwrap_or(made)
            }
            _ => made,
        }
    }

    fn pair(&mut self, a: Value, b: Value) -> Value {
        self.terms.tuple(&[a.min(b), a.max(b)])
    }

    pub fn known_apart(&mut self, a: Value, b: Value) -> bool {
        !self.world.get(Space::UNEQUAL, Value::compound(Kind::Tuple, &[a.min(b), a.max(b)])).is_none()
    }

    /// Holds the execution to a difference that it has acted on.
    pub fn keep_apart(&mut self, a: Value, b: Value) {
        if a.is_opaque() || b.is_opaque() {
            let pair = self.pair(a, b);
            self.world.set(Space::UNEQUAL, pair, Value::TRUE);
        }
    }

    fn describe(&mut self, value: Value) -> String {
        match (self.code.plain_text(value), value.kind()) {
            (Some(text), _) => text,
            (None, Kind::Several) => "the value of several rows".to_owned(),
            (None, kind) => {
                let head = &self.code.names.heads[self.terms.parts(value)[0].index()].1;
                format!("the {}{}", if kind == Kind::Initial { "initial " } else { "" }, head.name)
            }
        }
    }

    /// Decides whether two different values, of which one is opaque, are equal. It returns only if not.
    pub fn decide_apart(&mut self, a: Value, b: Value) -> Step {
        if self.known_apart(a, b) {
            return Ok(());
        }
        let (from, to) = if (self.height(a), a) > (self.height(b), b) { (a, b) } else { (b, a) };
        if self.flip(|me| format!("{} is {}", me.describe(from), me.describe(to)))? {
            return Err(Halt::Unify(from, to));
        }
        self.keep_apart(a, b);
        Ok(())
    }

    /// Decides which of some values an opaque one is.
    pub fn decide_among<T>(
        &mut self,
        value: Value,
        count: usize,
        option: impl Fn(usize) -> Value,
    ) -> Step<T> {
        let text = |me: &Self, at| me.code.plain_text(option(at)).unwrap_or_default();
        let taken = self.choose(count, |me| me.describe(value), text)?;
        Err(Halt::Unify(value, option(taken)))
    }

    /// A position as a number; `None` if it is not one.
    pub fn rank(&mut self, value: Value) -> Step<Option<i64>> {
        if audit::live(value).is_opaque() {
            return self.decide_among(value, self.slice.bounds.requests as usize, |at| Value::number(at + 1));
        }
        Ok(value.as_int())
    }

    /// Equality as a selector or a guard sees it.
    pub fn stored_equal(&mut self, stored: Value, wanted: Value) -> Step<bool> {
        if audit::live(stored) == Value::ABSENT || wanted == Value::ABSENT {
            return Ok(false);
        }
        let may_match = |a: Value, b: Value| a.kind() == Kind::Initial && !b.is_opaque();
        if may_match(stored, wanted) || may_match(wanted, stored) {
            self.decide_apart(stored, wanted)?;
        } else if stored != wanted {
            self.keep_apart(stored, wanted);
        }
        Ok(stored == wanted)
    }

    /// A value is replaced by a lower one, so it is never replaced by one that holds it.
    fn height(&mut self, value: Value) -> usize {
        let mut heights = FxHashMap::default();
        self.height_within(value, &mut heights)
    }

    fn height_within(&mut self, value: Value, heights: &mut FxHashMap<Value, usize>) -> usize {
        if let Some(&height) = heights.get(&value) {
            return height;
        }
        let parts = self.terms.parts(value);
        let height = parts.iter().map(|&part| self.height_within(part, heights) + 1).max().unwrap_or(0);
        heights.insert(value, height);
        height
    }

    /// Replaces `from` with `to` in the whole state. It fails if the execution has told the two apart.
    pub(super) fn unify(&mut self, from: Value, to: Value) -> Step {
        let mut done: FxHashMap<Value, Value> = FxHashMap::from_iter([(from, to)]);
        let mut world = std::mem::take(&mut self.world);
        let before: Vec<[Value; 2]> = world.jobs.iter().map(|job| [job.queue, job.message]).collect();
        let known = world.entries(Space::EQUAL).iter().map(|entry| (entry.key, entry.value));
        let mut equal: Vec<(Value, Value)> = known.collect();
        for (key, value) in &mut equal {
            (*key, *value) = (self.rewrite(*key, &mut done, &[]), self.rewrite(*value, &mut done, &[]));
        }
        equal.push((from, to));
        done.retain(|value, _| *value == from);
        world.values_mut().for_each(|value| *value = self.rewrite(*value, &mut done, &equal));
        world.memory.retain(|entry| entry.space != Space::EQUAL);
        world.memory.extend(equal.iter().map(|&(key, value)| Entry { space: Space::EQUAL, key, value }));
        let mut consistent = true;
        for entry in world.memory.iter_mut().filter(|entry| entry.space == Space::UNEQUAL) {
            let pair = self.terms.parts(entry.key);
            consistent &= pair[0] != pair[1];
            entry.key = self.pair(pair[0], pair[1]);
        }
        world.memory.sort_unstable();
        world.memory.dedup_by(|a, b| a == b && a.space == Space::UNEQUAL);
        consistent &=
            world.memory.windows(2).all(|two| (two[0].space, two[0].key) != (two[1].space, two[1].key));
        for (a, b, part) in itertools::iproduct!(0..before.len(), 0..before.len(), 0..2) {
            let after = |job: usize| [world.jobs[job].queue, world.jobs[job].message][part];
            consistent &= before[a][part] == before[b][part] || after(a) != after(b);
        }
        self.world = world;
        if consistent { Ok(()) } else { Err(Halt::Inconsistent) }
    }

    fn rewrite(
        &mut self,
        value: Value,
        done: &mut FxHashMap<Value, Value>,
        equal: &[(Value, Value)],
    ) -> Value {
        if !value.is_compound() {
            return value;
        }
        if let Some(&rewritten) = done.get(&value) {
            return rewritten;
        }
        let mut parts: Row =
            self.terms.parts(value).iter().map(|&part| self.rewrite(part, done, equal)).collect();
        if value.kind() == Kind::Several {
            parts.sort_unstable();
        }
        let made = self.terms.make(value.kind(), &parts);
        let rewritten = equal.iter().find(|(key, _)| *key == made).map_or(made, |(_, known)| *known);
        done.insert(value, rewritten);
        rewritten
    }
}
