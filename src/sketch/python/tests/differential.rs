//! Holds the machine to CPython.
//!
//! `PROGRAMS=20000 FIRST_SEED=1 cargo test --lib agree_with_cpython -- --ignored --nocapture`

use std::collections::BTreeMap;
use std::io::{Seek, Write};
use std::process::Command;

use super::generate;
use super::world::Sketch;

const BATCH: usize = 200;
const MOST_DIFFERENCES: usize = 6;

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().expect("it is a number"))
}

pub fn on_cpython(sources: &[&str]) -> Vec<Vec<String>> {
    let mut input = tempfile::tempfile().unwrap();
    input.write_all(&serde_json::to_vec(sources).unwrap()).unwrap();
    input.rewind().unwrap();
    let python = std::env::var("PYTHON").unwrap_or("python3".into());
    let output = Command::new(python)
        .args(["-X", "utf8", "-c", include_str!("cpython.py")])
        .stdin(input)
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

/// The transcript of `main`, or why there is none to compare.
fn on_the_machine(source: &str) -> Result<Vec<String>, String> {
    let sketch =
        Sketch::parse(source).map_err(|error| error.to_string().lines().next().unwrap().to_owned())?;
    let lines = sketch.run(sketch.id("main"), &[], false);
    match lines.last().unwrap() {
        end if end.starts_with("limit") || end.starts_with("unsupported") => Err(end.clone()),
        _ => Ok(lines),
    }
}

/// CPython 3.12 changed which of the two a comprehension raises.
fn agree(ours: &[String], theirs: &[String]) -> bool {
    let alike = |line: &String| line.replace("UnboundLocalError", "NameError");
    ours.iter().map(alike).eq(theirs.iter().map(alike))
}

/// Takes away each statement of `helper` and `main` without which the two still differ.
fn shrink(source: &str) -> String {
    let differs = |text: &str| on_the_machine(text).is_ok_and(|ours| !agree(&ours, &on_cpython(&[text])[0]));
    let (mut lines, depth) =
        (Vec::from_iter(source.lines()), |line: &str| line.len() - line.trim_start().len());
    let mut first = lines.iter().position(|line| line.starts_with("def helper")).unwrap();
    let is_clause =
        |line: &str| ["except", "el", "finally"].iter().any(|word| line.trim_start().starts_with(word));
    while first < lines.len() {
        let goes_on = |line: &&&str| {
            depth(line) > depth(lines[first]) || (depth(line) == depth(lines[first]) && is_clause(line))
        };
        let fewer =
            [&lines[..first], &lines[first + 1 + lines[first + 1..].iter().take_while(goes_on).count()..]]
                .concat();
        if depth(lines[first]) > 0 && differs(&fewer.join("\n")) { lines = fewer } else { first += 1 }
    }
    lines.join("\n")
}

#[test]
#[ignore = "needs python3"]
fn generated_programs_agree_with_cpython() {
    let (wanted, first) = (setting("PROGRAMS", 500) as usize, setting("FIRST_SEED", 0));
    let (mut left_out, mut compared, mut effects) = (BTreeMap::<String, usize>::new(), 0, 0);
    let mut differences = 0;
    let mut runs = (first..).filter_map(|seed| {
        let source = generate::program(seed);
        on_the_machine(&source)
            .map_err(|why| *left_out.entry(why).or_default() += 1)
            .ok()
            .map(|lines| (seed, source, lines))
    });
    while compared < wanted {
        let batch: Vec<_> = runs.by_ref().take(BATCH.min(wanted - compared)).collect();
        let theirs = on_cpython(&batch.iter().map(|(_, source, _)| &**source).collect::<Vec<_>>());
        for ((seed, source, ours), theirs) in batch.into_iter().zip(theirs) {
            if !agree(&ours, &theirs) {
                let source = shrink(&source);
                let (ours, theirs) =
                    (on_the_machine(&source).unwrap().join("\n"), on_cpython(&[&source])[0].join("\n"));
                let diff = diffy::create_patch(&(theirs + "\n"), &(ours + "\n")).to_string();
                println!("seed {seed} differs:\n{}\n{diff}", &source[source.find("def helper").unwrap()..]);
                differences += 1;
                assert!(differences < MOST_DIFFERENCES, "there may be more");
            }
            (compared, effects) = (compared + 1, effects + ours.len() - 1);
        }
    }
    assert_eq!(differences, 0);
    println!("{compared} programs with {effects} effects agree. Refused or past a limit: {left_out:#?}");
    assert!(left_out.values().sum::<usize>() * 5 <= wanted.max(100), "too many programs are left out");
}
