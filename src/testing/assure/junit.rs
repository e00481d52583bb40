//! Test results from JUnit XML: the test cases that have the property `obligation`, or whose suite has.

use std::collections::HashMap;
use std::path::Path;

use clap::ValueEnum;
use itertools::Itertools;
use quick_xml::escape::unescape;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use super::{Evidence, Tests};
use crate::source::files::FileError;
use crate::testing::cases::file::Tier;
use crate::testing::drive::results::{TestOutcome, TestResult};

const DEEPEST: usize = 100;

/// An element that is open, and what has been found inside it.
#[derive(Default)]
struct Element {
    tag: String,
    /// The name of a test case or suite, or the message of a failure.
    label: String,
    class: String,
    tier: Option<Tier>,
    obligations: Vec<String>,
    run: Run,
    tests: Vec<Test>,
}

/// How a test case went, with the runner's message. From best to worst.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Run {
    #[default]
    Passed,
    Skipped(String),
    Repeated(String),
    Error(String),
    Failure(String),
}

struct Test {
    name: String,
    /// Its class, and the suites around it.
    home: Vec<String>,
    tier: Option<Tier>,
    obligations: Vec<String>,
    run: Run,
}

/// `tier` is for tests to which neither they nor their suite give the property `tier`.
pub fn read(path: &Path, text: &str, tier: Tier) -> Result<Tests, FileError> {
    let mut reader = Reader::from_str(text);
    reader.config_mut().expand_empty_elements = true;
    let results = results(&mut reader).map_err(|flaw| {
        let before = text.bytes().take(reader.buffer_position() as usize);
        FileError::at_line(
            path,
            before.filter(|&byte| byte == b'\n').count() + 1,
            format!("is not JUnit XML: {flaw}"),
        )
    })?;
    Ok(fold(results, tier))
}

fn fold(mut tests: Vec<Test>, tier: Tier) -> Tests {
    // pytest writes a failed run that it repeats as one more test case, with no sign of the failure.
    let mut earlier: HashMap<_, Vec<String>> = HashMap::new();
    for test in &mut tests {
        let before = earlier.insert((test.home.clone(), test.name.clone()), test.obligations.clone());
        if before.is_some_and(|ids| ids.is_empty() || ids.iter().any(|id| test.obligations.contains(id))) {
            test.run = test.run.clone().max(Run::Repeated(String::new()));
        }
    }
    // A test whose set-up breaks never records its property, and may have been of any obligation.
    let broken = tests.iter().filter_map(|test| match &test.run {
        Run::Error(said) if test.obligations.is_empty() => {
            Some(format!("the test {} names no obligation, and ended in an error{said}", test.name))
        }
        _ => None,
    });
    let mut all = Tests { broken: broken.collect(), evidence: Vec::new() };
    for test in &tests {
        let (outcome, what) = match &test.run {
            Run::Passed if all.broken.is_empty() => (TestOutcome::Passed, "passed".into()),
            Run::Passed => (TestOutcome::Inconclusive, format!("passed, but {}", all.broken[0])),
            Run::Skipped(said) => (TestOutcome::Inconclusive, format!("was skipped{said}")),
            Run::Repeated(said) => (TestOutcome::Inconclusive, format!("passed only when repeated{said}")),
            Run::Error(said) | Run::Failure(said) => (TestOutcome::Failed, format!("failed{said}")),
        };
        all.evidence.extend(test.obligations.iter().unique().map(|id| Evidence {
            tier: test.tier.unwrap_or(tier),
            result: TestResult::new(id, outcome, format!("the test {} {what}", test.name)),
            is_flaky: matches!(test.run, Run::Repeated(_)),
        }));
    }
    all
}

type Flaw = Box<dyn std::error::Error>;

fn results(reader: &mut Reader<&[u8]>) -> Result<Vec<Test>, Flaw> {
    let mut open: Vec<Element> = Vec::new();
    let mut found = None;
    loop {
        match reader.read_event()? {
            Event::Start(_) if open.len() == DEEPEST => {
                return Err(format!("it nests over {DEEPEST} deep").into());
            }
            Event::Start(start) if start.local_name().into_inner() == "property" => {
                let text = reader.read_text(start.name())?.into_inner();
                let body = || unescape(&text).map_or(text.to_string(), String::from);
                let value = attribute(&start, "value")?.unwrap_or_else(body);
                if let Some(owner) = open.iter_mut().rfind(|element| element.tag != "properties") {
                    owner.set(&attribute(&start, "name")?.unwrap_or_default(), value.trim())?;
                }
            }
            Event::Start(start) => {
                let element = Element::new(&start)?;
                if open.is_empty() && !element.tag.starts_with("testsuite") {
                    return Err(
                        format!("its root is <{}>, not <testsuites> or <testsuite>", element.tag).into()
                    );
                }
                open.push(element);
            }
            Event::End(_) => match (open.pop(), open.last_mut()) {
                (Some(element), Some(parent)) => parent.absorb(element),
                (root, _) => {
                    found.get_or_insert_with(Vec::new).extend(root.into_iter().flat_map(Element::close))
                }
            },
            Event::Eof => return found.filter(|_| open.is_empty()).ok_or("it ends too early".into()),
            _ => {}
        }
    }
}

fn attribute(start: &BytesStart, name: &str) -> Result<Option<String>, Flaw> {
    let Some(attribute) = start.try_get_attribute(name)? else { return Ok(None) };
    Ok(Some(attribute.normalized_value(XmlVersion::Implicit1_0)?.into_owned()))
}

impl Element {
    fn new(start: &BytesStart) -> Result<Self, Flaw> {
        let tag = start.local_name().into_inner().to_owned();
        let label =
            attribute(start, if tag.starts_with("test") { "name" } else { "message" })?.unwrap_or_default();
        // Some runners mark a test that did not run with an attribute alone.
        let unrun = attribute(start, "status")?
            .filter(|status| ["notrun", "disabled", "skipped"].contains(&&**status));
        let run = unrun.map(|_| Run::Skipped(String::new())).unwrap_or_default();
        Ok(Self {
            tag,
            label,
            class: attribute(start, "classname")?.unwrap_or_default(),
            run,
            ..Self::default()
        })
    }

    fn set(&mut self, property: &str, value: &str) -> Result<(), Flaw> {
        match property {
            "obligation" => self.obligations.push(value.into()),
            "tier" => {
                let unknown = |_| format!("the tier `{value}` is neither domain nor deployed");
                self.tier = Some(Tier::from_str(value, true).map_err(unknown)?);
            }
            _ => {}
        }
        Ok(())
    }

    fn absorb(&mut self, child: Self) {
        let said = if child.label.is_empty() { String::new() } else { format!(": {}", child.label) };
        let run = match child.tag.as_str() {
            "failure" => Run::Failure(said),
            "error" => Run::Error(said),
            "skipped" => Run::Skipped(said),
            "flakyFailure" | "flakyError" | "rerunFailure" | "rerunError" | "rerun" => Run::Repeated(said),
            _ => Run::Passed,
        };
        self.run = run.max(std::mem::take(&mut self.run));
        self.tests.extend(child.close());
    }

    fn close(self) -> Vec<Test> {
        let Self { tag, label, class, tier, obligations, run, mut tests } = self;
        for test in &mut tests {
            test.tier = test.tier.or(tier);
            test.obligations.extend_from_slice(&obligations);
            test.home.push(label.clone());
        }
        // A suite can have an error of its own.
        if tag == "testcase" || run >= Run::Error(String::new()) {
            tests.push(Test { name: label, home: vec![class], tier, obligations, run });
        }
        tests
    }
}
