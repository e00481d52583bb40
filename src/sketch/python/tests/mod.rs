mod differential;
mod files;
mod generate;
mod mutate;
mod states;
mod world;

use self::world::Sketch;
use super::Modules;

const HEADER: &str = "from disproof import *
class Declined(Error): pass
@job
def log(x, y=7): pass
@service
def charge(x): pass
@scenario
def once(): pass
";

fn sketch(rest: &str) -> Sketch {
    Sketch::parse(&format!("{HEADER}{rest}")).unwrap()
}

/// The name and the text of each.
fn cases(file: &str) -> impl Iterator<Item = (&str, &str)> {
    file.split("\n=== ").skip(1).map(|case| case.split_once('\n').unwrap())
}

#[test]
fn each_case_runs_as_its_transcript_says() {
    for (name, case) in cases(include_str!("runs.txt")) {
        let (source, expected) = case.split_once("---\n").unwrap();
        let sketch = sketch(source);
        assert_eq!(sketch.run(sketch.id("main"), &[], true).join("\n"), expected.trim_end(), "{name}");
    }
}

#[test]
fn each_error_is_reported_at_its_place_in_one_run() {
    for (name, case) in cases(include_str!("refusals.txt")) {
        let text = format!("{HEADER}{case}");
        let (modules, sources) = Modules::parse("sketch.py", &text).unwrap();
        let errors = modules.compile(&mut |snippet| Some(world::signature(0, snippet))).err().unwrap();
        let expected: Vec<_> = text
            .lines()
            .zip(1..)
            .filter_map(|(line, number)| Some((number, line.split_once("#! ")?.1.split_once(" | ")?)))
            .collect();
        for (error, (line, (place, words))) in errors.iter().zip(&expected) {
            let origin = error.origin.unwrap();
            assert_eq!(
                (sources.locate(origin).line, &text[origin.start as usize..origin.end as usize]),
                (*line, *place),
                "{name}: {error:?}"
            );
            assert!(
                error.message.contains(words) || error.help.as_ref().is_some_and(|help| help.contains(words)),
                "{name}: {error:?}"
            );
        }
        assert_eq!(errors.len(), expected.len(), "{name}: {errors:#?}");
    }
}
