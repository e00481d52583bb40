//! What the explorer's page is told. `viewer/src/types.d.ts` gives the same shapes.

use serde::Serialize;

use super::player::{Frame, Player, frame};
use crate::finding::ClaimId;
use crate::finding::trace::{Bounds, Step, Trace};

#[derive(Clone, Serialize)]
pub struct Setting {
    /// Of the model and the bounds, on which the meaning of a path depends.
    pub digest: String,
    pub bounds: Bounds,
    pub assumes_worst: bool,
    pub claims: Vec<ClaimId>,
    /// A walk can watch all the claims at once.
    pub joint: bool,
    pub saved: Vec<Saved>,
}

#[derive(Clone, Serialize)]
pub struct Saved {
    pub name: String,
    pub claim: ClaimId,
    pub path: String,
    /// Why it no longer violates.
    pub note: Option<String>,
}

#[derive(Serialize)]
pub struct Walk<'a> {
    trace: Player<'a>,
    /// How many of the trace's steps come before the ways.
    step: usize,
    violates: Option<&'a ClaimId>,
    ways: Vec<Way<'a>>,
    note: Option<String>,
}

#[derive(Serialize)]
pub struct Way<'a> {
    path: String,
    frames: Vec<Frame<'a>>,
    violates: Option<&'a ClaimId>,
    assumes: bool,
}

#[derive(Serialize)]
pub struct Sought {
    pub path: Option<String>,
    pub message: String,
}

impl<'a> Walk<'a> {
    pub fn new(
        trace: &'a Trace,
        step: usize,
        violates: Option<&'a ClaimId>,
        ways: Vec<Way<'a>>,
        note: Option<String>,
    ) -> Self {
        Self { trace: Player::of_trace(trace), step, violates, ways, note }
    }
}

impl<'a> Way<'a> {
    pub fn new(path: String, steps: &'a [Step], violates: Option<&'a ClaimId>, assumes: bool) -> Self {
        Self { path, frames: steps.iter().map(|step| frame(step, false, false)).collect(), violates, assumes }
    }
}
