//! The faults that a state has used, as the tag in its low bits.

use itertools::Itertools;

use crate::search::layered::TAG_MASK;
use crate::sketch::world::Fault;

pub struct Budgets {
    /// By tag, the faults of each kind. Fewer faults come first.
    used: Vec<[u32; 3]>,
    /// By tag and then by kind of fault.
    next: Vec<[Spent; 3]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spent {
    Tag(u16),
    /// The bounds allow no such fault.
    Refused,
    /// They do, but tags have run out.
    TooMany,
}

impl Budgets {
    pub fn new(bounds: [u32; 3], total: u32) -> Self {
        let allows = |used: &[u32; 3]| {
            (0..3).all(|kind| used[kind] <= bounds[kind]) && used.iter().sum::<u32>() <= total
        };
        let with_sum = |sum: u32| {
            (0..=sum).flat_map(move |first| {
                (0..=sum - first).map(move |second| [first, second, sum - first - second])
            })
        };
        let most = total.min(bounds.iter().sum());
        let used = (0..=most).flat_map(with_sum).filter(allows).take(TAG_MASK as usize + 1).collect_vec();
        let spend = |mut more: [u32; 3], kind: usize| {
            more[kind] += 1;
            match used.iter().position(|&other| other == more) {
                Some(tag) => Spent::Tag(tag as u16),
                None if allows(&more) => Spent::TooMany,
                None => Spent::Refused,
            }
        };
        let next = used.iter().map(|&before| std::array::from_fn(|kind| spend(before, kind))).collect();
        Self { used, next }
    }

    #[inline]
    pub fn spend(&self, tag: u16, fault: Fault) -> Spent {
        self.next[usize::from(tag)][fault as usize]
    }

    #[inline]
    pub fn allows(&self, tag: u16, fault: Fault) -> bool {
        self.spend(tag, fault) != Spent::Refused
    }

    #[inline]
    pub fn is_exhausted(&self, tag: u16) -> bool {
        self.next[usize::from(tag)] == [Spent::Refused; 3]
    }

    pub fn faults(&self, tag: u16) -> u32 {
        self.used[usize::from(tag)].iter().sum()
    }

    #[inline]
    pub fn is_within(&self, tag: u16, other: u16) -> bool {
        let (used, other) = (self.used[usize::from(tag)], self.used[usize::from(other)]);
        (0..3).all(|kind| used[kind] <= other[kind])
    }
}
