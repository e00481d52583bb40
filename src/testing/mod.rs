//! Tests an implementation against a Conseqa model: write cases, run them, and sum up.

pub mod assure;
pub mod cases;
pub mod drive;
