//! Replays saved traces. A renaming stops one just as a repair does, so its claim is then searched again.

use super::{CheckError, Checkable, Options, check, ids};
use crate::finding::trace::{Bounds, Trace};
use crate::finding::{ClaimId, Cutoff, Finding, Outcome, Replay, Replayed};

pub struct Replayer<'a> {
    model: &'a dyn Checkable,
    /// For their limits.
    options: &'a Options,
    requirements: Vec<Finding>,
    ids: Option<Vec<ClaimId>>,
}

impl<'a> Replayer<'a> {
    pub fn new(model: &'a dyn Checkable, options: &'a Options) -> Self {
        Self { model, options, requirements: model.requirements(), ids: None }
    }

    pub fn replay(&mut self, saved: &Trace) -> Result<Replayed, CheckError> {
        let replay = self.model.replay(saved)?;
        let (another, cutoff) = match replay {
            Replay::Violates(_) => (None, None),
            _ => self.search(saved)?,
        };
        Ok(Replayed { replay, another, cutoff })
    }

    fn search(&mut self, saved: &Trace) -> Result<(Option<Trace>, Option<Cutoff>), CheckError> {
        let id = self.todays_id(saved);
        if self.ids.is_none() {
            self.ids = Some(ids(self.model)?);
        }
        // A hazard that nothing in the model can cause is not listed.
        if id.is_hazard() && self.ids.iter().flatten().all(|known| *known != id) {
            return Ok((None, None));
        }
        let Bounds { requests, keys, .. } = saved.bounds;
        let bounds = Bounds { requests: requests.clamp(1, Bounds::MAX), keys: keys.max(1), ..saved.bounds };
        let findings =
            check(self.model, &Options { only: vec![id.to_string()], bounds, ..self.options.clone() })?;
        let Some(finding) = findings.results.into_iter().find(|finding| finding.id == id) else {
            return Ok((None, None));
        };
        let is_open = finding.outcome == Outcome::Incomplete || finding.cut_short;
        // No design could be rid of a trace that is beyond the format, so it counts only against its like.
        let counts = |trace: &Trace| !trace.is_beyond_the_format() || saved.is_beyond_the_format();
        let another = finding.traces.into_iter().find(counts);
        let cutoff = findings.cutoff.filter(|_| is_open && another.is_none());
        Ok((another, cutoff))
    }

    /// An id's last part shifts when a requirement is put before it, so the key has the last word.
    fn todays_id(&self, saved: &Trace) -> ClaimId {
        let same_key = |now: &&Finding| {
            saved.key.is_some() && now.key == saved.key && now.id.family() == saved.obligation.family()
        };
        let best = self.requirements.iter().filter(same_key).min_by_key(|now| now.id != saved.obligation);
        best.map_or(&saved.obligation, |now| &now.id).clone()
    }
}
