//! Properties about a second attempt: idempotency, result replay, and the hazards of a replay.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::{Judgement, classmates, pairs, writes};
use crate::testing::cases::file::{Facts, Fork, Key, Sites};
use crate::testing::drive::history::{Commit, Done, History};
use crate::testing::drive::protocol::{Ending, Event};

/// How many of the attempt's earlier events are at the same site. A program may name one effect at two steps.
fn turn(history: &History, done: &Done) -> usize {
    let earlier = history.events().take_while(|other| other.at < done.at);
    earlier.filter(|other| other.attempt == done.attempt && other.event.site() == done.event.site()).count()
}

/// The attempt itself and each that it descends from, with the effects that lead from there to it.
fn lineage(history: &History, mut attempt: usize) -> Vec<(usize, Vec<(&str, usize)>)> {
    let mut chain = Vec::new();
    let mut found = vec![(attempt, chain.clone())];
    while let message = history.attempts[attempt].message
        && let source @ Some((sender, effect)) = &history.messages[message].source
    {
        let turn = history.messages[..message].iter().filter(|earlier| earlier.source == *source).count();
        chain.push((effect.as_str(), turn));
        attempt = *sender;
        found.push((attempt, chain.clone()));
    }
    found
}

pub fn idempotency(history: &History, facts: &Facts, key: &Key, forks: &[Fork]) -> Judgement {
    let classmates = classmates(history, key);
    let lineages = (0..history.attempts.len()).map(|attempt| lineage(history, attempt)).collect_vec();
    // Two attempts are echoes if two different attempts of one class lead to them along the same chain.
    let echoes = |left: usize, right: usize| {
        history.attempts[left].input == history.attempts[right].input
            && lineages[left].iter().zip(&lineages[right]).any(|((one, chain), (other, other_chain))| {
                chain == other_chain && classmates.contains(&(*one.min(other), *one.max(other)))
            })
    };
    let (events, commits) = (history.events().collect_vec(), history.commits());
    let commit = |done: &Done| commits.iter().find(|commit| commit.at == done.at);
    let mut again = pairs(&events).filter(|(first, second)| {
        first.event.site().is_some()
            && first.event.site() == second.event.site()
            && echoes(first.attempt, second.attempt)
            && turn(history, first) == turn(history, second)
    });
    let repeated = again.find_map(|(first, second)| {
        let what = match commit(first).zip(commit(second)) {
            Some((first, second)) => {
                format!("both committed {}: {}", first.transaction, writes::difference(facts, first, second)?)
            }
            None => repeated_effect(facts, first.event, second.event)?,
        };
        Some(format!("{} and {} {what}", history.name(first.attempt), history.name(second.attempt)))
    });
    let violation = repeated.or_else(|| forked(history, forks, echoes));
    let worked = |attempt: usize| history.events_of(attempt).any(|event| event.site().is_some());
    let arose = classmates.iter().any(|&(first, second)| worked(first) || worked(second));
    Judgement::of(
        violation,
        arose,
        "no attempt that committed or ran an effect had a second one under its key",
    )
}

fn repeated_effect(facts: &Facts, first: &Event, second: &Event) -> Option<String> {
    match (first, second) {
        (Event::Called { effect, key, .. }, Event::Called { key: other, .. }) => {
            let harmless = facts.effects.get(effect).is_some_and(|facts| facts.side_effect_free);
            match (key, other) {
                _ if harmless => None,
                (Some(key), Some(other)) => {
                    (key != other).then(|| format!("called {effect} under two keys, {key} and {other}"))
                }
                _ => Some(format!("both called {effect}, with no key that makes it happen once")),
            }
        }
        (Event::Sent { effect, payload }, Event::Sent { payload: other, .. }) => {
            (payload != other).then(|| format!("sent {effect} with two payloads, {payload} and {other}"))
        }
        _ => None,
    }
}

/// Finds two related attempts that worked in the two arms of one decision.
fn forked(history: &History, forks: &[Fork], related: impl Fn(usize, usize) -> bool) -> Option<String> {
    let commits = history.commits();
    let wrote = |commit: &Commit| {
        commit
            .statements
            .iter()
            .any(|done| matches!(done.event, Event::Wrote { rows, .. } if !rows.is_empty()))
    };
    let work = |arm: &Sites, ok_effect: Option<&String>| {
        let found = history.events().filter(|done| match done.event {
            Event::Committed { .. }
                if !commits.iter().any(|commit| commit.at == done.at && wrote(commit)) =>
            {
                false
            }
            Event::Called { effect, variant, .. } if Some(effect) == ok_effect => {
                variant.as_deref() == Some("ok")
            }
            event => event.site().is_some_and(|site| arm.contains(site)),
        });
        found.filter_map(|done| Some((done.attempt, done.event.site()?))).collect_vec()
    };
    forks.iter().find_map(|fork| {
        let mut both = work(&fork.arms[0], fork.ok_effect.as_ref())
            .into_iter()
            .cartesian_product(work(&fork.arms[1], None));
        let ((one, site), (other, other_site)) =
            both.find(|((one, _), (other, _))| one != other && related(*one, *other))?;
        let (one, other) = (history.name(one), history.name(other));
        Some(format!("{one} ran {site}, and {other} took another arm and ran {other_site}"))
    })
}

pub fn result_replay(history: &History, facts: &Facts, key: &Key) -> Judgement {
    let retryable = |variant: &String| {
        facts.inputs.get(&key.input).is_some_and(|input| input.retryable.contains(variant))
    };
    let result = |attempt: usize| history.attempts[attempt].result.as_ref();
    let classmates = classmates(history, key).into_iter();
    let returned =
        classmates.filter_map(|(first, second)| Some([(first, result(first)?), (second, result(second)?)]));
    let returned = returned.collect_vec();
    let differing = returned.iter().find(|[(_, one), (_, other)]| {
        one != other && !retryable(&one.variant) && !retryable(&other.variant)
    });
    let violation = differing.map(|both| {
        let said = both.map(|(attempt, result)| {
            format!("{} returned {} {}", history.name(attempt), result.variant, result.payload)
        });
        said.join(", but ")
    });
    Judgement::of(violation, !returned.is_empty(), "no two attempts under one key returned a result")
}

/// The caller was told yes, and then no.
pub fn refused_after_ok(history: &History, key: &Key, inserts: &BTreeSet<String>) -> Option<String> {
    let mut both_ways =
        classmates(history, key).into_iter().flat_map(|(one, other)| [(one, other), (other, one)]);
    both_ways.find_map(|(first, second)| {
        history.attempts[first].result.as_ref().filter(|result| result.variant == "ok")?;
        let (answered, _) = history.attempts[first].ended?;
        history.attempts[second].ended.filter(|&(at, how)| how == Ending::Refused && at > answered)?;
        let transaction = history.events_of(second).filter_map(Event::closes).last()?;
        let (first, second) = (history.name(first), history.name(second));
        inserts
            .contains(transaction)
            .then(|| format!("{first} returned ok, but {second} was then refused in {transaction}"))
    })
}

fn was_repeated(history: &History) -> bool {
    let attempts = history.attempts.iter().positions(|attempt| attempt.ran()).collect_vec();
    pairs(&attempts).any(|(&first, &second)| history.same_message(first, second))
}

pub fn split_outcome(history: &History, forks: &[Fork]) -> Judgement {
    let violation = forked(history, forks, |one, other| history.same_message(one, other));
    Judgement::of(violation, was_repeated(history), "no message had a second attempt")
}

pub fn stale_replay(history: &History, facts: &Facts, transaction: &str) -> Judgement {
    let commits = history.commits();
    let mut replays = pairs(&commits).filter(|(first, replay)| {
        [first, replay].iter().all(|commit| commit.transaction == transaction)
            && first.attempt != replay.attempt
            && history.same_message(first.attempt, replay.attempt)
            && writes::difference(facts, first, replay).is_none()
    });
    let violation = replays.find_map(|(first, replay)| {
        let between = commits.iter().filter(|other| first.at < other.at && other.at < replay.at);
        between.filter(|other| !history.same_message(other.attempt, replay.attempt)).find_map(|other| {
            let newer = writes::of_commit(facts, other);
            let undoes = |write: &writes::Write| {
                newer.iter().any(|new| write.same_row(new) && !write.agrees_with(new))
            };
            let write = writes::of_commit(facts, replay).into_iter().find(undoes)?;
            let (replayer, other) = (history.name(replay.attempt), history.name(other.attempt));
            Some(format!("{replayer} {} again, over what {other} had written", write.text()))
        })
    });
    let committed = commits.iter().any(|commit| commit.transaction == transaction);
    Judgement::of(violation, committed && was_repeated(history), "no commit was followed by a second attempt")
}
