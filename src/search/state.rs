//! The shapes that a state can have.

use std::fmt::Debug;
use std::hash::Hash;

/// A state as plain bits: `u64`, or `[u64; N]` with `N` at least 1. Every bit pattern is legal.
pub trait PackedState: Sealed + Copy + Ord + Hash + Debug + Send + Sync + 'static {}

impl PackedState for u64 {}
impl<const N: usize> PackedState for [u64; N] {}

/// Cannot be named outside the crate, so no other type can be a [`PackedState`].
pub trait Sealed {
    const WORDS: usize;
    fn words(&self) -> &[u64];
    fn from_fn(word: impl Fn(usize) -> u64) -> Self;
}

impl Sealed for u64 {
    const WORDS: usize = 1;

    #[inline]
    fn words(&self) -> &[u64] {
        std::slice::from_ref(self)
    }

    #[inline]
    fn from_fn(word: impl Fn(usize) -> u64) -> Self {
        word(0)
    }
}

impl<const N: usize> Sealed for [u64; N] {
    const WORDS: usize = {
        assert!(N > 0, "a state needs at least one word");
        N
    };

    #[inline]
    fn words(&self) -> &[u64] {
        self
    }

    #[inline]
    fn from_fn(word: impl Fn(usize) -> u64) -> Self {
        std::array::from_fn(word)
    }
}
