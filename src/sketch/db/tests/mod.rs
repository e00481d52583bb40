//! Scripts of several sessions, which need no server, and an attack with a real one.

mod attack;
mod copy;
mod script;
mod step;
