//! The part of Python that sketches are written in: its compiler, and a machine that pauses at each effect.
//!
//! It knows nothing of SQL or of faults. Whoever runs a [`Machine`] answers its [`Request`]s.
//!
//! `load` reads the files, `compile` turns them into the stack code of `code`, and `machine` runs that on the
//! values of `object`. Built-in functions that iterate are written in `prelude.py`, since a generator may pause.

mod code;
mod compile;
mod datum;
mod exception;
mod library;
pub mod limits;
mod load;
mod machine;
mod object;
mod program;
mod request;
mod role;
#[cfg(test)]
mod tests;

pub use exception::{Class, Exception};
pub use load::Modules;
pub use machine::Machine;
pub use object::{equal, order, repr};
pub use program::{Function, Program, Reach, Signature};
pub use request::{CacheOperation, Failure, Isolation, Observer, Pause, Request};
pub use role::{FunctionId, Mode, Retry, Role};
