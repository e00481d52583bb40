//! Symbolic values, and the table that stores compound ones.

use bytemuck::{Pod, Zeroable};
use smallvec::SmallVec;

use crate::search::{Interner, Local};

/// A value in one word. A compound is named by a hash of its content, so nothing about a value depends
/// on thread timing. [`Terms`] checks every such name against the content, which keeps equality exact.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Pod, Zeroable)]
#[repr(transparent)]
pub struct Value(u64);

/// A short list of values, on the stack.
pub type Row = SmallVec<[Value; 16]>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Special,
    Int,
    /// An index into the model's strings and large integers.
    Literal,
    /// One of the few values that stimuli draw for a sort of key.
    Atom,
    /// A field of one stimulus, equal to nothing else.
    Own,
    Tuple,
    /// `[head, arguments]`: one field made at one site.
    Derived,
    /// `[head, identity]`: a field of a row that was there from the start.
    Initial,
    /// `[values...]`, sorted: one field of several rows.
    Several,
}

const KINDS: [Kind; 9] = [
    Kind::Special,
    Kind::Int,
    Kind::Literal,
    Kind::Atom,
    Kind::Own,
    Kind::Tuple,
    Kind::Derived,
    Kind::Initial,
    Kind::Several,
];
const BODY_BITS: u32 = 60;
const BODY: u64 = (1 << BODY_BITS) - 1;
const HALF_BITS: u32 = 32;

impl Value {
    /// No value at all; also the empty tuple.
    pub const NONE: Self = Self(0);
    pub const ABSENT: Self = Self(1);
    /// Stands for a value that nothing in the slice can observe.
    pub const DEAD: Self = Self(2);
    pub const FALSE: Self = Self(3);
    pub const TRUE: Self = Self(4);

    const fn new(kind: Kind, body: u64) -> Self {
        Self((kind as u64) << BODY_BITS | body & BODY)
    }

    pub fn kind(self) -> Kind {
        KINDS[(self.0 >> BODY_BITS) as usize]
    }

    pub fn bool(value: bool) -> Self {
        if value { Self::TRUE } else { Self::FALSE }
    }

    /// `None` if the integer needs more bits than a value has.
    pub fn int(value: i64) -> Option<Self> {
        let packed = Self::new(Kind::Int, value as u64);
        (packed.as_int() == Some(value)).then_some(packed)
    }

    pub fn as_int(self) -> Option<i64> {
        (self.kind() == Kind::Int).then_some((self.0 << (64 - BODY_BITS)) as i64 >> (64 - BODY_BITS))
    }

    /// An index or a count.
    pub const fn number(value: usize) -> Self {
        Self::new(Kind::Int, value as u64)
    }

    /// The inverse of [`Value::number`] and [`Value::literal`]; 0 for `NONE`.
    pub fn index(self) -> usize {
        (self.0 & BODY) as usize
    }

    pub fn literal(index: usize) -> Self {
        Self::new(Kind::Literal, index as u64)
    }

    pub fn atom(sort: usize, ordinal: usize) -> Self {
        Self::new(Kind::Atom, (ordinal as u64) << HALF_BITS | sort as u64)
    }

    pub fn own(sort: usize, ordinal: usize) -> Self {
        Self::new(Kind::Own, (ordinal as u64) << HALF_BITS | sort as u64)
    }

    /// The sort and ordinal of an atom or of a stimulus's own value.
    pub fn halves(self) -> (usize, usize) {
        (self.0 as u32 as usize, self.index() >> HALF_BITS)
    }

    /// The name of a compound, without storing it.
    pub fn compound(kind: Kind, parts: &[Value]) -> Self {
        if parts.is_empty() { Self::NONE } else { Self::new(kind, digest(bytemuck::cast_slice(parts))) }
    }

    pub fn is_compound(self) -> bool {
        self.0 >> BODY_BITS >= Kind::Tuple as u64
    }

    /// The model does not say which value this is, so a test on it may go either way.
    pub fn is_opaque(self) -> bool {
        self.0 >> BODY_BITS >= Kind::Derived as u64
    }

    pub fn is_true(self) -> bool {
        self == Self::TRUE
    }

    pub fn is_none(self) -> bool {
        self == Self::NONE
    }
}

/// A hash that is the same on every machine and in every run.
pub fn digest(words: &[u64]) -> u64 {
    let fold = |state: u64, &[first, second]: &[u64; 2]| {
        let product = u128::from(first ^ 0x9e37_79b9_7f4a_7c15) * u128::from(second ^ state);
        ((product >> 64) as u64 ^ product as u64).wrapping_add(state.rotate_left(23))
    };
    let (pairs, odd) = words.as_chunks();
    let state = pairs.iter().fold(0x243f_6a88_85a3_08d3, fold);
    let state = fold(state, &[odd.first().copied().unwrap_or(0), words.len() as u64]);
    fold(state, &[0x1319_8a2e_0370_7344, 0])
}

/// The compounds of one search, shared by its threads. Each is stored as its name and then its parts.
pub struct TermTable(Interner);

impl TermTable {
    pub fn new() -> Self {
        Self(Interner::new())
    }

    pub fn open(&self) -> Terms<'_> {
        Terms { table: &self.0, local: self.0.local(), recent: Box::new([(Value::NONE, &[]); RECENT]) }
    }
}

const RECENT: usize = 1024;

/// One thread's view of a [`TermTable`].
pub struct Terms<'t> {
    table: &'t Interner,
    local: Local,
    recent: Box<[(Value, &'t [Value]); RECENT]>,
}

impl<'t> Terms<'t> {
    pub fn make(&mut self, kind: Kind, parts: &[Value]) -> Value {
        let name = Value::compound(kind, parts);
        let (known, mut stored) = self.recent[name.index() % RECENT];
        if name.is_none() {
            return name;
        }
        if known != name {
            stored = self.store(name, parts);
        }
        let differences = stored.iter().zip(parts).fold(0, |bits, (a, b)| bits | a.0 ^ b.0);
        assert!(differences == 0 && stored.len() == parts.len(), "two different values have one hash");
        name
    }

    #[inline(never)]
    fn store(&mut self, name: Value, parts: &[Value]) -> &'t [Value] {
        let words = || [name].iter().chain(parts).map(|value| value.0).collect::<SmallVec<[u64; 64]>>();
        let id = self.table.intern_by(&mut self.local, name.0, |stored| stored[0] == name.0, words);
        self.note(name, id)
    }

    #[inline(never)]
    fn fetch(&mut self, name: Value) -> &'t [Value] {
        let id = self.table.intern_by(
            &mut self.local,
            name.0,
            |stored| stored[0] == name.0,
            || -> [u64; 0] { unreachable!("a compound is made before it is read") },
        );
        self.note(name, id)
    }

    fn note(&mut self, name: Value, id: u32) -> &'t [Value] {
        let parts = bytemuck::cast_slice(&self.table.get(id)[1..]);
        self.recent[name.index() % RECENT] = (name, parts);
        parts
    }

    pub fn tuple(&mut self, parts: &[Value]) -> Value {
        self.make(Kind::Tuple, parts)
    }

    /// Empty for a value that is no compound.
    #[inline]
    pub fn parts(&mut self, value: Value) -> &'t [Value] {
        if !value.is_compound() {
            return &[];
        }
        match self.recent[value.index() % RECENT] {
            (known, parts) if known == value => parts,
            _ => self.fetch(value),
        }
    }

    /// A tuple read as a list of records.
    pub fn records<T: Pod>(&mut self, list: Value) -> &'t [T] {
        bytemuck::cast_slice(self.parts(list))
    }

    pub fn list<T: Pod>(&mut self, records: &[T]) -> Value {
        self.tuple(bytemuck::cast_slice(records))
    }

    pub fn push<T: Pod>(&mut self, list: Value, record: T) -> Value {
        self.append(list, bytemuck::cast_slice(&[record]))
    }

    pub fn append(&mut self, list: Value, record: &[Value]) -> Value {
        let mut parts: SmallVec<[Value; 64]> = SmallVec::from_slice(self.parts(list));
        parts.extend_from_slice(record);
        self.tuple(&parts)
    }

    /// Adds a record to a list that is kept sorted and without repeats.
    pub fn include<T: Pod + Ord>(&mut self, set: Value, record: T) -> Value {
        let records = self.records::<T>(set);
        if records.contains(&record) {
            return set;
        }
        let mut records: SmallVec<[T; 8]> = SmallVec::from_slice(records);
        records.insert(records.partition_point(|other| *other < record), record);
        self.list(&records)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integers_round_trip_or_are_refused() {
        for value in [0, 1, -1, (1 << 59) - 1, -(1 << 59)] {
            assert_eq!(Value::int(value).and_then(Value::as_int), Some(value));
        }
        assert_eq!(Value::int(1 << 59), None);
        assert_eq!(Value::int(i64::MIN), None);
    }

    #[test]
    fn a_compound_made_on_one_thread_is_read_on_another() {
        let table = TermTable::new();
        let parts = [Value::atom(1, 2), Value::TRUE];
        let made = std::thread::scope(|scope| scope.spawn(|| table.open().tuple(&parts)).join().unwrap());
        assert_eq!(table.open().parts(made), parts);
        assert_ne!(made, table.open().tuple(&[parts[1], parts[0]]));
    }
}
