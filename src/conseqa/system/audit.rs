//! In test builds, notes what a step really touches, so that `reduce/audit.rs` can hold it to its footprint.
//! In other builds all of this compiles to nothing.

use std::cell::RefCell;

use super::space::Space;
use super::value::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Read,
    /// It makes an entry that was not there.
    Create,
    Write,
}

/// A key of `NONE` stands for some key of the space.
pub type Access = (Space, Value, Mode);

thread_local! {
    /// `None` while nothing is recorded.
    static ACCESSES: RefCell<Option<Vec<Access>>> = const { RefCell::new(None) };
}

#[inline]
pub fn touch(space: Space, key: Value, mode: Mode) {
    if cfg!(test) {
        ACCESSES.with_borrow_mut(|accesses| accesses.iter_mut().for_each(|all| all.push((space, key, mode))));
    }
}

/// Goes on recording into `accesses`, or stops, and gives what was recorded so far.
#[inline]
pub fn exchange(accesses: Option<Vec<Access>>) -> Option<Vec<Access>> {
    if cfg!(test) { ACCESSES.replace(accesses) } else { None }
}

/// For work whose accesses are answered for in another way.
#[inline]
pub fn unrecorded<T>(work: impl FnOnce() -> T) -> T {
    let accesses = exchange(None);
    let done = work();
    exchange(accesses);
    done
}

/// A step acts on this value, so the slice must have kept it.
#[inline]
#[track_caller]
pub fn live(value: Value) -> Value {
    assert!(!cfg!(test) || value != Value::DEAD, "a step uses a value that its slice left out");
    value
}
