//! Input that is too large, too deep, or would take exponential time if read naively.

use std::fmt::Write;

use super::{BASE, accepted, assert_says, edited, fixture, refused};
use crate::conseqa::read::load;
use crate::source::yaml::MOST_BYTES;

#[test]
fn an_oversized_file_is_refused() {
    let file = tempfile::NamedTempFile::new().unwrap();
    file.as_file().set_len(MOST_BYTES as u64 + 1).unwrap();
    assert_says(&load(file.path()).unwrap_err(), "larger than the limit of 16 MiB");
}

#[test]
fn deep_nesting_is_refused_however_it_is_written() {
    let mut through_aliases = "a0: &a0 []\n".to_owned();
    (1..300).for_each(|level| writeln!(through_aliases, "a{level}: &a{level} [*a{}]", level - 1).unwrap());
    for text in ["[".repeat(100_000), "{a: ".repeat(100_000), "- ".repeat(100_000), through_aliases] {
        assert_says(&refused(&text), "nested deeper than the limit of 200");
    }
    let lists = format!("tags: \"{}string{}\"", "[".repeat(100_000), "]".repeat(100_000));
    assert_says(&refused(&edited(&fixture(BASE), "tags: [string]", &lists)), "nested deeper than the limit");
}

#[test]
fn the_deepest_nesting_that_is_allowed_fits_the_stack() {
    let condition = "{kind: eq, value: {source: effect_result_err:sent, path: reason}, equals: full}";
    let negated = format!("{}{condition}{}", "{kind: not, condition: ".repeat(185), "}".repeat(185));
    accepted(&edited(&fixture(BASE), condition, &negated));
    let branch = "{kind: branch, condition: {kind: unspecified}, then: {steps: [";
    let nested = format!("{}{}\n      - {{kind: complete}}", branch.repeat(64), "]}}".repeat(64));
    accepted(&edited(&fixture(BASE), "{kind: complete} # tracked", &nested));
}

#[test]
fn an_alias_bomb_is_refused() {
    for level_text in ["[*, *, *, *, *, *, *, *]", "{<<: [*, *, *, *], a: *, b: *, c: *, d: *}"] {
        let mut text = "a0: &a0 {x: y}\n".to_owned();
        for level in 1..30 {
            writeln!(text, "a{level}: &a{level} {}", level_text.replace('*', &format!("*a{}", level - 1)))
                .unwrap();
        }
        assert_says(&refused(&text), "aliases expand to more than the limit of 16 MiB");
    }
}

fn fragments(count: usize, mapping: &str) -> String {
    let mut text = "revision: 1\nschemas:\n".to_owned();
    text += "  f0: {kind: canonical, completeness: complete, fields: {a: f0}}\n";
    for level in 1..count {
        writeln!(text, "  f{level}: {{kind: fragment, source: f{}, mapping: {{a: {mapping}}}}}", level - 1)
            .unwrap();
    }
    text
}

#[test]
fn fragment_chains_are_bounded() {
    accepted(&fragments(50, "a"));
    assert_says(&refused(&fragments(2000, "a")), "the limit of 100 fields");
    assert_says(&refused(&fragments(200, "a.a.a.a")), "the limit of 100 fields");
}

#[test]
fn a_program_is_checked_without_listing_its_paths() {
    let branch = "{kind: branch, condition: {kind: unspecified}, then: {steps: []}}\n      - ";
    let steps = branch.repeat(500) + "{kind: complete}";
    assert!(accepted(&edited(&fixture(BASE), "{kind: complete} # tracked", &steps)).steps.len() > 500);
}

#[test]
fn a_flood_of_errors_is_cut_short_and_counted() {
    let services: String = (0..600).map(|number| format!("  s{number}: 1\n")).collect();
    assert_says(
        &refused(&format!("revision: 1\nservices:\n{services}")),
        "600 errors in all, of which the first 500",
    );
}
