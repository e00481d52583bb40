//! A trace as a Mermaid sequence diagram.

use itertools::Itertools;

use super::sequence::arrows;
use crate::finding::trace::{Step, Trace};

/// Translucent, so that both of Mermaid's themes stay legible.
const CLASH_TINT: &str = "rgba(229, 57, 53, 0.18)";
const FAULT_TINT: &str = "rgba(255, 171, 0, 0.18)";
const STEP_COLUMNS: usize = 44;
const FOOTER_COLUMNS: usize = 80;

/// The diagram's source, without a code fence. It holds no backtick, so any fence can enclose it.
pub fn diagram(trace: &Trace) -> String {
    let lanes = Lanes::of(trace);
    let mut lines = vec!["sequenceDiagram".to_string()];
    for name in &lanes.0 {
        lines.push(format!("participant {} as {}", lanes.id(name), text(name, STEP_COLUMNS)));
    }
    for (index, step) in trace.steps.iter().enumerate() {
        lines.extend(step_lines(&lanes, step, index + 1, trace.clash.contains(&index)));
    }
    if let Some(span) = lanes.span() {
        lines.extend(footer(trace).map(|note| format!("Note over {span}: {}", text(&note, FOOTER_COLUMNS))));
    }
    lines.join("\n    ") + "\n"
}

/// Actors' names in lane order. The diagram calls them `a0`, `a1`..., as a name may be a Mermaid keyword.
struct Lanes<'a>(Vec<&'a str>);

impl<'a> Lanes<'a> {
    fn of(trace: &'a Trace) -> Self {
        Self(trace.actors.iter().map(|actor| actor.name.as_str()).collect())
    }

    fn id(&self, name: &str) -> String {
        format!("a{}", self.0.iter().position(|lane| *lane == name).unwrap_or(self.0.len()))
    }

    fn span(&self) -> Option<String> {
        match self.0.len() {
            0 => None,
            1 => Some("a0".into()),
            count => Some(format!("a0,a{}", count - 1)),
        }
    }
}

fn step_lines(lanes: &Lanes, step: &Step, number: usize, clashes: bool) -> Vec<String> {
    let (tint, tag) = match (clashes, step.fault) {
        (true, _) => (Some(CLASH_TINT), "VIOLATION - "),
        (false, true) => (Some(FAULT_TINT), "FAULT - "),
        (false, false) => (None, ""),
    };
    let sentence = format!("{number}. {tag}{}", step.description);
    let mut arrows = arrows(step);
    arrows.retain(|arrow| arrow.from != arrow.to);
    let mut lines = Vec::new();
    match arrows.as_mut_slice() {
        [only] => only.label = sentence,
        _ => lines.push(format!("Note over {}: {}", lanes.id(&step.actor), text(&sentence, STEP_COLUMNS))),
    }
    for arrow in arrows {
        let line = if arrow.reply { "-->>" } else { "->>" };
        let (from, to) = (lanes.id(arrow.from), lanes.id(arrow.to));
        lines.push(format!("{from}{line}{to}: {}", text(&arrow.label, STEP_COLUMNS)));
    }
    match tint {
        Some(tint) => {
            let inside = lines.iter().map(|line| format!("    {line}"));
            [format!("rect {tint}")].into_iter().chain(inside).chain(["end".into()]).collect()
        }
        None => lines,
    }
}

fn footer(trace: &Trace) -> impl Iterator<Item = String> {
    let edges = trace.cycle.iter().flat_map(|cycle| &cycle.edges).map(|edge| edge.explanation.clone());
    let assumed = trace.assumed.iter().map(|premise| format!("Assumed - {}", premise.text));
    edges.chain([trace.conclusion.clone()]).chain(assumed)
}

/// Wraps and escapes. Mermaid's own wrapping would split the entity codes.
fn text(raw: &str, columns: usize) -> String {
    let words = raw.split_whitespace().map(String::from);
    let lines = words.coalesce(|line, word| {
        let fits = line.chars().count() + word.chars().count() < columns;
        if fits { Ok(format!("{line} {word}")) } else { Err((line, word)) }
    });
    let escaped = lines.map(|line| line.chars().map(escape).collect::<String>()).join("<br/>");
    if escaped.is_empty() { "#32;".into() } else { escaped }
}

/// Mermaid gives meaning to most punctuation somewhere, so only a known few pass.
fn escape(letter: char) -> String {
    match letter {
        _ if letter.is_alphanumeric() || " .,_-()[]=/'→".contains(letter) => letter.into(),
        _ if letter.is_control() => "#65533;".into(),
        _ => format!("#{};", u32::from(letter)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn syntax_in_text_becomes_entity_codes() {
        assert_eq!(text("a;b #1 <br> %%`\nend:", 80), "a#59;b #35;1 #60;br#62; #37;#37;#96; end#58;");
        assert_eq!(text("", 80), "#32;");
    }

    #[test]
    fn long_text_wraps_between_words() {
        assert_eq!(text("one two three unbreakable", 7), "one two<br/>three<br/>unbreakable");
    }
}
