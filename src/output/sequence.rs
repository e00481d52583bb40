//! A step's events as the arrows of a sequence diagram. The HTML page and Mermaid both draw these.

use itertools::Itertools;
use serde::Serialize;

use crate::finding::trace::{Cause, Ending, Event, Fields, Step};

/// An arrow between two actors, or a mark on one lane if they are the same.
#[derive(Debug, Serialize)]
pub struct Arrow<'a> {
    pub from: &'a str,
    pub to: &'a str,
    pub label: String,
    /// It carries an answer back.
    pub reply: bool,
}

pub fn arrows(step: &Step) -> Vec<Arrow<'_>> {
    step.events.iter().map(|event| arrow(&step.actor, event)).collect()
}

fn arrow<'a>(actor: &'a str, event: &'a Event) -> Arrow<'a> {
    let (from, to) = match event {
        Event::Started { peer, .. } | Event::Read { peer, .. } => (peer.as_str(), actor),
        Event::Recovered { peer, .. } | Event::Rejected { peer, .. } => {
            (peer.as_deref().unwrap_or(actor), actor)
        }
        Event::Published { peer, .. }
        | Event::Called { peer, .. }
        | Event::Wrote { peer, .. }
        | Event::Locked { peer, .. }
        | Event::Used { peer, .. }
        | Event::Returned { peer, .. } => (actor, peer.as_str()),
        Event::Committed { peer, .. } => (actor, peer.as_deref().unwrap_or(actor)),
        Event::Requested { .. }
        | Event::Launched { .. }
        | Event::Joined { .. }
        | Event::Decided { .. }
        | Event::Ended { .. } => (actor, actor),
    };
    let reply = matches!(
        event,
        Event::Read { .. } | Event::Returned { .. } | Event::Recovered { .. } | Event::Rejected { .. }
    );
    Arrow { from, to, label: label(event), reply }
}

fn label(event: &Event) -> String {
    match event {
        Event::Started { schema, cause: Cause::First, .. } | Event::Published { schema, .. } => {
            schema.clone()
        }
        Event::Started { schema, .. } => format!("{schema} again"),
        Event::Requested { input, .. } => format!("request {input}"),
        Event::Called { effect, variant, .. } | Event::Joined { effect, variant } => {
            variant.as_ref().map_or_else(|| effect.clone(), |variant| format!("{effect} → {variant}"))
        }
        Event::Launched { effect } => format!("launch {effect}"),
        Event::Read { object, selector, .. } => format!("read {}", row(object, selector)),
        Event::Wrote { statement, object, selector, .. } => format!("{statement} {}", row(object, selector)),
        Event::Locked { object, selector, exclusive: true, .. } => format!("lock {}", row(object, selector)),
        Event::Locked { object, selector, .. } => format!("shared lock {}", row(object, selector)),
        Event::Used { operation, .. } => operation.clone(),
        Event::Committed { .. } => "commit".into(),
        Event::Recovered { .. } => "recover the first commit".into(),
        Event::Rejected { .. } => "rejected".into(),
        Event::Decided { arm, .. } => format!("arm {arm}"),
        Event::Returned { variant, .. } => variant.clone(),
        Event::Ended { how } => ending(*how).into(),
    }
}

fn row(object: &str, selector: &Fields) -> String {
    if selector.is_empty() { object.into() } else { format!("{object}({})", selector.values().join(", ")) }
}

fn ending(how: Ending) -> &'static str {
    match how {
        Ending::Completed => "done",
        Ending::Abandoned => "abandoned",
        Ending::Refused => "refused",
        Ending::Crashed => "crashed",
        Ending::Aborted => "aborted",
        Ending::Stopped => "stopped",
        Ending::Raised => "raised",
    }
}
