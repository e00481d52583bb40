//! Damaged sketches get an error or a run: never a panic or a hang.

use fastrand::Rng;

use super::world::{Sketch, int};
use super::{HEADER, cases, generate};

const WORDS: &[&str] = &[
    "*",
    "**",
    "(",
    ")",
    "[",
    "]",
    ":",
    ",",
    ".",
    "=",
    ":=",
    "\n",
    "\\",
    "'",
    "\"",
    "{",
    "}",
    "\0",
    "é",
    "-",
    "()",
    "[]",
    "None",
    "0",
    "9223372036854775807",
    "(-9223372036854775808)",
    "lambda",
    "yield",
    "async",
    "del",
    "cache",
    "sql",
    "log",
    "charge",
    "main",
    "once",
    "Declined",
    "len",
    "zip",
    "range(9)",
    "start",
];

/// Words, runs of space, and single marks.
fn pieces(text: &str) -> Vec<&str> {
    let is_word = |letter: char| letter.is_alphanumeric() || letter == '_';
    let letters: Vec<_> = text.char_indices().collect();
    let runs = letters.chunk_by(|(_, left), (_, right)| {
        (is_word(*left) && is_word(*right)) || (*left, *right) == (' ', ' ')
    });
    runs.map(|run| &text[run[0].0..][..run.iter().map(|(_, letter)| letter.len_utf8()).sum()]).collect()
}

fn mutated(text: &str, rng: &mut Rng) -> String {
    let mut pieces = pieces(text);
    let words: Vec<_> =
        (0..pieces.len()).filter(|at| pieces[*at].starts_with(char::is_alphanumeric)).collect();
    for _ in 0..rng.usize(1..4) {
        let (word, anywhere) = (words[rng.usize(..words.len())], rng.usize(..pieces.len()));
        match rng.u32(..8) {
            0 => pieces[anywhere] = "",
            1 => pieces[anywhere] = WORDS[rng.usize(..WORDS.len())],
            2..5 => pieces[word] = WORDS[rng.usize(20..WORDS.len())],
            _ => pieces[word] = pieces[words[rng.usize(..words.len())]],
        }
    }
    pieces.concat()
}

#[test]
fn a_damaged_sketch_is_refused_or_runs() {
    let count = std::env::var("MUTANTS").map_or(600, |text| text.parse().unwrap());
    let runs = cases(include_str!("runs.txt"))
        .filter(|(name, _)| !name.ends_with("limit"))
        .map(|(_, case)| case.split("---\n").next().unwrap());
    let written: Vec<_> = runs.chain(cases(include_str!("refusals.txt")).map(|(_, case)| case)).collect();
    let mut ran = 0;
    for seed in 0..count {
        let rng = &mut Rng::with_seed(seed);
        let text = match seed % 4 {
            0 => mutated(&generate::program(seed), rng),
            _ => HEADER.to_owned() + &mutated(written[rng.usize(..written.len())], rng),
        };
        let outcome = std::panic::catch_unwind(|| match Sketch::parse(&text) {
            Ok(sketch) => sketch.program.functions.iter().zip(0..).all(|(function, id)| {
                !sketch.run(id, &vec![int(1); function.parameters.len()], true).is_empty()
            }),
            Err(error) => {
                assert!(error.to_string().starts_with("error: "));
                false
            }
        });
        ran += u64::from(outcome.unwrap_or_else(|_| panic!("seed {seed}:\n{text}")));
    }
    assert!(ran * 20 > count, "only {ran} mutants ran");
}
