//! The gate, its files and the ledger, through the binary.

mod baselines;
mod culprits;
mod durability;
mod formats;
mod git;
mod inputs;
mod ledger;
mod ledger_folder;
mod policy;
mod released;
mod shards;
mod sketches;
#[path = "../support/mod.rs"]
mod support;
mod waivers;

const FUTURE: &str = "2999-12-31";
const PAST: &str = "2001-01-01";

/// One item of a waiver file's list.
fn waiver(id: &str, expires: &str) -> String {
    format!("  - id: {id}\n    actor: payments\n    reason: Keys ship soon.\n    expires: {expires}\n")
}
