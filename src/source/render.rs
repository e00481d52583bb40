//! Errors as text for a terminal.

use annotate_snippets::{AnnotationKind, Element, Group, Level, Renderer, Snippet};
use itertools::Itertools;

use super::Diagnostic;
use crate::source::{Origin, Sources};

/// Errors past this many are only counted.
pub const MOST_SHOWN: usize = 500;
/// How many bytes of a line an excerpt keeps on each side, for files that are one long line.
const REACH: usize = 400;
const LONGEST_MESSAGE: usize = 1000;

pub fn render(sources: &Sources, diagnostics: &[Diagnostic], colour: bool) -> String {
    let renderer = if colour { Renderer::styled() } else { Renderer::plain() };
    let mut groups: Vec<Group<'_>> =
        diagnostics.iter().take(MOST_SHOWN).map(|it| group(sources, it)).collect();
    let summary = match diagnostics.len() {
        0 | 1 => None,
        count @ ..=MOST_SHOWN => Some(format!("{count} errors in all")),
        count => Some(format!("{count} errors in all, of which the first {MOST_SHOWN} are shown")),
    };
    groups.extend(summary.map(|text| Group::with_title(Level::NOTE.primary_title(text))));
    groups.into_iter().map(|group| renderer.render(&[group])).join("\n\n")
}

fn group<'a>(sources: &Sources, diagnostic: &Diagnostic) -> Group<'a> {
    let mut group = Group::with_title(Level::ERROR.primary_title(sentence(&diagnostic.message)));
    if let Some(origin) = diagnostic.origin {
        group = group.elements(excerpt(sources, origin, None));
    }
    if let Some((origin, label)) = diagnostic.related {
        group = group.elements(excerpt(sources, origin, Some(label)));
    }
    group.elements(diagnostic.help.iter().map(|help| Level::HELP.message(sentence(help))))
}

/// The first line of `origin`, with its part of that line marked.
fn excerpt<'a>(sources: &Sources, origin: Origin, label: Option<&'static str>) -> Vec<Element<'a>> {
    let Some(file) = sources.files.get(origin.file as usize) else { return Vec::new() };
    let location = sources.locate(origin);
    let path = printable(&sources.root.join(&file.name).to_string_lossy());

    let (head, tail) = file.text.split_at(file.text.floor_char_boundary(origin.start as usize));
    let before = head.rsplit(['\n', '\r']).next().unwrap_or_default().trim_start_matches('\u{feff}');
    let kept = &before[before.ceil_char_boundary(before.len().saturating_sub(REACH))..];
    let rest = tail[..tail.floor_char_boundary(REACH)].split(['\n', '\r']).next().unwrap_or_default();
    let (marked, after) = rest.split_at(rest.floor_char_boundary((origin.end - origin.start) as usize));

    let [shown, marked, after] = [kept, marked, after].map(printable);
    let kind = if label.is_some() { AnnotationKind::Context } else { AnnotationKind::Primary };
    let mark = kind.span(shown.len()..shown.len() + marked.len()).label(label);
    let line = location.line as usize;
    let snippet = Snippet::source(format!("{shown}{marked}{after}")).line_start(line).annotation(mark);
    if kept.len() == before.len() {
        return vec![snippet.path(path).into()];
    }
    // The snippet would count columns from the cut.
    let place = annotate_snippets::Origin::path(path).line(line).char_column(location.column as usize);
    vec![place.into(), snippet.into()]
}

fn sentence(text: &str) -> String {
    let kept = &text[..text.floor_char_boundary(LONGEST_MESSAGE)];
    let cut = if kept.len() < text.len() { "..." } else { "" };
    printable(kept).replace('\t', "\\t") + cut
}

/// Escapes what a terminal would obey, or what would reorder the line.
fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        let reorders = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if reorders || (character.is_control() && character != '\t') {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}
