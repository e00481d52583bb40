//! Assessments as text and as JSON.

use std::collections::BTreeMap;

use anstyle::Style;
use itertools::Itertools;
use serde_json::{Map, Value, json};

use super::{Assessment, State, UNTESTED};
use crate::finding::ClaimId;
use crate::finding::Outcome;
use crate::gate::Standing;
use crate::output::style::{BAD, BOLD, DIM, GOOD, PLAIN, WARN, paint};
use crate::output::terminal::page::{Page, cell, widest};
use crate::source::files;

const FORMAT: u32 = 1;
const STATE_WIDTH: usize = "unverifiable".len();
const OUTCOME_WIDTH: usize = "conditional".len();

pub struct Assurance {
    pub obligations: Vec<Assessment>,
    /// Only those that some test names.
    pub hazards: Vec<Assessment>,
    /// The ids that tests name and the model does not have.
    pub unknown: Vec<ClaimId>,
    /// The ids that fail the gate.
    pub failures: Vec<ClaimId>,
    /// What else fails it, each as a sentence.
    pub problems: Vec<String>,
    pub standing: Standing,
}

type Groups<'a> = BTreeMap<&'a str, Vec<&'a Assessment>>;

fn having(group: &[&Assessment], state: State) -> usize {
    group.iter().filter(|one| one.state == state).count()
}

fn outcomes(group: &[&Assessment]) -> impl Iterator<Item = (usize, Outcome)> {
    group.iter().map(|one| one.outcome).sorted().dedup_with_count()
}

impl Assurance {
    fn groups(&self) -> [(&'static str, Groups<'_>); 2] {
        let by = |name: fn(&Assessment) -> &str| {
            self.obligations.iter().into_group_map_by(|one| name(one)).into_iter().collect()
        };
        [
            ("property", by(|one| one.property)),
            ("service", by(|one| one.service.as_deref().unwrap_or_default())),
        ]
    }

    pub fn json(&self) -> String {
        let totals = |group: &[&Assessment]| -> Value {
            let checker: Map<_, _> =
                outcomes(group).map(|(number, outcome)| (outcome.word().into(), number.into())).collect();
            let states = State::ALL.map(|state| (state.word(), json!(having(group, state))));
            states.into_iter().chain([("checker", checker.into())]).collect()
        };
        let [by_property, by_service] = self
            .groups()
            .map(|(_, groups)| groups.iter().map(|(name, group)| (*name, totals(group))).collect::<Value>());
        files::json_text(&json!({
            "format": FORMAT,
            "obligations": self.obligations,
            "hazards": self.hazards,
            "unknown": self.unknown,
            "totals": totals(&self.obligations.iter().collect_vec()),
            "by_property": by_property,
            "by_service": by_service,
            "gate": { "standing": self.standing.words(), "failures": self.failures, "problems": self.problems },
        }))
    }

    pub fn text(&self, width: Option<usize>) -> String {
        let mut page = Page::new(width);
        let contradicted = self
            .obligations
            .iter()
            .filter(|one| (one.outcome, one.state) == (Outcome::Proven, State::Failed));
        for one in contradicted {
            page.line(format!("{} {}", paint(BAD, "Proven, but failed in a test:"), paint(BOLD, &one.id)));
            page.hang(
                "  ",
                PLAIN,
                &format!("The code does not do what the model declares. It {}", one.reason),
            );
            page.gap();
        }
        page.line(format!("{}  {}", cell(BOLD, "tests", STATE_WIDTH), paint(BOLD, "checker")));
        self.obligations.iter().chain(&self.hazards).for_each(|one| row(&mut page, one));
        for (title, groups) in self.groups() {
            page.gap();
            table(&mut page, title, &groups);
        }
        page.gap();
        let all = self.obligations.iter().collect_vec();
        let counts =
            State::ALL.iter().map(|&state| format!("{} {}", having(&all, state), state.word())).join(", ");
        let style = if self.standing == Standing::Passed { GOOD } else { BAD };
        page.line(format!("{}: {counts}", paint(style, self.standing.words())));
        self.failures.iter().for_each(|id| page.line(format!("  fails the gate: {}", paint(PLAIN, id))));
        self.problems.iter().for_each(|problem| page.hang("  fails the gate: ", PLAIN, problem));
        page.finish()
    }
}

fn style(state: State) -> Style {
    match state {
        State::Verified => GOOD,
        State::Failed => BAD,
        State::Waived | State::Unverifiable => WARN,
        State::Unverified => PLAIN,
    }
}

fn row(page: &mut Page, one: &Assessment) {
    let state = cell(style(one.state), one.state.word(), STATE_WIDTH);
    page.line(format!(
        "{state}  {}  {}",
        cell(PLAIN, one.outcome.word(), OUTCOME_WIDTH),
        paint(PLAIN, &one.id)
    ));
    let indent = " ".repeat(STATE_WIDTH + OUTCOME_WIDTH + 6);
    if one.reason != UNTESTED {
        page.hang(&indent, DIM, &one.reason);
    }
    if (one.state, one.outcome) == (State::Verified, Outcome::Disproven) {
        page.hang(
            &indent,
            WARN,
            "the model admits a bug that the tests did not show; is the model out of date?",
        );
    }
}

fn table(page: &mut Page, title: &str, groups: &Groups) {
    let width = widest(groups.keys().copied().chain([title]));
    let heads = State::ALL.map(State::word).join("  ");
    page.line(format!("{}  {}", cell(BOLD, title, width), paint(BOLD, format!("{heads}  checker"))));
    for (name, group) in groups {
        let counts =
            State::ALL.map(|state| format!("{:>1$}", having(group, state), state.word().len())).join("  ");
        let checker =
            outcomes(group).map(|(number, outcome)| format!("{number} {}", outcome.word())).join(", ");
        page.line(format!("{}  {counts}  {checker}", cell(PLAIN, name, width)));
    }
}
