//! Findings in each format that we write, one file per format.

pub mod mermaid;
mod sequence;
pub mod style;
