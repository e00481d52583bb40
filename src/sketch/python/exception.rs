//! Exceptions and their classes.

use std::sync::Arc;

use crate::sketch::value::{HoldsSymbols, Value};
use crate::source::Origin;

macro_rules! classes {
    (library: $($ours:ident)*; python: $($theirs:ident)*) => {
        /// The classes that the language itself has; those of the sketch follow.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum Class {
            $($ours,)*
            $($theirs,)*
            Declared(u32),
        }

        impl Class {
            /// `Error` and its subclasses.
            pub(super) const LIBRARY: &[(&str, Self)] = &[$((stringify!($ours), Self::$ours)),*];
            pub(super) const PYTHON: &[(&str, Self)] = &[$((stringify!($theirs), Self::$theirs)),*];

            pub(super) fn name(self, declared: &[Declared]) -> &str {
                match self {
                    $(Self::$ours => stringify!($ours),)*
                    $(Self::$theirs => stringify!($theirs),)*
                    Self::Declared(index) => &declared[index as usize].name,
                }
            }
        }
    };
}

classes! {
    library: Error UniqueViolation CheckViolation NotNullViolation ForeignKeyViolation SerializationFailure
        Deadlock LockNotAvailable Timeout;
    python: Exception TypeError ValueError KeyError IndexError AttributeError ZeroDivisionError NameError
        UnboundLocalError RuntimeError StopIteration InvalidOperation DivisionByZero
}

/// A `class` of the sketch.
#[derive(Clone, Debug)]
pub(super) struct Declared {
    pub name: Arc<str>,
    pub base: Class,
}

impl Class {
    fn base(self, declared: &[Declared]) -> Option<Self> {
        match self {
            Self::Exception => None,
            Self::Declared(index) => Some(declared[index as usize].base),
            Self::UnboundLocalError => Some(Self::NameError),
            Self::DivisionByZero => Some(Self::ZeroDivisionError),
            _ if Self::LIBRARY[1..].iter().any(|(_, class)| *class == self) => Some(Self::Error),
            _ => Some(Self::Exception),
        }
    }

    pub(super) fn is_a(self, other: Self, declared: &[Declared]) -> bool {
        std::iter::successors(Some(self), |class| class.base(declared)).any(|class| class == other)
    }

    /// One of Python's own, which stand for mistakes at run time.
    pub(super) fn is_mistake(self) -> bool {
        Self::PYTHON[1..].iter().any(|(_, class)| *class == self)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Exception {
    pub class: Class,
    pub arguments: Vec<Value>,
    /// A `raise` of the sketch made it.
    pub is_deliberate: bool,
    /// Where it was first raised.
    pub origin: Origin,
}

impl HoldsSymbols for Exception {
    fn visit_symbols(&mut self, visit: &mut dyn FnMut(&mut Value)) {
        self.arguments.visit_symbols(visit);
    }
}
