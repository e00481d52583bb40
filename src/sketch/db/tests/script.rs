//! Runs the scripts in `scripts/`.
//!
//! A case starts with `== its name` and its schema. Each step is `SESSION: COMMAND => WHAT IT SEES`, and may go on
//! in indented lines. `=> ok` can be left out. A statement outside `begin` commits as soon as it is done. After
//! `a?:` PostgreSQL may abort the transaction though it need not, and after `a!:` it does, at the first chance.

use super::copy::{Copy, load, prepare};
use super::step::{Command, Seen};
use crate::sketch::db::Schema;

pub const SCRIPTS: [(&str, &str); 6] = [
    ("queries", include_str!("scripts/queries.txt")),
    ("writes", include_str!("scripts/writes.txt")),
    ("locks", include_str!("scripts/locks.txt")),
    ("snapshots", include_str!("scripts/snapshots.txt")),
    ("refused", include_str!("scripts/refused.txt")),
    ("found", include_str!("scripts/found.txt")),
];

pub struct Case {
    pub name: String,
    pub schema: String,
    pub lines: Vec<Line>,
}

pub struct Line {
    pub session: usize,
    /// `Some` if it may fail harmlessly: whether it does.
    pub fails: Option<bool>,
    pub command: Command,
    pub expected: String,
}

fn line(text: &str) -> Option<Line> {
    let (who, rest) = text.split_once(": ")?;
    let fails = match who.as_bytes() {
        [b'a'..=b'e'] => None,
        [b'a'..=b'e', mark @ (b'?' | b'!')] => Some(*mark == b'!'),
        _ => return None,
    };
    let (command, expected) = rest.rsplit_once(" => ").unwrap_or((rest, "ok"));
    Some(Line {
        session: usize::from(who.as_bytes()[0] - b'a'),
        fails,
        command: Command::parse(command),
        expected: expected.to_owned(),
    })
}

pub fn cases(script: &str) -> Vec<Case> {
    let script = format!("\n{script}").replace("\n    ", " ");
    let case = |text: &str| {
        let mut lines = text.lines().filter(|text| !text.is_empty());
        let name = lines.next().unwrap().to_owned();
        let (steps, schema): (Vec<_>, Vec<_>) = lines.partition(|text| line(text).is_some());
        Case { name, schema: schema.join("\n"), lines: steps.into_iter().filter_map(line).collect() }
    };
    script.split("\n== ").skip(1).map(case).collect()
}

fn run_line(schema: &mut Schema, copy: &mut Copy, line: &Line) -> Seen {
    let me = line.session;
    let plan = match prepare(schema, &line.command) {
        Ok(plan) => plan,
        Err(reason) => return Seen::Refused(reason),
    };
    match line.command {
        Command::Resume if !copy.blockers(schema, me).is_empty() => {
            return Seen::Refused("it is still blocked".to_owned());
        }
        Command::Victim if !copy.is_deadlocked(schema, me) => {
            return Seen::Refused("it is in no deadlock".to_owned());
        }
        _ => {}
    }
    (copy.choices.fails_after, copy.choices.chances) = ((line.fails == Some(true)).then_some(0), 0);
    let seen = copy.step(schema, me, &line.command, plan);
    let may_fail = copy.choices.chances > 0;
    if may_fail != line.fails.is_some() {
        return Seen::Refused(format!(
            "{seen}, and it {} fail harmlessly",
            if may_fail { "may" } else { "may not" }
        ));
    }
    seen
}

/// Each step that went otherwise than expected.
fn surprises(case: &Case) -> Vec<String> {
    let (mut schema, mut copy) = match load(&case.schema) {
        Ok(loaded) => loaded,
        Err(reason)
            if case.lines.first().is_some_and(|line| line.expected == format!("bad schema: {reason}")) =>
        {
            return Vec::new();
        }
        Err(reason) => return vec![format!("{}: bad schema: {reason}", case.name)],
    };
    let surprise = |line: &Line| {
        let seen = run_line(&mut schema, &mut copy, line).to_string();
        let is_expected = seen == line.expected
            || line.expected.strip_suffix("...").is_some_and(|start| seen.starts_with(start));
        (!is_expected).then(|| {
            format!("{}: {}\n  expected {}\n  but saw  {seen}", case.name, line.command, line.expected)
        })
    };
    case.lines.iter().filter_map(surprise).collect()
}

#[test]
fn each_step_of_the_scripts_sees_what_it_should() {
    let all: Vec<_> = SCRIPTS.iter().flat_map(|(_, script)| cases(script)).collect();
    assert!(all.iter().all(|case| !case.lines.is_empty()) && !all.is_empty());
    let surprises: Vec<_> = all.iter().flat_map(surprises).collect();
    assert!(surprises.is_empty(), "{}", surprises.join("\n"));
}
