//! A YAML document as it is written: aliases stay aliases, and every node knows its bytes and its style.

use std::ops::Range;

use rustc_hash::FxHashMap;
use saphyr_parser::{Event, Parser, ScalarStyle};
use serde_json::{Map, Value};

use crate::source::yaml::Scalar;

pub struct Node {
    /// From its anchor or tag to its last character. An empty value is the empty range after its colon.
    pub span: Range<usize>,
    /// The parser's number for its anchor, or 0.
    pub anchor: usize,
    /// What it means, with aliases and merge keys resolved.
    pub value: Value,
    pub form: Form,
}

pub enum Form {
    Scalar,
    Alias(usize),
    Map { flow: bool, entries: Vec<Entry> },
    List { flow: bool, items: Vec<Node> },
}

pub struct Entry {
    /// `None` for a merge key.
    pub name: Option<String>,
    pub key: Range<usize>,
    pub node: Node,
}

/// `text` must have passed the reader, which bounds its depth and its aliases.
pub fn parse(text: &str) -> Option<Node> {
    let body = text.trim_start_matches('\u{feff}');
    let skipped = text.len() - body.len();
    // The parser counts characters.
    let offsets: Vec<usize> = body.char_indices().map(|(at, _)| skipped + at).collect();
    let byte = |index: usize| offsets.get(index).copied().unwrap_or(text.len());
    let events = Parser::new_from_str(body)
        .map_while(Result::ok)
        .skip(2)
        .map(|(event, span)| (event, byte(span.start.index())..byte(span.end.index())));
    Builder { text, events: events.peekable(), anchors: FxHashMap::default() }.node()
}

struct Builder<'t, Events: Iterator> {
    text: &'t str,
    events: std::iter::Peekable<Events>,
    anchors: FxHashMap<usize, Value>,
}

impl<'t, Events: Iterator<Item = (Event<'t>, Range<usize>)>> Builder<'t, Events> {
    fn node(&mut self) -> Option<Node> {
        let (event, span) = self.events.next()?;
        let node = match event {
            Event::Alias(anchor) => {
                Node { span, anchor: 0, value: self.anchors.get(&anchor)?.clone(), form: Form::Alias(anchor) }
            }
            Event::Scalar(content, style, anchor, tag) => {
                let typed = style == ScalarStyle::Plain && tag.is_none_or(|tag| tag.suffix != "str");
                let value = if typed { plain_value(&content) } else { content.as_ref().into() };
                Node { span: self.scalar_span(span, style), anchor, value, form: Form::Scalar }
            }
            Event::SequenceStart(anchor, _) => self.list(span.start, anchor)?,
            Event::MappingStart(anchor, _) => self.map(span.start, anchor)?,
            _ => return None,
        };
        if node.anchor != 0 {
            self.anchors.insert(node.anchor, node.value.clone());
        }
        Some(node)
    }

    /// The parser's spans run on over blanks and comments.
    fn scalar_span(&self, span: Range<usize>, style: ScalarStyle) -> Range<usize> {
        if span.is_empty() {
            let at = span.start + usize::from(self.text[span.start..].starts_with(':'));
            return at..at;
        }
        let written = &self.text[span.clone()];
        let length = match style {
            ScalarStyle::SingleQuoted => quoted_length(written, '\''),
            ScalarStyle::DoubleQuoted => quoted_length(written, '"'),
            _ => None,
        };
        span.start..span.start + length.unwrap_or(written.trim_end().len())
    }

    /// Takes the end of a collection if it comes next. The range is not empty if it is a bracket.
    fn end(&mut self) -> Option<Range<usize>> {
        let is_end = |(event, _): &(Event, _)| matches!(event, Event::SequenceEnd | Event::MappingEnd);
        self.events.next_if(is_end).map(|(_, span)| span)
    }

    fn list(&mut self, start: usize, anchor: usize) -> Option<Node> {
        let mut items: Vec<Node> = Vec::new();
        let closing = loop {
            match self.end() {
                Some(closing) => break closing,
                None => items.push(self.node()?),
            }
        };
        let flow = !closing.is_empty();
        let end = if flow { closing.start + 1 } else { items.last()?.span.end };
        let value = items.iter().map(|item| item.value.clone()).collect();
        Some(Node { span: start..end, anchor, value, form: Form::List { flow, items } })
    }

    fn map(&mut self, start: usize, anchor: usize) -> Option<Node> {
        let mut entries: Vec<Entry> = Vec::new();
        let closing = loop {
            match self.end() {
                Some(closing) => break closing,
                None => entries.push(self.entry()?),
            }
        };
        let flow = !closing.is_empty();
        let end = if flow { closing.start + 1 } else { entries.last()?.node.span.end };
        Some(Node { span: start..end, anchor, value: merged(&entries), form: Form::Map { flow, entries } })
    }

    fn entry(&mut self) -> Option<Entry> {
        let key = self.node()?;
        let written = &self.text[key.span.clone()];
        let name = (written != "<<").then(|| key.value.as_str().unwrap_or(written).to_owned());
        Some(Entry { name, key: key.span, node: self.node()? })
    }
}

fn merged(entries: &[Entry]) -> Value {
    let mut map = Map::new();
    for Entry { name, node, .. } in entries {
        if let Some(name) = name {
            map.insert(name.clone(), node.value.clone());
            continue;
        }
        let sources = node.value.as_array().map_or(std::slice::from_ref(&node.value), Vec::as_slice);
        for (name, value) in sources.iter().filter_map(Value::as_object).flatten() {
            map.entry(name).or_insert_with(|| value.clone());
        }
    }
    map.into()
}

/// The meaning of an unquoted scalar in YAML 1.2. A model holds no floats.
pub fn plain_value(text: &str) -> Value {
    let scalar = Scalar::plain(text);
    let integer = scalar.integer().and_then(|number| i64::try_from(number).ok());
    match (scalar.boolean(), integer) {
        (Some(truth), _) => truth.into(),
        (_, Some(number)) => number.into(),
        _ if scalar.is_null() => Value::Null,
        _ => text.into(),
    }
}

/// Up to and including the closing quote.
fn quoted_length(written: &str, quote: char) -> Option<usize> {
    let mut rest = written.char_indices().skip_while(|&(_, c)| c != quote).skip(1).peekable();
    while let Some((at, c)) = rest.next() {
        if quote == '"' && c == '\\' {
            rest.next();
        } else if c == quote && rest.next_if(|&(_, next)| next == '\'' && quote == '\'').is_none() {
            return Some(at + 1);
        }
    }
    None
}
