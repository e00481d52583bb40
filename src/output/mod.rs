//! Findings in each format that we write, one file per format.

pub mod style;
