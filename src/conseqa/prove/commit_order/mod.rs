//! The rules by which a dependency between two transactions follows the order of their commits.

mod parent_lock;
mod protection;
mod row_locks;
mod words;

use itertools::Itertools;

pub use words::isolation_word;

use super::access::{Access, Accesses, Fields, Mode, creates_rows};
use super::premise::Premise;
use crate::conseqa::model::{BindingId, Path, Statement, StatementKind};

/// A conflict, from the access that happens first to the one that happens second.
pub struct Edge<'a> {
    pub accesses: &'a Accesses<'a>,
    pub earlier: &'a Access<'a>,
    pub later: &'a Access<'a>,
}

/// The fact that orders an edge.
type Reason = Option<String>;

impl Edge<'_> {
    /// The fact that orders the edge, or a sentence that says what is missing.
    pub fn ordered(&self) -> Result<String, String> {
        let (earlier, later) = (self.earlier, self.later);
        if let Some(reason) = self.one_cursor().filter(|_| earlier.mode != Mode::Select) {
            return Ok(reason);
        }
        let (first, second) = (self.text(earlier), self.text(later));
        match (earlier.mode, later.mode) {
            (Mode::Write, Mode::Write) => {
                self.write_order().or_else(|| self.bumped_and_validated()).ok_or_else(|| {
                    format!(
                        "Nothing makes {second} wait for the commit of {first}: {}.",
                        self.missing_isolation()
                    )
                })
            }
            (Mode::Write, _) => self
                .waiting_selector()
                .or_else(|| self.committed_read())
                .or_else(|| self.bumped_and_validated())
                .ok_or_else(|| {
                    format!(
                        "Nothing hides {first} from {second} until it commits: {}.",
                        self.missing_isolation()
                    )
                }),
            _ => self.protected_read().map_err(|missing| {
                format!("What {first} saw can be changed by {second} before it commits: {missing}.")
            }),
        }
    }

    fn protected_read(&self) -> Result<String, String> {
        let locked = self.held_read().or_else(|| self.own_lock()).or_else(|| self.locked_read());
        if let Some(reason) = locked {
            return Ok(reason);
        }
        let version = match self.version_check() {
            Ok(reason) => return Ok(reason),
            Err(missing) => missing,
        };
        let value = match self.value_check() {
            Ok(reason) => return Ok(reason),
            Err(missing) => missing,
        };
        let other = self.one_instant().or_else(|| self.first_updater_wins()).or_else(|| self.parent_lock());
        other.ok_or_else(|| {
            let guard = version.or(value).unwrap_or_else(|| self.missing_guard());
            let snapshot = self.has_snapshot(self.earlier);
            let hint = if snapshot {
                "; a snapshot protects only the rows that its transaction writes or locks"
            } else {
                ""
            };
            format!("{}, and {guard}{hint}", self.missing_lock())
        })
    }

    fn one_cursor(&self) -> Reason {
        let cursor = |access: &Access| match access.statement {
            StatementKind::AdvanceCursor { field, rule, .. } => {
                Some((self.accesses.field(access.object, field), *rule))
            }
            _ => None,
        };
        let shared = cursor(self.earlier).filter(|one| Some(one) == cursor(self.later).as_ref());
        Premise::OneCursor.holds(shared.is_some()).then(|| {
            let field = shared.map(|(field, _)| field.to_string()).unwrap_or_default();
            format!("The cursor {field} of {} orders the transactions that advance it.", self.object_name())
        })
    }

    fn waiting_selector(&self) -> Reason {
        let (writer, reader) = (self.earlier, self.later);
        (reader.mode == Mode::Select).then(|| {
            format!("{} locks its rows, so it waits for {}.", self.sentence(reader), self.text(writer))
        })
    }

    fn committed_read(&self) -> Reason {
        let (writer, reader) = (self.earlier, self.later);
        if Premise::CommittedRead.holds(self.is_isolated(reader)) {
            return Some(self.respects_commits(reader));
        }
        (self.is_held(reader) && (self.is_isolated(writer) || self.is_held(writer))).then(|| {
            format!("{} holds its row, so it waits for {}.", self.sentence(reader), self.text(writer))
        })
    }

    fn write_order(&self) -> Reason {
        let (earlier, later) = (self.earlier, self.later);
        if Premise::WriteOrder.holds(self.is_isolated(earlier) && self.is_isolated(later)) {
            // The edge the other way round states the same of the earlier transaction.
            return Some(self.respects_commits(later));
        }
        let holder = match (self.is_held(earlier), self.is_held(later) && self.is_isolated(earlier)) {
            (true, _) => earlier,
            (_, true) => later,
            _ => return None,
        };
        Some(format!("{} holds its row until it commits.", self.sentence(holder)))
    }

    /// For dsl 4 and 5.
    fn bumped_and_validated(&self) -> Reason {
        let validates = |access: &Access| {
            self.accesses.is_pinned(access.selector(), access.object)
                && self
                    .with_same_selector(access, self.body(access))
                    .any(|statement| matches!(statement, StatementKind::ValidateVersion { .. }))
        };
        let ends = [(self.earlier, self.later), (self.later, self.earlier)];
        let (bumped, validated) = ends.into_iter().find(|(bumped, other)| {
            self.has_explicit_versions() && self.is_bumped(bumped) && validates(other)
        })?;
        Some(format!("{} raises the version that {} validates.", self.sentence(bumped), self.name(validated)))
    }

    fn held_read(&self) -> Reason {
        Premise::ReadHeld
            .holds(self.is_held(self.earlier))
            .then(|| format!("{} sees a row that is held until the commit.", self.sentence(self.earlier)))
    }

    /// Fails with what is missing, or with nothing if there is no such check at all.
    fn version_check(&self) -> Result<String, Option<String>> {
        let (reader, writer, object) = (self.earlier, self.later, self.earlier.object);
        let version = self.accesses.field(object, self.accesses.model[object].version.as_ref().ok_or(None)?);
        let checks = self.later_holders().flat_map(|(_, holder)| self.checked_reads(holder));
        let checked: Vec<BindingId> = checks
            .filter(|(field, _)| Premise::VersionCompared.holds(*field == version))
            .map(|(_, read)| read)
            .collect();
        let is_checked = |statement: &StatementKind| matches!(statement, StatementKind::Read { bind, .. } if checked.contains(bind));
        let body = self.body(reader);
        if !self.with_same_selector(reader, body).any(is_checked) {
            return Err(None);
        }
        let first = self.with_same_selector(reader, &body[..=reader.index]).any(is_checked);
        Premise::VersionReadFirst
            .demand(first, || "the version that is checked is read only afterwards".into())?;
        let restarts = creates_rows(writer.statement) && self.accesses.is_deleted(object);
        Premise::VersionNeverRepeats.demand(!restarts, || {
            "the version can repeat, since rows are deleted and created again".into()
        })?;
        let bumped = !self.has_explicit_versions() || self.is_bumped(writer);
        Premise::WriteBumped
            .demand(bumped, || "no `bump_version` is sure to reach the rows of that write".into())?;
        Ok(format!("A later guard checks that the version has not changed since {}.", self.text(reader)))
    }

    /// Fails with what is missing, or with nothing if there is no such check at all.
    fn value_check(&self) -> Result<String, Option<String>> {
        let reader = self.earlier;
        let StatementKind::Read { bind, .. } = reader.statement else { return Err(None) };
        let mut missing = None;
        for (index, holder) in self.later_holders() {
            let checks = self.checked_reads(holder).into_iter();
            let mut checked: Vec<Path> = checks
                .filter(|(_, read)| Premise::ComparedWithThisRead.holds(read == bind))
                .map(|(field, _)| field)
                .collect();
            if checked.is_empty() {
                continue;
            }
            checked.extend(self.accesses.fields_of(reader.selector(), reader.object));
            match self.checks_all_that_conflicts(&checked, index) {
                Ok(()) => {
                    return Ok(format!(
                        "A later guard checks that what {} saw still holds.",
                        self.text(reader)
                    ));
                }
                Err(doubt) => missing = missing.or(Some(doubt)),
            }
        }
        Err(missing)
    }

    fn checks_all_that_conflicts(&self, checked: &[Path], holder: usize) -> Result<(), String> {
        let reader = self.earlier;
        let is_checked = |field: &Path| checked.iter().any(|outer| field.starts_with(outer));
        let unchecked = match contested(&reader.fields, &self.later.fields) {
            Some(fields) => fields.into_iter().filter(|field| !is_checked(field)).unique().join(", "),
            None => "fields that the write may change".into(),
        };
        Premise::ComparesAllConflicts
            .demand(unchecked.is_empty(), || format!("the guard leaves out {unchecked}"))?;
        let overwrites = self.accesses.on(reader.object).iter().any(|own| {
            own.transaction == reader.transaction
                && own.mode == Mode::Write
                && (reader.index..holder).contains(&own.index)
                && checked.iter().any(|field| own.fields.touches(field))
        });
        Premise::NoOwnWriteBetween
            .demand(!overwrites, || "the guard compares after the transaction's own write".into())
    }

    fn one_instant(&self) -> Reason {
        let reader = self.earlier;
        let is_access = |statement: &&Statement| {
            statement.kind.object().is_some() && !matches!(statement.kind, StatementKind::Lock { .. })
        };
        let accesses =
            self.body(reader).iter().filter(is_access).map(|statement| &statement.kind).collect_vec();
        let only_reads = |kind: &&StatementKind| {
            matches!(kind, StatementKind::Read { .. } | StatementKind::ValidateVersion { .. })
        };
        let one_row = self.is_isolated(reader)
            && matches!(accesses[..], [StatementKind::Read { .. }])
            && self.accesses.is_pinned(reader.selector(), reader.object);
        (Premise::ReaderWritesNothing.holds(accesses.iter().all(only_reads))
            && Premise::ReadsAtOneInstant.holds(self.has_snapshot(reader) || one_row))
        .then(|| {
            format!("{}, writes nothing, and reads at one instant.", self.isolation_text(reader.transaction))
        })
    }
}

/// The fields that are both read and written, unless they cannot be listed.
fn contested<'f>(read: &'f Fields, written: &'f Fields) -> Option<Vec<&'f Path>> {
    match (read, written) {
        (Fields::Listed(fields), Fields::All) | (Fields::All, Fields::Listed(fields)) => {
            Some(fields.iter().collect())
        }
        (Fields::Listed(read), Fields::Listed(written)) => {
            let pairs = read.iter().cartesian_product(written).filter(|(one, other)| one.overlaps(other));
            Some(pairs.map(|(one, other)| if one.starts_with(other) { one } else { other }).collect())
        }
        _ => None,
    }
}
