//! Holds the machine to CPython.
//!
//! `PROGRAMS=20000 FIRST_SEED=1 cargo test --lib agree_with_cpython -- --ignored --nocapture`

use std::collections::BTreeMap;
use std::io::{Seek, Write};
use std::process::Command;

use super::generate;
use super::world::Sketch;

const BATCH: usize = 200;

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

/// Takes statements away for as long as the two still differ.
fn shrink(mut source: String) -> String {
    loop {
        let lines: Vec<_> = source.lines().collect();
        let depth = |line: &str| line.len() - line.trim_start().len();
        let candidates = (0..lines.len()).flat_map(|first| {
            let end = (first + 1..lines.len())
                .find(|next| depth(lines[*next]) <= depth(lines[first]))
                .unwrap_or(lines.len());
            let pass = format!("{}pass", " ".repeat(depth(lines[first])));
            [&[][..], &[&*pass]].map(|instead| [&lines[..first], instead, &lines[end..]].concat().join("\n"))
        });
        let mut runs: Vec<_> = candidates
            .filter(|text| text.len() + 1 < source.len())
            .filter_map(|text| Some((on_the_machine(&text).ok()?, text)))
            .collect();
        runs.sort_by_key(|(_, text)| text.len());
        let theirs = on_cpython(&runs.iter().map(|(_, text)| &**text).collect::<Vec<_>>());
        match runs.into_iter().zip(theirs).find(|((ours, _), theirs)| !agree(ours, theirs)) {
            Some(((_, smaller), _)) => source = smaller,
            None => return source,
        }
    }
}

#[test]
#[ignore = "needs python3"]
fn generated_programs_agree_with_cpython() {
    let (wanted, first) = (setting("PROGRAMS", 500) as usize, setting("FIRST_SEED", 0));
    let (mut left_out, mut compared, mut effects) = (BTreeMap::<String, usize>::new(), 0, 0);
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
                let source = shrink(source);
                let (ours, theirs) =
                    (on_the_machine(&source).unwrap().join("\n"), on_cpython(&[&source])[0].join("\n"));
                panic!(
                    "seed {seed} differs:\n{source}\n\n{}",
                    diffy::create_patch(&(theirs + "\n"), &(ours + "\n"))
                );
            }
            (compared, effects) = (compared + 1, effects + ours.len() - 1);
        }
    }
    println!("{compared} programs with {effects} effects agree. Refused or past a limit: {left_out:#?}");
    assert!(left_out.values().sum::<usize>() * 5 <= wanted.max(100), "too many programs are left out");
}
