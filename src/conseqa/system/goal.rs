//! What one search looks for. Each property and hazard implements [`Property`] in a file of `property/`.

use super::code::Code;
use super::code::ir::HandlerId;
use super::event::Event;
use super::fact::Owner;
use super::slice::Slice;
use super::step::{Step, Stepper};
use super::world::World;
use crate::finding::Hazard;
use crate::finding::trace::Bounds;

pub type Goal = Box<dyn Property>;

pub trait Property: Send + Sync {
    /// `None` for a requirement.
    fn hazard(&self) -> Option<HazardClaim> {
        None
    }

    /// The handlers whose attempts it is about. A hazard with none cannot happen.
    fn subjects(&self, code: &Code<'_>) -> Vec<HandlerId>;

    /// Adds to a slice, which holds the subjects, the steps and values that the monitor needs.
    fn watch(&self, slice: &mut Slice<'_>, subjects: &[HandlerId]);

    /// False only if no execution of the slice, of any size, is a violation.
    fn can_violate(&self, _slice: &Slice<'_>, _subjects: &[HandlerId]) -> bool {
        true
    }

    /// A goal that is cheaper to search for, and that every violation of this one violates too.
    fn screen(&self, _code: &Code<'_>) -> Option<Goal> {
        None
    }

    /// Whether violations can differ in their culprit. The monitor must then go on past one that is excused.
    fn has_many_culprits(&self) -> bool {
        false
    }

    fn touches(&self) -> Touches;

    /// The monitor: it keeps what it needs in the state, and flags a violation.
    fn observe(&self, step: &mut Stepper<'_>, event: Event) -> Step;

    /// How many commits the monitor has put in order so far.
    fn history_length(&self, _step: &mut Stepper<'_>) -> usize {
        0
    }

    /// Whether a violation can still come, once no further attempt can be interrupted.
    fn outlasts_interruptions(&self, _step: &mut Stepper<'_>, _world: &World) -> bool {
        true
    }

    /// Whether a violation can still come, once no subject can take another step.
    fn outlasts_subjects(&self, _step: &mut Stepper<'_>, _world: &World) -> bool {
        true
    }

    /// What a search must reach to be more than vacuous, and what to do if it does not.
    fn situation(&self, _bounds: Bounds) -> (&'static str, &'static str) {
        ("an attempt that could cause it", "Raise --requests")
    }
}

pub struct HazardClaim {
    pub kind: Hazard,
    pub subject: Owner,
    /// Words the claim, given the subject's name.
    pub text: fn(&str) -> String,
}

/// What a monitor reacts to, apart from the steps that it marks in its slice. The reductions rely on this.
#[derive(Clone, Copy, Default)]
pub struct Touches {
    pub notes: Notes,
    /// The order of two events matters. A monitor that looks for a pair finds it in either order.
    pub ordered: bool,
    /// It also hears of attempts that are not subjects.
    pub others: bool,
    /// The moments at which a subject's message arrives, and at which its attempt starts and ends.
    pub deliveries: bool,
    pub starts: bool,
    pub endings: bool,
    /// It hears of each statement, and keeps what it learns with the attempt.
    pub statements: bool,
    /// It learns something from an attempt that crashes before its first step.
    pub empty_attempts: bool,
    /// It runs past statements again, so no row may be forgotten.
    pub old_rows: bool,
}

/// What a monitor files its notes under.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Notes {
    /// The key that it gave each subject in the slice.
    #[default]
    ByKey,
    /// The key of the subject that the work descends from.
    ByClass,
    /// The identity of what is sent to this channel.
    ByIdentity(Owner),
    /// The steps of a violation conflict on rows or locks anyway, and the last is a subject's.
    ThroughStorage,
}
