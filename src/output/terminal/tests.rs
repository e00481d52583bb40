use serde_json::json;

use super::*;
use crate::finding::{ClaimId, Hazard, Property, Subject};
use crate::source::Location;

fn disproof(id: &str, culprit: &str, descriptions: &[&str]) -> Finding {
    let step = |description| {
        json!({ "actor": "pay attempt 1", "kind": "effect", "anchor": "card", "occurrence": 1,
                "description": description, "fault": false, "choices": [], "events": [], "changes": [] })
    };
    let trace = json!({
        "format": 1, "obligation": id, "smallest": true, "conclusion": "It went wrong.", "culprit": culprit,
        "bounds": { "requests": 1, "crashes": 0, "duplicates": 0, "keys": 2 },
        "actors": [], "steps": descriptions.iter().map(step).collect_vec(), "clash": [0], "declared": [], "assumed": [],
    });
    let subject = match ClaimId::from(id).is_hazard() {
        true => Subject::Hazard { hazard: Hazard::Deadlock, subject: "db".into(), operation: None },
        false => Subject::Obligation {
            property: Property::Idempotency,
            operation: "pay".into(),
            transaction: None,
            requirement: 0,
        },
    };
    Finding {
        outcome: Outcome::Disproven,
        traces: vec![serde_json::from_value(trace).unwrap()],
        ..Finding::blank(id.into(), subject, "It holds.".into(), Location::default())
    }
}

fn tell(terminal: &mut Terminal, findings: &[Finding]) -> String {
    anstream::adapter::strip_str(&terminal.traces(findings, &Saved::default())).to_string()
}

fn titles(text: &str) -> Vec<&str> {
    text.lines().filter(|line| line.starts_with(char::is_uppercase)).collect()
}

#[test]
fn traces_with_one_cause_stand_together_shortest_first_and_hazards_last() {
    let findings = [
        disproof("hazard.short", "stock", &["a"]),
        disproof("card.long", "card", &["a", "b", "c", "d"]),
        disproof("stock.middle", "stock", &["a", "b", "c"]),
        disproof("card.short", "card", &["a", "b"]),
    ];
    let text = tell(&mut Terminal::new(ModelFile::default(), None, false), &findings);
    assert_eq!(
        titles(&text),
        ["DISPROVEN card.short", "DISPROVEN card.long", "DISPROVEN stock.middle", "HAZARD hazard.short"]
    );
}

#[test]
fn a_later_instalment_repeats_neither_a_finding_nor_its_steps() {
    let findings = [disproof("first", "card", &["charges"]), disproof("second", "card", &["charges"])];
    let mut terminal = Terminal::new(ModelFile::default(), None, false);
    assert!(tell(&mut terminal, &findings[..1]).contains("charges"));
    let later = tell(&mut terminal, &findings);
    assert_eq!(titles(&later), ["DISPROVEN second"]);
    assert!(later.contains("the same as for first") && !later.contains("charges"), "{later}");
}

#[test]
fn a_long_step_wraps_within_its_column_and_control_characters_are_spelt_out() {
    let finding =
        disproof("x", "card", &["charges the card of the customer with the amount \u{1b}[2J of the order"]);
    let text = tell(&mut Terminal::new(ModelFile::default(), Some(64), false), &[finding]);
    let expected = "  clash > 1  pay attempt 1  charges the card of the customer
                            with the amount \\u{1b}[2J of the
                            order\n";
    assert!(text.contains(expected), "{text}");
}

#[test]
fn a_long_actor_name_stands_above_its_steps() {
    let mut finding = disproof("x", "card", &["reads", "commits"]);
    let steps = &mut finding.traces[0].steps;
    steps.iter_mut().for_each(|step| step.actor = "operation.reserve_inventory attempt 1".into());
    let text = tell(&mut Terminal::new(ModelFile::default(), None, false), &[finding]);
    let expected =
        "          operation.reserve_inventory attempt 1\n  clash > 1  reads\n          2  commits\n";
    assert!(text.contains(expected), "{text}");
}
