//! Traces: from a route through the states to an execution, from that to a short one, and from that to words.
//!
//! Every execution here is played one step at a time with no reduction, so no trace rests on one.

mod conclude;
mod follow;
mod items;
mod names;
mod narrate;
mod phrases;
mod player;
mod saved;
mod shrink;
pub mod token;
mod wander;

pub use conclude::{culprit, tell, tell_so_far};
pub use follow::{follow, follow_from};
pub use narrate::Narrator;
pub use player::{Execution, Goal, Move, Player};
pub use saved::{Retraced, retrace, retrace_as_far};
pub use shrink::shrink;
pub use wander::{Dice, wander};
