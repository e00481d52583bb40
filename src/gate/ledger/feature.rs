//! Finds the feature key that new debt is kept under.

use std::path::{Path, PathBuf};
use std::process::Command;

use itertools::Itertools;
use pulldown_cmark::{Event, Parser, Tag, TagEnd};
use serde_json::Value;

use crate::finding::run::Requirement;
use crate::source::files::{self, FileError};

const LABEL: &str = "disproof:feature=";
const SPEC: &str = ".disproof/spec.md";
/// GitHub's.
const CLOSING_KEYWORDS: [&str; 9] =
    ["close", "closes", "closed", "fix", "fixes", "fixed", "resolve", "resolves", "resolved"];

/// The sources of a key, in the order in which they are tried.
#[derive(Clone, Debug, Default)]
pub struct FeatureSources {
    /// From the flag, an issue that is closed or a label.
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
        Ok(Self {
            stated: closed_issue(&descriptions(&event), repository(&event).as_deref())
                .or_else(|| label(&event)),
            sections: sections(&spec().map(|path| files::read_text(&path)).transpose()?.unwrap_or_default()),
            branch: branch(),
        })
    }

    /// The files that [`Self::gather`] may read.
    pub fn files() -> impl Iterator<Item = PathBuf> {
        variable("GITHUB_EVENT_PATH").map(PathBuf::from).into_iter().chain(spec())
    }

    pub fn key_for(&self, requirement: &Requirement) -> Option<String> {
        let short_name = requirement.operation.rsplit('.').next().unwrap_or_default();
        let mentioning = |name: &str| self.sections.iter().find(|(_, text)| mentions(text, name));
        let section =
            [requirement.id.as_str(), &requirement.operation, short_name].into_iter().find_map(mentioning);
        self.stated.as_ref().or(section.map(|(heading, _)| heading)).or(self.branch.as_ref()).cloned()
    }
}

fn spec() -> Option<PathBuf> {
    std::env::current_dir().ok()?.ancestors().map(|folder| folder.join(SPEC)).find(|path| path.is_file())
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

/// The repository that the CI job is for, such as `acme/shop`.
fn repository(event: &Value) -> Option<String> {
    let named = event.pointer("/repository/full_name").and_then(Value::as_str).map(str::to_owned);
    named.or_else(|| variable("GITHUB_REPOSITORY")).or_else(|| variable("CI_PROJECT_PATH"))
}

/// The first issue that one of the texts closes.
fn closed_issue(texts: &[String], own_repository: Option<&str>) -> Option<String> {
    texts.iter().find_map(|text| {
        let prose = prose(text);
        let mut pairs = prose.lines().flat_map(|line| line.split_whitespace().tuple_windows());
        pairs.find_map(|(before, word)| {
            let keyword = before.trim_start_matches(['(', '[']).trim_end_matches(':').to_lowercase();
            issue(word, own_repository).filter(|_| CLOSING_KEYWORDS.contains(&&*keyword))
        })
    })
}

/// Without comments and code, where a template keeps its examples.
fn prose(markdown: &str) -> String {
    let (mut prose, mut in_code) = (String::new(), false);
    for event in Parser::new(markdown) {
        match event {
            Event::Start(Tag::CodeBlock(_)) => in_code = true,
            Event::End(TagEnd::CodeBlock) => in_code = false,
            Event::Text(text) if !in_code => prose += &text,
            Event::Start(Tag::Link { dest_url, .. }) if dest_url.contains("/issues/") => {
                prose += &format!(" {dest_url} ")
            }
            Event::Start(Tag::Emphasis | Tag::Strong) | Event::End(TagEnd::Emphasis | TagEnd::Strong) => {}
            _ => prose.push('\n'),
        }
    }
    prose
}

/// From `#7`, `owner/repo#7` or the address of an issue. One of another repository keeps that name.
fn issue(word: &str, own_repository: Option<&str>) -> Option<String> {
    let word = word.trim_matches(|c: char| c != '#' && c.is_ascii_punctuation());
    let (repository, number) = match word.split_once("://") {
        Some((_, address)) => {
            let (repository, rest) = address.split_once('/')?.1.rsplit_once("/issues/")?;
            (repository.trim_end_matches("/-"), rest.split(['#', '?', '/']).next()?)
        }
        None => word.split_once('#').filter(|(name, _)| name.is_empty() || name.contains('/'))?,
    };
    let is_own = own_repository.is_some_and(|own| own.eq_ignore_ascii_case(repository));
    let is_number = !number.is_empty() && number.bytes().all(|byte| byte.is_ascii_digit());
    is_number.then(|| format!("{}#{number}", if is_own { "" } else { repository }))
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
    fn only_a_closing_keyword_in_the_prose_links_an_issue() {
        let cases = [
            ("Like #3, but fixes #12.", Some("#12")),
            ("<!-- Say: Fixes #1\n\ncloses #2 -->\n**Resolves:** #5", Some("#5")),
            ("Write `fixes #1` <!-- fixes #2 -->\n```\nfixes #3\n```", None),
            ("New fixtures #3, and see #4", None),
            ("Closes other/lib#4", Some("other/lib#4")),
            ("Closes https://example.com/acme/shop/-/issues/9#note_1", Some("#9")),
            ("Fixes [that](https://example.com/other/lib/issues/9)", Some("other/lib#9")),
            ("Like https://example.com/other/lib/issues/9", None),
            ("Merge pull request #7 from acme/refunds", None),
            ("Fix order#1; fix #00ff00", None),
        ];
        for (text, expected) in cases {
            assert_eq!(closed_issue(&[text.to_owned()], Some("acme/shop")).as_deref(), expected, "{text}");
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
