//! Seeded programs from `grammar.txt`.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use fastrand::Rng;

struct Choice {
    text: String,
    has_holes: bool,
    has_lines: bool,
}

impl Choice {
    fn new(written: &str) -> Self {
        Self {
            text: written.replace("\\n", "\n"),
            has_holes: first_hole(written).is_some(),
            has_lines: written.contains("\\n"),
        }
    }
}

static RULES: LazyLock<BTreeMap<&str, Vec<Choice>>> = LazyLock::new(|| {
    let (mut rules, mut name) = (BTreeMap::<_, Vec<_>>::new(), "");
    for line in include_str!("grammar.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#'))
    {
        match line
            .strip_prefix('[')
            .and_then(|rest| rest.strip_suffix(']'))
            .filter(|name| name.bytes().all(|byte| byte.is_ascii_lowercase()))
        {
            Some(heading) => name = heading,
            None => rules.entry(name).or_default().extend(line.split(" ;; ").map(Choice::new)),
        }
    }
    rules
});

const STATEMENTS: &[&str] =
    &["program", "start", "guarded", "probe", "probes", "stmt", "exit", "block", "loop", "helper"];

#[derive(Clone, Copy)]
struct Context {
    /// How much deeper statements and expressions may nest.
    statements: u32,
    expressions: u32,
    in_loop: bool,
    in_helper: bool,
}

pub fn program(seed: u64) -> String {
    expand(
        "program",
        false,
        Context { statements: 2, expressions: 0, in_loop: false, in_helper: false },
        &mut Rng::with_seed(seed),
    ) + "\n"
}

/// The text before the first hole, the hole's name, and the text after it.
fn first_hole(text: &str) -> Option<(&str, &str, &str)> {
    text.match_indices('<').find_map(|(at, _)| {
        let (name, after) = text[at + 1..].split_once('>')?;
        name.trim_end_matches('.').bytes().all(|byte| byte.is_ascii_lowercase()).then_some((
            &text[..at],
            name,
            after,
        ))
    })
}

fn expand(name: &str, must_be_leaf: bool, mut context: Context, rng: &mut Rng) -> String {
    let is_statement = STATEMENTS.contains(&name);
    if !is_statement && !must_be_leaf && name != "any" && rng.u32(..60) == 0 {
        return format!("({})", expand("any", false, context, rng));
    }
    let is_leaf = must_be_leaf || (!is_statement && (context.expressions == 0 || rng.u32(..4) == 0));
    // Most statements that may have others inside them do.
    let nests = name == "stmt" && context.statements > 0 && rng.u32(..4) > 0;
    let fits = |choice: &&Choice| {
        !(is_leaf && choice.has_holes)
            && (name != "stmt" || choice.has_lines == nests)
            && (context.in_loop || !matches!(&*choice.text, "break" | "continue"))
            && !choice.text.starts_with(if context.in_helper { "helper(" } else { "return " })
    };
    let choices = &RULES[name];
    let template = &std::iter::repeat_with(|| &choices[rng.usize(..choices.len())]).find(fits).unwrap().text;
    match name {
        "stmt" => {
            (context.statements, context.expressions) = (context.statements.saturating_sub(1), rng.u32(1..4))
        }
        "probe" => (context.statements, context.expressions) = (0, rng.u32(2..5)),
        "loop" => context.in_loop = true,
        "helper" => (context.in_helper, context.statements) = (true, 3),
        _ if !is_statement => context.expressions = context.expressions.saturating_sub(1),
        _ => {}
    }
    let (mut text, mut rest) = (String::new(), template.as_str());
    while let Some((before, hole, after)) = first_hole(rest) {
        text += before;
        let indent = text.rsplit('\n').next().unwrap_or_default().to_owned();
        text += &expand(hole.trim_end_matches('.'), hole.ends_with('.'), context, rng)
            .replace('\n', &format!("\n{indent}"));
        rest = after;
    }
    if is_statement || must_be_leaf { text + rest } else { format!("({text}{rest})") }
}
