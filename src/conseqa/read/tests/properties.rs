//! Seeded property tests of reading.

use fastrand::Rng;

use super::mutate::{garble, mutate, shuffle_keys, to_json};
use super::{BASE, accepted, fixture, meaning, models_in};
use crate::conseqa::read::parse;
use crate::conseqa::read::problems::UNEXPLAINED;

fn seeds() -> Vec<(String, String)> {
    let mut models = models_in(&["generations"]);
    models.extend(std::iter::repeat_n((BASE.into(), fixture(BASE)), 3));
    models
}

/// Whether the text is a model. If not, each error must have a place and a cause.
fn reads_or_explains(text: &str) -> bool {
    let Err(error) = parse("mutant.yaml", text) else { return true };
    let errors = error.with_lines();
    let is_explained = errors.iter().all(|(error, _)| error.origin.is_some() && error.message != UNEXPLAINED);
    assert!(is_explained && error.to_string().contains("mutant.yaml:"), "{error}\n{text}");
    false
}

/// `DISPROOF_MUTANTS` asks for a longer run.
pub fn rounds(usual: usize) -> usize {
    std::env::var("DISPROOF_MUTANTS").map_or(usual, |count| count.parse().unwrap())
}

#[test]
fn a_mutated_model_gives_a_model_or_a_diagnostic() {
    let mut rng = Rng::with_seed(1);
    let mut outcomes = [0, 0];
    for (_, text) in seeds() {
        let original = to_json(&text);
        for _ in 0..rounds(30) {
            let mut model = original.clone();
            (0..rng.u8(1..4)).for_each(|_| mutate(&mut model, &mut rng));
            outcomes[usize::from(reads_or_explains(&model.to_string()))] += 1;
        }
    }
    assert!(outcomes.iter().all(|count| *count > 20), "refused and read: {outcomes:?}");
}

#[test]
fn garbled_text_gives_a_model_or_a_diagnostic() {
    let mut rng = Rng::with_seed(2);
    for (_, text) in seeds() {
        for _ in 0..rounds(20) {
            reads_or_explains(&garble(&text, &mut rng));
        }
    }
}

#[test]
fn the_order_of_keys_changes_nothing_in_the_model() {
    let mut rng = Rng::with_seed(3);
    for (name, text) in seeds().into_iter().chain(models_in(&["bench", "conformance/topology"])) {
        let mut model = to_json(&text);
        shuffle_keys(&mut model, &mut rng);
        assert!(meaning(accepted(&model.to_string())) == meaning(accepted(&text)), "{name}");
    }
}
