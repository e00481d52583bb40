//! An obligation's transition system as a stateright model, for its Explorer.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::net::SocketAddr;
use std::sync::Arc;

use stateright::{Model, Property};

use super::explorable::{Explorable, ExploredState};

const VIOLATION: &str = "VIOLATION";

/// Serves the Explorer until the process ends. `claim` is shown as the property's name.
pub fn serve(system: Explorable, claim: String, address: SocketAddr) {
    Obligation { system: Arc::new(system), claim: claim.leak() }.checker().serve(address);
}

/// The Explorer shows this type's name as that of the model.
struct Obligation {
    system: Arc<Explorable>,
    claim: &'static str,
}

/// The Explorer prints a state with `Debug`, so each one carries the system that can describe it.
#[derive(Clone)]
struct State {
    system: Arc<Explorable>,
    inner: ExploredState,
}

#[derive(Clone, PartialEq)]
struct Step {
    description: String,
    next: State,
}

impl State {
    fn violates(&self) -> bool {
        self.system.violates(&self.inner)
    }
}

impl PartialEq for State {
    fn eq(&self, other: &Self) -> bool {
        self.inner == other.inner
    }
}

impl Hash for State {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.inner.hash(hasher);
    }
}

impl fmt::Debug for State {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.violates() {
            writeln!(out, "{VIOLATION}\n")?;
        }
        out.write_str(&self.system.describe(&self.inner))
    }
}

impl fmt::Debug for Step {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.next.violates() {
            write!(out, "{VIOLATION}: ")?;
        }
        out.write_str(&self.description)
    }
}

impl Obligation {
    fn state(&self, inner: ExploredState) -> State {
        State { system: Arc::clone(&self.system), inner }
    }
}

impl Model for Obligation {
    type State = State;
    type Action = Step;

    fn init_states(&self) -> Vec<State> {
        vec![self.state(self.system.initial())]
    }

    fn actions(&self, state: &State, steps: &mut Vec<Step>) {
        let successors = self.system.next(&state.inner).into_iter();
        steps.extend(successors.map(|(description, next)| Step { description, next: self.state(next) }));
    }

    fn next_state(&self, _: &State, step: Step) -> Option<State> {
        Some(step.next)
    }

    /// With no summary of a step, the Explorer shows the whole state.
    fn format_step(&self, _: &State, _: Step) -> Option<String> {
        None
    }

    fn properties(&self) -> Vec<Property<Self>> {
        vec![Property::always(self.claim, |_, state: &State| !state.violates())]
    }
}
