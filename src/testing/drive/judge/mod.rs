//! Decides a property from one history. It knows the case's rule and facts, and nothing of what was expected.

mod execution;
mod lost_update;
mod order;
mod recovery;
mod repeats;
mod serial;
mod writes;

use itertools::Itertools;

use super::history::{History, fields};
use super::protocol::{AbortReason, Ending, Event};
use crate::testing::cases::file::{Case, FieldPath, Key, Rule};

/// From worst to best.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Judgement {
    Violated(String),
    /// The run went wrong, so the case cannot pass.
    Doubtful(String),
    /// The situation that the property is about did not arise.
    Idle(String),
    Held,
}

impl Judgement {
    fn of(violation: Option<String>, arose: bool, otherwise: &str) -> Self {
        match violation {
            Some(reason) => Self::Violated(reason),
            None if arose => Self::Held,
            None => Self::Idle(format!("the fault never struck: {otherwise}")),
        }
    }
}

/// `doubt` says how the run fell short of its schedule. What did happen still counts; what did not, does not.
pub fn judge(case: &Case, history: &History, doubt: Option<String>) -> Judgement {
    let facts = &case.facts;
    let judgement = match &case.rule {
        Rule::Idempotency { key, forks } => repeats::idempotency(history, facts, key, forks),
        Rule::ResultReplay { key, inserts } => match repeats::refused_after_ok(history, key, inserts) {
            Some(violation) => Judgement::Violated(violation),
            None => repeats::result_replay(history, facts, key),
        },
        Rule::SplitOutcome { forks } => repeats::split_outcome(history, forks),
        Rule::StaleReplay { transaction } => repeats::stale_replay(history, facts, transaction),
        Rule::Recoverability { input, guaranteed, owed } => {
            recovery::recoverability(history, facts, input, *guaranteed, owed, doubt.is_none())
        }
        Rule::LostWork { owed } => recovery::lost_work(history, owed, doubt.is_none()),
        Rule::Serialization { key } => order::serialization(history, key),
        Rule::Ordering { key } => order::ordering(history, key),
        Rule::TransactionSerializability { transaction, reads } => {
            serial::judge(history, facts, transaction, reads)
        }
        Rule::TransactionOrdering { transaction, reads, key, position } => {
            match (
                serial::judge(history, facts, transaction, reads),
                order::positions(history, transaction, key, position),
            ) {
                (Judgement::Held, Judgement::Idle(_)) | (Judgement::Idle(_), Judgement::Held) => {
                    Judgement::Held
                }
                (serial, ordered) => serial.min(ordered),
            }
        }
        Rule::LostUpdate { write_backs } => lost_update::judge(history, facts, write_backs),
        Rule::Deadlock => deadlock(history),
        Rule::Refused { transaction } => refused(history, transaction),
        Rule::MessageIdentity { identities } => message_identity(history, |effect| identities.get(effect)),
        Rule::Untestable { reason } => Judgement::Idle(reason.clone()),
    };
    match (judgement, doubt) {
        (Judgement::Violated(reason), _) => Judgement::Violated(reason),
        (_, Some(doubt)) => Judgement::Doubtful(doubt),
        (judgement, None) => judgement,
    }
}

/// Each two items, the earlier one first.
fn pairs<T>(items: &[T]) -> impl Iterator<Item = (&T, &T)> + Clone {
    items
        .iter()
        .enumerate()
        .flat_map(|(index, later)| items[..index].iter().map(move |earlier| (earlier, later)))
}

/// Each two attempts at the key's input that agree on it, the earlier one first.
fn classmates(history: &History, key: &Key) -> Vec<(usize, usize)> {
    let attempts = history.attempts_at(&key.input).collect_vec();
    let value = |attempt: usize| fields(history.payload(attempt), &key.fields);
    pairs(&attempts)
        .map(|(&first, &second)| (first, second))
        .filter(|&(first, second)| value(first) == value(second))
        .collect()
}

fn deadlock(history: &History) -> Judgement {
    let victim = history.events().find_map(|done| match done.event {
        Event::Aborted { transaction, reason: AbortReason::Deadlock, code } => {
            let code = code.as_ref().map(|code| format!(" ({code})")).unwrap_or_default();
            Some(format!("a deadlock{code} aborted {transaction} in {}", history.name(done.attempt)))
        }
        _ => None,
    });
    Judgement::of(victim, history.transactions_overlap(), "no two transactions overlapped")
}

fn refused(history: &History, transaction: &str) -> Judgement {
    let mut met = history.events().filter(|done| done.event.closes() == Some(transaction));
    let refusal = met.clone().find(|done| {
        matches!(done.event, Event::Rejected { .. })
            && history.attempts[done.attempt].ending() == Some(Ending::Refused)
            && !(0..done.attempt).any(|earlier| history.same_message(earlier, done.attempt))
    });
    let violation =
        refusal.map(|done| format!("{} was refused in {transaction}", history.name(done.attempt)));
    Judgement::of(violation, met.next().is_some(), &format!("{transaction} never ran"))
}

fn message_identity<'a>(
    history: &History,
    identity: impl Fn(&str) -> Option<&'a Vec<FieldPath>>,
) -> Judgement {
    let sent = history.messages.iter().filter_map(|message| {
        let (_, effect) = message.source.as_ref()?;
        Some((fields(&message.payload, identity(effect)?), &message.payload))
    });
    let sent = sent.collect_vec();
    let clash = pairs(&sent).find(|(first, second)| first.0 == second.0 && first.1 != second.1);
    let violation =
        clash.map(|(first, second)| format!("{} and {} were sent under one identity", first.1, second.1));
    Judgement::of(violation, !sent.is_empty(), "no message was sent")
}
