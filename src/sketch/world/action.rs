//! What an actor can do, and which of that is a fault.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Action {
    Step,
    /// Its statement is the one that PostgreSQL cancels to end a deadlock.
    FailAsVictim,
    TimeOut,
    Crash {
        depth: u8,
    },
    Duplicate,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fault {
    Crash = 0,
    Duplicate = 1,
    Delay = 2,
}

impl Action {
    pub fn fault(self) -> Option<Fault> {
        match self {
            Self::Step | Self::FailAsVictim => None,
            Self::TimeOut => Some(Fault::Delay),
            Self::Crash { .. } => Some(Fault::Crash),
            Self::Duplicate => Some(Fault::Duplicate),
        }
    }
}
