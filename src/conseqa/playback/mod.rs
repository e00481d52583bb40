//! From the path that a search found to a trace in the user's words, and from a trace back to an execution.

mod conclusion;
mod cycles;
mod hints;
mod narrate;
mod player;
mod premises;
mod script;
mod shrink;
mod snapshot;
mod wording;

pub use narrate::narrate;
pub use player::{Manner, Player, Stray};
pub use script::{Move, place_of, script_of};
pub use shrink::{choose_open_flags, shrink, without_terminals};
