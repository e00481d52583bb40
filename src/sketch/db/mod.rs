//! Our copy of PostgreSQL: schemas, planned statements, versions of rows, and locks.
//!
//! It knows nothing of Python or of faults. All state is plain data in a canonical form, so that equal
//! situations compare equal: no transaction ids, no counters, no dead versions.
//!
//! `syntax` reads text, `ddl` builds the `catalog` from it, `plan` turns a statement into a `tree`, and `run` runs
//! that on behalf of a `transaction`.

mod catalog;
mod database;
mod ddl;
mod error;
mod footprint;
pub mod limits;
mod plan;
mod run;
mod sample;
mod scalar;
mod schema;
mod server;
mod syntax;
#[cfg(test)]
mod tests;
mod transaction;
mod tree;
mod types;

pub use catalog::Touch;
pub use database::Database;
pub use error::SqlError;
pub use footprint::{Footprint, Grip, Target, Upheaval, Wanted};
pub use schema::{Parameter, Plan, PlanId, Schema, TableInfo, Tables};
pub use server::{Environment, Reply, Server, query, touched};
pub use transaction::{Level, RowChange, Session, awaited, blockers, held, uncommitted};
