//! Versions, cursors and fences: each such field has one role, and no ordinary write touches it.

use std::collections::BTreeMap;

use crate::conseqa::model::{CursorRule, ObjectId, Path};
use crate::conseqa::read::problems::Problems;
use crate::source::Diagnostic;
use crate::source::Origin;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Version,
    Cursor(CursorRule),
    Fence,
}

impl Role {
    fn noun(self) -> &'static str {
        match self {
            Self::Version => "a version",
            Self::Cursor(CursorRule::Successor) => "a `successor` cursor",
            Self::Cursor(CursorRule::MonotonicAfter) => "a `monotonic_after` cursor",
            Self::Fence => "a fence",
        }
    }
}

/// Paths here have every fragment followed, so that a field has one name.
#[derive(Default)]
pub struct Roles {
    given: BTreeMap<(ObjectId, Path), (Role, Origin)>,
    writes: Vec<((ObjectId, Path), Origin)>,
}

impl Roles {
    pub fn give(
        &mut self,
        object: ObjectId,
        path: Path,
        role: Role,
        origin: Origin,
        problems: &mut Problems,
    ) {
        let (first, first_origin) = *self.given.entry((object, path.clone())).or_insert((role, origin));
        if first != role {
            let message = format!("`{path}` is {}, so it cannot also be {}", first.noun(), role.noun());
            problems.object(Diagnostic::new(origin, message).related(first_origin, "its other role"));
        }
    }

    pub fn note_write(&mut self, object: ObjectId, path: Path, origin: Origin) {
        self.writes.push(((object, path), origin));
    }

    pub fn check_writes(&self, problems: &mut Problems) {
        for (written @ (object, path), origin) in &self.writes {
            // A field with a role is a scalar, so it can lie only at or below the written path.
            let next = self.given.range(written..).next();
            if let Some(((_, field), (role, given))) =
                next.filter(|((of, it), _)| of == object && it.starts_with(path))
            {
                let message = format!("`{field}` is {}, so a write must not set it", role.noun());
                problems.object(Diagnostic::new(*origin, message).related(*given, "it gets that role here"));
            }
        }
    }
}
