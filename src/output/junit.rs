//! JUnit XML. A `<failure>` is exactly what fails the gate; what passes without holding is `<skipped>`.

use std::io;

use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};

use super::style::plain;
use super::{terminal, words};
use crate::finding::run::Run;
use crate::finding::{Finding, Outcome};
use crate::gate::{Judgement, Ruling};

struct Case<'a> {
    id: &'a str,
    /// `failure` or `skipped`, and its message.
    status: Option<(&'static str, String)>,
    kind: &'static str,
    place: Option<(String, u32)>,
    text: String,
}

pub fn render(run: &Run, judgement: &Judgement) -> String {
    let results = judgement.of(run).map(|(finding, ruling)| case(run, finding, ruling));
    let vanished = judgement.vanished.iter().map(|(id, ruling)| {
        let reason = ruling.reason().unwrap_or_default();
        let status = Some((if ruling.fails() { "failure" } else { "skipped" }, reason.clone()));
        Case { id, status, kind: "vanished", place: None, text: reason }
    });
    let nothing = judgement.lacks_requirements.then(|| {
        let (text, id) = (words::NO_REQUIREMENTS.to_owned(), "requirements");
        Case { id, status: Some(("failure", text.clone())), kind: "missing", place: None, text }
    });
    let cases: Vec<Case> = results.chain(vanished).chain(nothing).collect();
    let mut writer = Writer::new_with_indent(Vec::new(), ' ', 2);
    write_suite(&mut writer, &run.setup.model.path, &cases).expect("memory takes any write");
    String::from_utf8(writer.into_inner()).expect("only text was written") + "\n"
}

fn case<'a>(run: &Run, finding: &'a Finding, ruling: &Ruling) -> Case<'a> {
    let model = &run.setup.model;
    let reason = ruling.reason().unwrap_or_else(|| words::verdict(finding).to_owned());
    let message = format!("{}. {}", reason.trim_end_matches('.'), words::explanation(finding));
    let holds = *ruling == Ruling::Passes && finding.outcome <= Outcome::Clean;
    Case {
        id: &finding.id,
        status: (!holds).then(|| (if ruling.fails() { "failure" } else { "skipped" }, message.clone())),
        kind: finding.outcome.word(),
        place: Some((model.file(&finding.location).display().to_string(), finding.location.line)),
        text: match finding.trace() {
            Some(_) => terminal::plain_story(model, finding),
            None => format!("{}\n{}", plain(&finding.summary), plain(message)),
        },
    }
}

fn write_suite(writer: &mut Writer<Vec<u8>>, name: &str, cases: &[Case]) -> io::Result<()> {
    let having =
        |element| cases.iter().filter(|case| case.status.as_ref().is_some_and(|s| s.0 == element)).count();
    let (tests, failures) = (cases.len().to_string(), having("failure").to_string());
    let counts = [("tests", &*tests), ("failures", &*failures), ("errors", "0")];
    writer.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    let suites =
        writer.create_element("testsuites").with_attribute(("name", "disproof")).with_attributes(counts);
    suites.write_inner_content(|writer| {
        let (name, skipped) = (plain(name), having("skipped").to_string());
        let own = [("name", &*name), ("skipped", &*skipped)];
        let suite = writer.create_element("testsuite").with_attributes(own).with_attributes(counts);
        suite.write_inner_content(|writer| cases.iter().try_for_each(|case| write_case(writer, case)))?;
        Ok(())
    })?;
    Ok(())
}

fn write_case(writer: &mut Writer<Vec<u8>>, case: &Case) -> io::Result<()> {
    let id = plain(case.id);
    let names = [("name", &*id), ("classname", id.rsplit_once('.').map_or(&*id, |(class, _)| class))];
    let mut element = writer.create_element("testcase").with_attributes(names);
    if let Some((file, line)) = &case.place {
        element = element.with_attributes([("file", &*plain(file)), ("line", &*line.to_string())]);
    }
    let text = case.text.lines().map(plain).collect::<Vec<_>>().join("\n");
    element.write_inner_content(|writer| {
        let inner = match &case.status {
            Some((name, message)) => writer
                .create_element(*name)
                .with_attributes([("message", &*plain(message)), ("type", case.kind)]),
            None => writer.create_element("system-out"),
        };
        inner.write_text_content(BytesText::new(&text)).map(drop)
    })?;
    Ok(())
}
