//! Finds the feature key that new debt is kept under.

use std::path::Path;
use std::process::Command;

use itertools::Itertools;
use pulldown_cmark::{Event, Parser, Tag, TagEnd};
use serde_json::Value;

use crate::finding::run::Requirement;
use crate::source::files::{self, FileError};

const LABEL: &str = "disproof:feature=";
const SPEC: &str = ".disproof/spec.md";

/// The sources of a key, in the order in which they are tried.
#[derive(Clone, Debug, Default)]
pub struct FeatureSources {
    /// From the flag, a linked issue or a label.
    pub stated: Option<String>,
    /// The heading and the text of each section of the spec.
    pub sections: Vec<(String, String)>,
    pub branch: Option<String>,
}

impl FeatureSources {
    /// Looks at the CI job's environment and at the working directory.
    pub fn gather(flag: Option<String>) -> Result<Self, FileError> {
        if flag.is_some() {
            return Ok(Self { stated: flag, ..Self::default() });
        }
        let event = match variable("GITHUB_EVENT_PATH") {
            Some(path) => files::read_json(Path::new(&path), "a GitHub event")?,
            None => Value::Null,
        };
        let here = std::env::current_dir().unwrap_or_default();
        let spec = here.ancestors().map(|folder| folder.join(SPEC)).find(|path| path.is_file());
        Ok(Self {
            stated: linked_issue(&descriptions(&event)).or_else(|| label(&event)),
            sections: sections(&spec.map(|path| files::read_text(&path)).transpose()?.unwrap_or_default()),
            branch: branch(),
        })
    }

    pub fn key_for(&self, requirement: &Requirement) -> Option<String> {
        let short_name = requirement.operation.rsplit('.').next().unwrap_or_default();
        let mentioning = |name: &str| self.sections.iter().find(|(_, text)| mentions(text, name));
        let section =
            [requirement.id.as_str(), &requirement.operation, short_name].into_iter().find_map(mentioning);
        self.stated.as_ref().or(section.map(|(heading, _)| heading)).or(self.branch.as_ref()).cloned()
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// What the pull request and the commit say of themselves, in that order.
fn descriptions(event: &Value) -> Vec<String> {
    let github = |pointer| event.pointer(pointer).and_then(Value::as_str).map(str::to_owned);
    let texts = [
        github("/pull_request/body"),
        github("/pull_request/title"),
        variable("CI_MERGE_REQUEST_DESCRIPTION"),
        variable("CI_MERGE_REQUEST_TITLE"),
        github("/head_commit/message"),
        variable("CI_COMMIT_MESSAGE"),
    ];
    texts.into_iter().flatten().collect()
}

/// An issue that a text closes, or else the first that one mentions.
fn linked_issue(texts: &[String]) -> Option<String> {
    let pairs =
        || texts.iter().flat_map(|text| std::iter::once("").chain(text.split_whitespace()).tuple_windows());
    let closes =
        |word: &str| ["close", "fix", "resolve"].iter().any(|verb| word.to_lowercase().starts_with(verb));
    // Merges write `pull request #7` and `(#7)`, which name no issue.
    let names_a_merge = |before: &str, word: &str| before == "request" || word.starts_with("(#");
    let closed = pairs().filter(|&(before, _)| closes(before));
    let mentioned = pairs().filter(|&(before, word)| !names_a_merge(before, word));
    closed.chain(mentioned).find_map(|(_, word)| issue(word))
}

/// `#7`, `owner/repo#7` or the address of an issue.
fn issue(word: &str) -> Option<String> {
    let word = word.trim_matches(|c: char| c != '#' && c.is_ascii_punctuation());
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    if let Some((_, rest)) = word.rsplit_once("/issues/") {
        return rest
            .split(['#', '?', '/'])
            .next()
            .filter(|text| is_number(text))
            .map(|number| format!("#{number}"));
    }
    let (repository, number) = word.split_once('#')?;
    let is_repository = repository.is_empty() || (repository.contains('/') && !repository.contains(':'));
    (is_repository && is_number(number)).then(|| word.to_owned())
}

fn label(event: &Value) -> Option<String> {
    let github = event.pointer("/pull_request/labels").and_then(Value::as_array).into_iter().flatten();
    let gitlab = variable("CI_MERGE_REQUEST_LABELS").unwrap_or_default();
    let labels = github.filter_map(|label| label["name"].as_str()).chain(gitlab.split(','));
    labels.filter_map(|label| label.trim().strip_prefix(LABEL)).find(|key| !key.is_empty()).map(str::to_owned)
}

fn sections(markdown: &str) -> Vec<(String, String)> {
    let mut sections: Vec<(String, String)> = Vec::new();
    let mut in_heading = false;
    for (event, range) in Parser::new(markdown).into_offset_iter() {
        match (event, sections.last_mut()) {
            (Event::Start(Tag::Heading { .. }), _) => {
                in_heading = true;
                sections.push((String::new(), markdown[range].to_owned()));
            }
            (Event::End(TagEnd::Heading(_)), _) => in_heading = false,
            (Event::Text(text) | Event::Code(text), Some((heading, _))) if in_heading => *heading += &text,
            (Event::Start(_), Some((_, text))) => *text += &format!("\n{}", &markdown[range]),
            _ => {}
        }
    }
    sections.retain(|(heading, _)| !heading.is_empty());
    sections
}

fn mentions(text: &str, name: &str) -> bool {
    let words = text.split(|c: char| !c.is_alphanumeric() && !"_.-".contains(c));
    !name.is_empty() && words.map(|word| word.trim_end_matches('.')).contains(&name)
}

fn branch() -> Option<String> {
    let pushed = || variable("GITHUB_REF")?.strip_prefix("refs/heads/").map(str::to_owned);
    let checked_out = || {
        let answer =
            Command::new("git").args(["symbolic-ref", "--quiet", "--short", "HEAD"]).output().ok()?;
        answer.status.success().then(|| String::from_utf8_lossy(&answer.stdout).trim().to_owned())
    };
    let names = ["GITHUB_HEAD_REF", "CI_MERGE_REQUEST_SOURCE_BRANCH_NAME", "CI_COMMIT_BRANCH"];
    names.into_iter().find_map(variable).or_else(pushed).or_else(checked_out)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_closed_issue_comes_before_a_mentioned_one_and_a_pull_request_is_none() {
        let cases = [
            ("Like #3, but fixes #12.", Some("#12")),
            ("See acme/shop#4", Some("acme/shop#4")),
            ("Part of https://example.com/acme/shop/-/issues/9#note_1", Some("#9")),
            ("Merge pull request #7 from acme/refunds", None),
            ("Add refunds (#7)", None),
            ("Charge order#1 once; colour #00ff00", None),
        ];
        for (text, expected) in cases {
            assert_eq!(linked_issue(&[text.to_owned()]).as_deref(), expected, "{text}");
        }
    }

    #[test]
    fn the_section_that_names_the_obligation_beats_one_that_names_its_operation() {
        let spec = "# Shop\n\n## Payments\nAbout `pay`.\n```\n# no heading\n```\n## Retries\noblig.op.pay.idempotency.0.\n";
        let sources = FeatureSources { sections: sections(spec), ..FeatureSources::default() };
        let key = |id: &str, operation: &str| {
            sources.key_for(&Requirement { id: id.into(), key: String::new(), operation: operation.into() })
        };
        assert_eq!(key("oblig.op.pay.idempotency.0", "op.pay").as_deref(), Some("Retries"));
        assert_eq!(key("oblig.op.pay.recoverability.0", "op.pay").as_deref(), Some("Payments"));
        assert_eq!(key("oblig.op.pa.idempotency.0", "op.pa"), None);
    }
}
