//! What a step, or all that can follow it, may read and write.

use std::sync::Arc;

use crate::conseqa::system::code::provenance::Known;
use crate::conseqa::system::space::Space;
use crate::conseqa::system::value::Value;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Access {
    pub space: Space,
    /// The leading parts of the key, where the actor's payload fixes them. All that leads to the access shares it.
    pub key: Arc<[Option<Known>]>,
    pub write: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Footprint {
    /// Sorted, with one access for each space and key.
    accesses: Vec<Access>,
    touched: u64,
    written: u64,
}

/// A footprint, and the payload that gives its keys their values.
#[derive(Clone, Copy)]
pub struct Placed<'a> {
    pub footprint: &'a Footprint,
    pub payload: &'a [Value],
}

impl Footprint {
    pub fn add(&mut self, space: Space, mut key: Vec<Option<Known>>, write: bool) {
        key.truncate(key.iter().rposition(Option::is_some).map_or(0, |last| last + 1));
        self.include(&Access { space, key: key.into(), write });
    }

    fn include(&mut self, access: &Access) {
        let Access { space, ref key, write } = *access;
        self.touched |= space.bit();
        self.written |= if write { space.bit() } else { 0 };
        match self.accesses.binary_search_by(|known| (known.space, &known.key).cmp(&(space, key))) {
            Ok(at) => self.accesses[at].write |= write,
            Err(at) => self.accesses.insert(at, access.clone()),
        }
    }

    pub fn absorb(&mut self, other: &Self) {
        // The small one goes into the large one, since what lies downstream can be as large as the model.
        if self.accesses.len() < other.accesses.len() {
            let own = std::mem::replace(self, other.clone());
            return self.absorb(&own);
        }
        other.accesses.iter().for_each(|access| self.include(access));
    }

    /// Adds a consumer's footprint, as seen by the attempt that sends it a payload.
    pub fn absorb_through(&mut self, other: &Self, sent: Option<&[Option<Known>]>) {
        for access in &other.accesses {
            let key = access.key.iter().map(|part| part.as_ref()?.through(sent?));
            if key.clone().eq(access.key.iter().cloned()) {
                self.include(access);
            } else {
                self.add(access.space, key.collect(), access.write);
            }
        }
    }

    /// Grows whenever the footprint does.
    pub fn size(&self) -> usize {
        self.accesses.iter().map(|access| 1 + usize::from(access.write)).sum()
    }

    fn within(&self, space: Space) -> impl Iterator<Item = &Access> {
        let from = self.accesses.partition_point(|access| access.space < space);
        self.accesses[from..].iter().take_while(move |access| access.space == space)
    }

    pub fn touches(&self, space: Space) -> bool {
        self.touched & space.bit() != 0 && self.within(space).next().is_some()
    }

    pub fn has_made_keys(&self) -> bool {
        self.accesses.iter().flat_map(|access| access.key.iter().flatten()).any(|part| match part {
            Known::Const(value) => value.is_opaque(),
            Known::Slot(_) => false,
            Known::Tagged(..) => true,
        })
    }

    pub fn writes(&self, space: Space) -> bool {
        self.within(space).any(|access| access.write)
    }
}

impl Placed<'_> {
    /// The one definition of a conflict: both may touch one thing, and at least one writes it.
    pub fn conflicts(self, other: Self) -> bool {
        self.conflicts_where(other, |_| true)
    }

    pub fn conflicts_beside(self, other: Self, ignored: Space) -> bool {
        self.conflicts_where(other, |space| space != ignored)
    }

    fn conflicts_where(self, other: Self, counts: impl Fn(Space) -> bool) -> bool {
        let (a, b) = (self.footprint, other.footprint);
        let shared = a.written & b.touched | a.touched & b.written;
        let clash = |mine: &Access, theirs: &Access| {
            (mine.write || theirs.write) && self.keys_may_meet(mine, other, theirs)
        };
        let mut candidates =
            a.accesses.iter().filter(|mine| mine.space.bit() & shared != 0 && counts(mine.space));
        shared != 0 && candidates.any(|mine| b.within(mine.space).any(|theirs| clash(mine, theirs)))
    }

    /// Whether both may touch one thing in the space, if only to read it.
    pub fn meets(self, other: Self, space: Space) -> bool {
        let mut mine = self.footprint.within(space);
        mine.any(|mine| other.footprint.within(space).any(|theirs| self.keys_may_meet(mine, other, theirs)))
    }

    fn keys_may_meet(self, mine: &Access, other: Self, theirs: &Access) -> bool {
        mine.key.iter().zip(&*theirs.key).all(|parts| match parts {
            (Some(mine), Some(theirs)) => mine.value(self.payload) == theirs.value(other.payload),
            _ => true,
        })
    }

    pub fn may_touch(self, space: Space, key: &[Value]) -> bool {
        self.allows(space, key, false)
    }

    pub fn allows(self, space: Space, key: &[Value], write: bool) -> bool {
        let differs = |(part, value): (&Option<Known>, &Value)| {
            part.as_ref().is_some_and(|part| part.value(self.payload) != *value)
        };
        let covers = |access: &Access| access.write >= write && !access.key.iter().zip(key).any(differs);
        self.footprint.touched & space.bit() != 0 && self.footprint.within(space).any(covers)
    }
}
