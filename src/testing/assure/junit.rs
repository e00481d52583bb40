//! Test results from JUnit XML: the test cases that have the property `obligation`.

use std::path::Path;

use clap::ValueEnum;
use quick_xml::escape::unescape;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use super::Evidence;
use crate::source::files::FileError;
use crate::testing::cases::file::Tier;
use crate::testing::drive::results::{TestOutcome, TestResult};

const DEEPEST: usize = 100;

/// An element that is open, and what has been found inside it.
#[derive(Default)]
struct Element {
    tag: String,
    /// The name of a test case, or the message of its failure.
    label: String,
    tier: Option<Tier>,
    obligations: Vec<String>,
    /// How a test case fell short of passing.
    trouble: Option<(TestOutcome, String)>,
    results: Vec<(Option<Tier>, TestResult)>,
}

/// `tier` is for tests to which neither they nor their suite give the property `tier`.
pub fn read(path: &Path, text: &str, tier: Tier) -> Result<Vec<Evidence>, FileError> {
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
    Ok(results.into_iter().map(|(own, result)| Evidence { tier: own.unwrap_or(tier), result }).collect())
}

type Flaw = Box<dyn std::error::Error>;

fn results(reader: &mut Reader<&[u8]>) -> Result<Vec<(Option<Tier>, TestResult)>, Flaw> {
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
        let label = attribute(start, if tag == "testcase" { "name" } else { "message" })?.unwrap_or_default();
        // Some runners mark a test that did not run with an attribute alone.
        let unrun = attribute(start, "status")?
            .filter(|status| ["notrun", "disabled", "skipped"].contains(&&**status));
        let trouble = unrun.map(|_| (TestOutcome::Inconclusive, "did not run".into()));
        Ok(Self { tag, label, trouble, ..Self::default() })
    }

    fn set(&mut self, property: &str, value: &str) -> Result<(), Flaw> {
        match property {
            "obligation" if self.tag == "testcase" => self.obligations.push(value.into()),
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
        let trouble = match child.tag.as_str() {
            "failure" | "error" => Some((TestOutcome::Failed, format!("failed{said}"))),
            "skipped" => Some((TestOutcome::Inconclusive, format!("was skipped{said}"))),
            "flakyFailure" | "flakyError" => {
                Some((TestOutcome::Inconclusive, format!("passed only when repeated{said}")))
            }
            _ => None,
        };
        if trouble.is_some() && !matches!(self.trouble, Some((TestOutcome::Failed, _))) {
            self.trouble = trouble;
        }
        self.results.extend(child.close());
    }

    fn close(self) -> impl Iterator<Item = (Option<Tier>, TestResult)> {
        let (outcome, what) = self.trouble.unwrap_or((TestOutcome::Passed, "passed".into()));
        let reason = format!("the test {} {what}", self.label);
        let own = self.obligations.into_iter().map(move |id| (None, TestResult::new(&id, outcome, &reason)));
        own.chain(self.results).map(move |(tier, result)| (tier.or(self.tier), result))
    }
}
