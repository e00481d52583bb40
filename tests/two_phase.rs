//! The search engine through its public trait, on the example's protocol.

#[path = "../examples/two_phase/protocol.rs"]
mod protocol;

use disproof::search::{End, Engine, Settings, search};
use itertools::iproduct;

use protocol::TwoPhase;

#[test]
fn both_engines_find_the_known_numbers_of_states() {
    let engines = [Engine::Native, Engine::Stateright];
    let counts = [(1, 12), (3, 288), (5, 8832), (6, 50_816)];
    for (engine, threads, (managers, states)) in iproduct!(engines, [1, 3], counts) {
        let mut settings = Settings::default();
        (settings.engine, settings.threads) = (engine, threads);
        let searched = search(&TwoPhase { managers }, &settings);
        assert_eq!((searched.states, searched.end), (states, End::Exhausted));
    }
}
