//! `check`, `replay` and the shell around them, through the binary.

mod check;
mod limits;
mod process;
mod replay;
mod report;
#[path = "../support/mod.rs"]
mod support;
