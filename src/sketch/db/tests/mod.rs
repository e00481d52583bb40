//! Scripts of several sessions, which need no server, and an attack with a real one.

mod attack;
mod copy;
mod generate;
mod properties;
mod script;
mod step;
