//! Findings in each format that we write, one file per format.

pub mod earlier;
pub mod html;
pub mod itf;
pub mod json;
pub mod junit;
pub mod ledger;
pub mod markdown;
pub mod mermaid;
pub mod report;
pub mod sarif;
mod sequence;
pub mod style;
pub mod terminal;
pub mod words;
