//! What becomes of a message after an attempt at it is interrupted.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::{Judgement, pairs, writes};
use crate::testing::cases::file::{Facts, Owed, Sites};
use crate::testing::drive::history::{History, MOST_TRIES};
use crate::testing::drive::protocol::{Ending, Event};

/// An interrupted attempt among the others at its message.
struct Interruption<'a> {
    history: &'a History,
    attempt: usize,
    /// Every attempt at the message, this one included.
    fellows: Vec<usize>,
    /// Those that started after it ended.
    resumed: Vec<usize>,
}

fn interruptions<'a>(history: &'a History, input: &'a str) -> impl Iterator<Item = Interruption<'a>> {
    history.attempts_at(input).filter_map(move |attempt| {
        let (end, _) = history.attempts[attempt].ended.filter(|(_, how)| how.interrupts())?;
        let fellows =
            history.attempts_at(input).filter(|&other| history.same_message(attempt, other)).collect_vec();
        let resumes =
            |other: &usize| history.attempts[*other].started > end && history.attempts[*other].ran();
        Some(Interruption {
            history,
            attempt,
            resumed: fellows.iter().copied().filter(resumes).collect(),
            fellows,
        })
    })
}

impl Interruption<'_> {
    fn name(&self) -> &str {
        self.history.name(self.attempt)
    }

    fn committed(&self) -> impl Iterator<Item = &str> {
        let own = self.history.events_of(self.attempt);
        own.filter(|event| matches!(event, Event::Committed { .. })).filter_map(Event::site)
    }

    /// A resumed attempt that was rejected in the transaction.
    fn rejected_in(&self, transaction: &str) -> Option<usize> {
        let rejection = Event::Rejected { transaction: transaction.into() };
        self.resumed.iter().copied().find(|&other| self.history.events_of(other).contains(&rejection))
    }

    /// Some resumed attempt came to an end of its own.
    fn was_finished(&self) -> bool {
        self.resumed
            .iter()
            .any(|&other| self.history.attempts[other].ending().is_some_and(|how| !how.interrupts()))
    }

    /// Nothing started it again, though the run had not given up on its message.
    fn was_lost(&self) -> bool {
        let tries = self.fellows.iter().filter(|&&other| self.history.attempts[other].ran());
        self.resumed.is_empty() && tries.count() < MOST_TRIES
    }

    /// Whether it had more than `complete` left to do. If not, a second commit is idempotency's business.
    fn had_work_left(&self, owed: &Owed) -> bool {
        let sites = |attempt: usize| self.history.events_of(attempt).filter_map(Event::site);
        !sites(self.attempt).any(|site| owed.closing.contains(site))
            || self
                .resumed
                .iter()
                .flat_map(|&other| sites(other))
                .any(|site| !sites(self.attempt).contains(&site))
    }

    /// The model has no path that completes, and the implementation found none either.
    fn never_finishes(&self, owed: &Owed) -> Option<String> {
        let abandons = |&other: &usize| self.history.attempts[other].ending() == Some(Ending::Abandoned);
        (owed.endless && self.fellows.iter().all(abandons))
            .then(|| format!("{} and every attempt after it abandoned the message", self.name()))
    }

    /// Work counts as done even if it was rejected, and as recovered only if somebody did commit it.
    fn is_done(&self, site: &str) -> bool {
        let anyone_committed = || self.history.events().any(|done| done.event.site() == Some(site));
        self.fellows.iter().flat_map(|&other| self.history.events_of(other)).any(|event| match event {
            Event::Rejected { transaction } => transaction == site,
            Event::Recovered { transaction } => transaction == site && anyone_committed(),
            event => event.site() == Some(site),
        })
    }

    /// Says which of `always`, and of what its commits owe, no attempt did.
    fn left_undone(&self, owed: &Owed, always: &Sites) -> Option<String> {
        let after = self.committed().filter_map(|transaction| owed.after.get(transaction));
        let stranded = self.committed().filter(|transaction| self.rejected_in(transaction).is_some());
        let intents = stranded.filter_map(|transaction| owed.intents.get(transaction));
        let undone = after.chain(intents).chain([always]).flatten().find(|site| !self.is_done(site))?;
        let then = match self.resumed.last() {
            Some(&last) => format!("{} finished", self.history.name(last)),
            None => "nothing started it again".into(),
        };
        Some(format!("{} was interrupted and {then}, so {undone} never ran", self.name()))
    }

    /// Says how a resumed attempt failed at a transaction that this one had committed.
    fn stumbled(&self, facts: &Facts) -> Option<String> {
        let commits = self.history.commits();
        let mut again = pairs(&commits).filter(|(first, second)| {
            first.attempt == self.attempt
                && self.resumed.contains(&second.attempt)
                && first.transaction == second.transaction
        });
        let recommitted = again.find_map(|(first, second)| {
            let (resumed, difference) =
                (self.history.name(second.attempt), writes::difference(facts, first, second)?);
            Some(format!(
                "{} was interrupted, and {resumed} committed {} again: {difference}",
                self.name(),
                first.transaction
            ))
        });
        recommitted.or_else(|| {
            self.committed().find_map(|transaction| {
                let resumed = &self.history.attempts[self.rejected_in(transaction)?];
                let reason =
                    format!("{} committed {transaction}, so {} was refused there", self.name(), resumed.name);
                (resumed.ending() == Some(Ending::Refused)).then_some(reason)
            })
        })
    }
}

/// Work that never ran counts only in a run that is `whole`.
pub fn recoverability(
    history: &History,
    facts: &Facts,
    input: &str,
    guaranteed: bool,
    owed: &Owed,
    whole: bool,
) -> Judgement {
    let all = interruptions(history, input).collect_vec();
    let is_over = |one: &&Interruption| one.was_finished() || (guaranteed && one.was_lost());
    let over = all.iter().filter(is_over).filter(|_| whole).collect_vec();
    let stumbled = all.iter().filter(|one| one.had_work_left(owed)).find_map(|one| one.stumbled(facts));
    let stumbled = stumbled.or_else(|| all.iter().filter(|_| whole).find_map(|one| one.never_finishes(owed)));
    let violation = stumbled.or_else(|| over.iter().find_map(|one| one.left_undone(owed, &owed.always)));
    Judgement::of(violation, !over.is_empty(), "no interrupted attempt was followed by one that finished")
}

pub fn lost_work(history: &History, owed: &BTreeMap<String, Owed>, whole: bool) -> Judgement {
    let all = owed.iter().flat_map(|(input, owed)| interruptions(history, input).map(move |one| (one, owed)));
    let over = all.filter(|(one, _)| whole && (one.was_finished() || one.was_lost()));
    let over = over.filter(|(one, _)| one.committed().next().is_some()).collect_vec();
    let violation = over.iter().find_map(|(one, owed)| one.left_undone(owed, &Sites::new()));
    Judgement::of(violation, !over.is_empty(), "no attempt was interrupted after a commit")
}
