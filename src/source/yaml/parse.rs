//! Builds the tree from the parser's events, within limits.

use std::fmt::Display;
use std::num::NonZeroU32;

use rustc_hash::FxHashMap;
use saphyr_parser::{Event, Marker, Parser, ScalarStyle, ScanError, Span, StrInput, Tag};

use super::quirks::{dash_before, join_surrogates, quoted_length};
use super::{Entry, Node, Scalar, Style, Value};
use crate::source::Diagnostic;
use crate::source::Origin;

const MIB: usize = 1 << 20;
pub const MOST_BYTES: usize = 16 * MIB;
/// The parser holds every token of a value in brackets, so these are counted before it starts.
const MOST_MARKS: usize = 1_500_000;
/// In one list or map.
const MOST_ENTRIES: usize = 100_000;
const MOST_DEPTH: usize = 200;
/// What all aliases together may stand for. A value counts as its text and `NODE_BYTES` more.
const MOST_ALIASED_BYTES: usize = 16 * MIB;
const NODE_BYTES: usize = 16;

pub fn too_large(what: impl Display) -> Diagnostic {
    Diagnostic::unplaced(format_args!("{what} is larger than the limit of {} MiB", MOST_BYTES / MIB))
}

/// The allowance for aliases, which the files of one model share.
#[derive(Default)]
pub struct Budget {
    aliased_bytes: usize,
}

impl Budget {
    pub fn parse(&mut self, file: u32, text: &str) -> Result<Node, Vec<Diagnostic>> {
        if text.len() > MOST_BYTES {
            return Err(vec![too_large("the text")]);
        }
        if let Some((at, _)) = text.match_indices([',', '[', '{']).nth(MOST_MARKS) {
            let message =
                format!("the file has more than the limit of {MOST_MARKS} commas and opening brackets");
            return Err(vec![Diagnostic::new(
                Origin { file, start: at as u32, end: at as u32 + 1 },
                message,
            )]);
        }
        let body = text.strip_prefix('\u{feff}').unwrap_or(text);
        let parsed = join_surrogates(body);
        let mut builder = Builder {
            events: Parser::new_from_str(&parsed),
            text,
            file,
            offsets: Offsets::new(&parsed, text.len() - body.len()),
            anchors: FxHashMap::default(),
            budget: self,
            errors: Vec::new(),
        };
        match builder.document() {
            Ok(root) if builder.errors.is_empty() => Ok(root),
            ended => Err(builder.errors.into_iter().chain(ended.err()).collect()),
        }
    }
}

/// Turns the parser's positions, which count characters, into bytes.
struct Offsets {
    /// From each of these characters on, byte offsets are ahead by so much.
    leads: Vec<(u32, u32)>,
}

impl Offsets {
    fn new(body: &str, skipped: usize) -> Self {
        let mut leads = vec![(0, skipped as u32)];
        if !body.is_ascii() {
            for (index, (at, wide)) in body.char_indices().enumerate().filter(|(_, it)| !it.1.is_ascii()) {
                leads.push((index as u32 + 1, (skipped + at + wide.len_utf8() - index - 1) as u32));
            }
        }
        Self { leads }
    }

    fn byte(&self, marker: Marker) -> usize {
        let reached = self.leads.partition_point(|&(from, _)| from as usize <= marker.index());
        marker.index() + self.leads[reached - 1].1 as usize
    }
}

/// A node with what it comes to when every alias is written out.
#[derive(Clone)]
struct Measured {
    node: Node,
    bytes: usize,
    depth: usize,
}

struct Builder<'a> {
    events: Parser<'a, StrInput<'a>>,
    text: &'a str,
    file: u32,
    offsets: Offsets,
    anchors: FxHashMap<usize, Measured>,
    budget: &'a mut Budget,
    /// Errors that parsing can go on after.
    errors: Vec<Diagnostic>,
}

/// What surrounds a node.
#[derive(Clone, Copy, Default)]
struct Nesting {
    depth: usize,
    in_flow: bool,
}

impl<'a> Builder<'a> {
    fn document(&mut self) -> Result<Node, Diagnostic> {
        if let Some(at) = self.text.find('\0') {
            let message = "the file has a NUL byte, so it is not UTF-8 text";
            return Err(Diagnostic::new(self.range(at, at + 1), message).help("save it encoded as UTF-8"));
        }
        let mut root: Option<Node> = None;
        let mut opening = self.range(0, 0);
        loop {
            match self.next()? {
                (Event::StreamEnd, _) => break,
                (Event::DocumentStart(_), origin) => opening = origin,
                (Event::StreamStart | Event::DocumentEnd | Event::Nothing, _) => {}
                // A stray `---` at either end opens a document that holds nothing.
                (Event::Scalar(text, ScalarStyle::Plain, ..), _) if matches!(&*text, "" | "~") => {}
                _ if root.is_some() => {
                    let message = "a second YAML document starts here, but a file may hold only one";
                    return Err(Diagnostic::new(opening, message));
                }
                (event, origin) => root = Some(self.node(event, origin, Nesting::default())?.node),
            }
        }
        root.ok_or_else(|| Diagnostic::new(self.range(0, 0), "the file is empty, or holds only comments"))
    }

    fn next(&mut self) -> Result<(Event<'a>, Origin), Diagnostic> {
        match self.events.next_event() {
            Some(Ok((event, span))) => Ok((event, self.origin(span))),
            Some(Err(error)) => Err(self.syntax_error(&error)),
            None => Ok((Event::StreamEnd, self.range(self.text.len(), self.text.len()))),
        }
    }

    fn range(&self, start: usize, end: usize) -> Origin {
        let [start, end] = [start, end.max(start)].map(|at| self.text.floor_char_boundary(at) as u32);
        Origin { file: self.file, start, end }
    }

    fn origin(&self, span: Span) -> Origin {
        self.range(self.offsets.byte(span.start), self.offsets.byte(span.end))
    }

    fn syntax_error(&self, error: &ScanError) -> Diagnostic {
        let found = self.text.floor_char_boundary(self.offsets.byte(*error.marker()));
        // An error at the very end is shown on the last line that has text.
        let at = if found == self.text.len() { self.text.trim_end().len() } else { found };
        if error.info().contains("recursion limit") {
            return too_deep(self.range(at, at + 1));
        }
        if let Some(space) = self.no_break_space(at) {
            return Diagnostic::new(self.range(space, space + 2), "invalid YAML: this is a no-break space")
                .help("replace it with an ordinary space");
        }
        match self.indenting_tab(at, error.info().contains("tab")) {
            Some(tab) => Diagnostic::new(self.range(tab, tab + 1), "this line is indented with a tab")
                .help("YAML allows only spaces as indentation"),
            None => Diagnostic::new(self.range(at, at + 1), format_args!("invalid YAML: {}", error.info())),
        }
    }

    /// A no-break space after a colon or as indentation, on the line at `at` or the one before it.
    fn no_break_space(&self, at: usize) -> Option<usize> {
        let start = self.text[..at].rmatch_indices('\n').nth(1).map_or(0, |(end, _)| end + 1);
        let mut spaces = self.text[start..at].match_indices('\u{a0}').map(|(offset, _)| start + offset);
        spaces.find(|space| self.text[..*space].trim_end_matches(' ').ends_with([':', '\n', '-']))
    }

    /// A tab in the indentation of the line at `at`. The parser may blame a tab from the line before it.
    fn indenting_tab(&self, at: usize, blamed: bool) -> Option<usize> {
        let mut start = self.text[..at].rfind('\n').map_or(0, |end| end + 1);
        let is_json = self.text.trim_start_matches(['\u{feff}', ' ', '\r', '\n']).starts_with(['{', '[']);
        let lines = if blamed { usize::MAX } else { usize::from(!is_json) };
        for line in self.text[start..].split_inclusive('\n').take(lines) {
            let content = line.trim_start();
            if let Some(tab) = line[..line.len() - content.len()].find('\t').filter(|_| !content.is_empty()) {
                return Some(start + tab);
            }
            start += line.len();
        }
        None
    }

    fn node(&mut self, event: Event<'a>, origin: Origin, nesting: Nesting) -> Result<Measured, Diagnostic> {
        let (mut measured, anchor, tag) = match event {
            Event::Alias(anchor) => return self.alias(anchor, origin, nesting),
            Event::Scalar(text, style, anchor, tag) => {
                let origin = self.trimmed(origin, style);
                (scalar(text.into_owned(), style, tag.as_deref(), origin), anchor, tag)
            }
            Event::SequenceStart(anchor, tag) => (self.collection(false, origin, nesting)?, anchor, tag),
            Event::MappingStart(anchor, tag) => (self.collection(true, origin, nesting)?, anchor, tag),
            _ => return Err(Diagnostic::new(origin, "invalid YAML: a value is missing")),
        };
        if let Some(tag) = tag.filter(|tag| !agrees(tag, &measured.node)) {
            let message = format!("the tag `{}` has no meaning here", tag.suffix);
            self.errors
                .push(Diagnostic::new(origin, message).help("remove it, or quote text that starts with `!`"));
        }
        if anchor != 0 {
            measured.node.anchor = NonZeroU32::new(anchor as u32);
            self.anchors.insert(anchor, measured.clone());
        }
        Ok(measured)
    }

    fn trimmed(&self, origin: Origin, style: ScalarStyle) -> Origin {
        let quote = match style {
            ScalarStyle::SingleQuoted => b'\'',
            ScalarStyle::DoubleQuoted => b'"',
            _ => return origin,
        };
        let start = origin.start as usize;
        self.range(start, start + quoted_length(&self.text[start..], quote))
    }

    fn alias(&mut self, anchor: usize, origin: Origin, nesting: Nesting) -> Result<Measured, Diagnostic> {
        let Some(target) = self.anchors.get(&anchor) else {
            return Err(Diagnostic::new(origin, "this alias lies inside its own anchor"));
        };
        if nesting.depth + target.depth > MOST_DEPTH {
            return Err(too_deep(origin));
        }
        self.budget.aliased_bytes += target.bytes;
        if self.budget.aliased_bytes > MOST_ALIASED_BYTES {
            let message =
                format!("aliases expand to more than the limit of {} MiB", MOST_ALIASED_BYTES / MIB);
            return Err(Diagnostic::new(origin, message));
        }
        let node = Node { origin, style: Style::Alias, ..target.node.clone() };
        Ok(Measured { node, ..*target })
    }

    fn collection(&mut self, is_map: bool, opening: Origin, outer: Nesting) -> Result<Measured, Diagnostic> {
        if outer.depth >= MOST_DEPTH {
            return Err(too_deep(opening));
        }
        let brackets = if is_map { ['{', '}'] } else { ['[', ']'] };
        let mut words = self.text[opening.start as usize..opening.end as usize].split_whitespace();
        let bracketed = words.any(|word| word.starts_with(brackets[0]));
        let inner = Nesting { depth: outer.depth + 1, in_flow: outer.in_flow || bracketed };
        let (mut children, mut bytes, mut depth) = (Vec::<Node>::new(), NODE_BYTES, 0);
        let closing = loop {
            let (event, origin) = self.next()?;
            if matches!(event, Event::SequenceEnd | Event::MappingEnd) {
                break origin;
            }
            if children.len() == MOST_ENTRIES << usize::from(is_map) {
                let message = format!("a list or map has more than the limit of {MOST_ENTRIES} entries");
                return Err(Diagnostic::new(origin, message));
            }
            let mut child = self.node(event, origin, inner)?;
            if is_map && children.len() % 2 == 1 {
                self.place_empty_value(&mut child.node, children[children.len() - 1].origin);
            }
            bytes += child.bytes;
            depth = depth.max(child.depth);
            children.push(child.node);
        };
        let closed = bracketed && self.text[closing.start as usize..].starts_with(brackets[1]);
        let last = children.last().map_or(opening.end, |child| child.origin.end);
        let end = if closed { closing.start + 1 } else { last };
        let first = children.first().map_or(end, |child| child.origin.start);
        let mut start = opening.start.min(first) as usize;
        if !is_map && !inner.in_flow && !self.text[start..first as usize].starts_with(['-', '&', '!']) {
            start = dash_before(self.text, start);
        }
        let (value, merge) = if is_map { self.map(children) } else { (Value::List(children), None) };
        let style = if inner.in_flow { Style::Flow } else { Style::Block };
        let node =
            Node { style, merge: merge.map(Into::into), ..Node::new(value, self.range(start, end as usize)) };
        Ok(Measured { node, bytes, depth: depth + 1 })
    }

    /// A value that is left out has no text, so it is put right after its key's colon.
    fn place_empty_value(&self, value: &mut Node, key: Origin) {
        let written = &self.text[value.origin.start as usize..value.origin.end as usize];
        if value.style == Style::Plain && value.is_null() && matches!(written, "" | ":" | "," | "}" | "]") {
            let end = key.end as usize + usize::from(self.text[key.end as usize..].starts_with(':'));
            value.origin = self.range(end, end);
        }
    }

    /// The map, and its `<<` entry.
    fn map(&mut self, children: Vec<Node>) -> (Value, Option<Entry>) {
        let mut merge = None;
        let mut seen: FxHashMap<&str, Origin> = FxHashMap::default();
        let (mut entries, mut merged) = (Vec::with_capacity(children.len() / 2), Vec::new());
        for [key, value] in children.as_chunks().0 {
            let Some(name) = key.scalar().map(|scalar| scalar.text.as_str()) else {
                self.errors.push(Diagnostic::new(key.origin, "a key must be text, not a list or a map"));
                continue;
            };
            if let Some(first) = seen.insert(name, key.origin) {
                let error = Diagnostic::new(key.origin, format_args!("duplicate key `{name}`"));
                self.errors.push(error.related(first, "first written here"));
            } else if name == "<<" && key.style == Style::Plain {
                merged = self.merged_entries(value);
                merge = Some(Entry { key: key.clone(), value: value.clone() });
            } else {
                let key = Node { value: Value::Scalar(Scalar::string(name)).into(), ..key.clone() };
                entries.push(Entry { key, value: value.clone() });
            }
        }
        let unshadowed = merged.into_iter().filter(|it| seen.insert(it.name(), it.key.origin).is_none());
        entries.extend(unshadowed.cloned());
        (Value::Map(entries), merge)
    }

    fn merged_entries<'n>(&mut self, value: &'n Node) -> Vec<&'n Entry> {
        let mut found = Vec::new();
        for source in value.items().unwrap_or(std::slice::from_ref(value)) {
            match source.entries() {
                Some(entries) => found.extend(entries),
                None => {
                    self.errors.push(Diagnostic::new(source.origin, "`<<` takes a map, or a list of maps"))
                }
            }
        }
        found
    }
}

fn scalar(text: String, style: ScalarStyle, tag: Option<&Tag>, origin: Origin) -> Measured {
    let style = match style {
        ScalarStyle::Plain => Style::Plain,
        ScalarStyle::SingleQuoted | ScalarStyle::DoubleQuoted => Style::Quoted,
        ScalarStyle::Literal | ScalarStyle::Folded => Style::Block,
    };
    let is_string = tag.map_or(style != Style::Plain, |tag| tag.suffix == "str");
    let bytes = NODE_BYTES + text.len();
    Measured {
        node: Node { style, ..Node::new(Value::Scalar(Scalar { text, is_string }), origin) },
        bytes,
        depth: 0,
    }
}

/// Whether the tag is a standard one that says what the node is anyway.
fn agrees(tag: &Tag, node: &Node) -> bool {
    tag.is_yaml_core_schema()
        && match (tag.suffix.as_str(), node.value()) {
            ("map", Value::Map(_)) | ("seq", Value::List(_)) | ("str", Value::Scalar(_)) => true,
            ("null", Value::Scalar(scalar)) => scalar.is_null(),
            ("bool", Value::Scalar(scalar)) => scalar.boolean().is_some(),
            ("int", Value::Scalar(scalar)) => scalar.integer().is_some(),
            _ => false,
        }
}

fn too_deep(origin: Origin) -> Diagnostic {
    Diagnostic::new(origin, format_args!("maps and lists are nested deeper than the limit of {MOST_DEPTH}"))
}
