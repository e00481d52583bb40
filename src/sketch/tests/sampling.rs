//! Random executions of a scenario that is far too large to search.

use crate::check::Checkable;
use crate::finding::Replay;
use crate::sketch::Sketch;
use crate::sketch::claims::claims;
use crate::sketch::sample::{Sample, Target};
use crate::sketch::world::Scenario;

#[test]
fn a_sample_finds_the_eager_sweeper_among_ten_buyers_and_nothing_once_it_is_fixed() {
    let traces = |text: &str, executions: u64| {
        let sketch = Sketch::parse(&text.replace("BUYERS = 2", "BUYERS = 10")).unwrap();
        let (scenario, claims) =
            (Scenario::new(&sketch, sketch.scenarios().next().unwrap(), [1; 3], true), claims(&sketch));
        let target = Target {
            sketch: &sketch,
            scenario: &scenario,
            most_faults: 3,
            claims: &claims,
            settings: &Default::default(),
            is_known: &|_| false,
        };
        let mut sample = Sample::new(0);
        while sample.executions < executions && sample.traces.is_empty() {
            sample.add_execution(&target, 1);
        }
        assert!(
            sample.traces.iter().all(|(_, trace)| matches!(sketch.replay(trace), Ok(Replay::Violates(_))))
        );
        sample
            .traces
            .into_iter()
            .map(|(_, trace)| (trace.obligation.to_string(), trace.smallest))
            .collect::<Vec<_>>()
    };
    let eager = include_str!("../../../fixtures/sketches/systems/tickets-eager-sweeper.py");
    assert_eq!(traces(eager, 20_000), [("oblig.who_paid_has_a_ticket_or_a_refund".to_owned(), false)]);
    assert_eq!(traces(include_str!("../../../fixtures/sketches/systems/tickets.py"), 200), []);
}
