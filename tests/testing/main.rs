//! `cases`, `drive` and `assure`, with drivers that are shell scripts. `.ci/examples` runs real services.

#[path = "../support/mod.rs"]
mod support;

mod assure;
mod cases;
#[cfg(unix)]
mod drive;

use support::Scratch;

const CHARGE: &str = "oblig.charge_card.idempotency.0";
const RESERVE: &str = "oblig.place_order.idempotency.0";
const RESTOCK: &str = "oblig.restock.add_stock.transaction_serializability.0";

/// A folder with this model of `models/` as `model.yaml`.
fn with_model(name: &str) -> Scratch {
    let here = Scratch::new();
    here.copy(&format!("models/{name}.yaml"), "model.yaml");
    here
}

/// Runs a command on `model.yaml`. One request is enough for proofs and for the traces that these tests use.
fn on_model(here: &Scratch, command: &str, flags: &[&str]) -> support::Run {
    here.run(&[&[command, "model.yaml", "--requests", "1"], flags].concat())
}
