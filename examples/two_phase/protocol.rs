//! Two-phase commit over a network that never forgets a message, as a transition system.

use disproof::search::TransitionSystem;

/// With `n` managers there are `6^n + 4^n + 2^n` states.
pub struct TwoPhase {
    /// At most [`MAX_MANAGERS`].
    pub managers: u32,
}

/// A state is five sets of managers, each this many bits wide, and then two flags.
pub const MAX_MANAGERS: u32 = 12;

const PREPARED: u32 = 0;
const COMMITTED: u32 = MAX_MANAGERS;
const ABORTED: u32 = 2 * MAX_MANAGERS;
const VOTE_SENT: u32 = 3 * MAX_MANAGERS;
const VOTE_SEEN: u32 = 4 * MAX_MANAGERS;
const COMMIT_SENT: u64 = 1 << (5 * MAX_MANAGERS);
const ABORT_SENT: u64 = COMMIT_SENT << 1;

impl TwoPhase {
    fn everyone(&self) -> u64 {
        (1 << self.managers) - 1
    }

    fn set(&self, state: u64, field: u32) -> u64 {
        (state >> field) & self.everyone()
    }

    /// Calls `step` with the state after each step that is enabled.
    #[inline]
    pub fn steps(&self, state: u64, mut step: impl FnMut(u64)) {
        let set = |field| self.set(state, field);
        let working = self.everyone() & !(set(PREPARED) | set(COMMITTED) | set(ABORTED));
        for manager in members(working) {
            step(state | manager << PREPARED | manager << VOTE_SENT);
            step(state | manager << ABORTED);
        }
        if state & (COMMIT_SENT | ABORT_SENT) == 0 {
            for manager in members(set(VOTE_SENT)) {
                step(state | manager << VOTE_SEEN);
            }
            if set(VOTE_SEEN) == self.everyone() {
                step(state | COMMIT_SENT);
            }
            step(state | ABORT_SENT);
        }
        for (message, outcome) in [(COMMIT_SENT, COMMITTED), (ABORT_SENT, ABORTED)] {
            if state & message != 0 {
                for manager in members(self.everyone()) {
                    step(state & !(manager << PREPARED) | manager << outcome);
                }
            }
        }
    }
}

/// Each bit of `set`, alone.
fn members(mut set: u64) -> impl Iterator<Item = u64> {
    std::iter::from_fn(move || {
        let lowest = set & set.wrapping_neg();
        set ^= lowest;
        (lowest != 0).then_some(lowest)
    })
}

impl TransitionSystem for TwoPhase {
    type State = u64;
    /// The steps need no scratch space.
    type Worker = ();

    fn worker(&self) {}

    fn initial(&self, _: &mut (), out: &mut Vec<u64>) {
        out.push(0);
    }

    fn successors(&self, _: &mut (), state: u64, out: &mut Vec<u64>) {
        self.steps(state, |next| out.push(next));
    }

    /// One manager has committed and another has aborted.
    fn violates(&self, state: u64) -> bool {
        self.set(state, COMMITTED) != 0 && self.set(state, ABORTED) != 0
    }
}
