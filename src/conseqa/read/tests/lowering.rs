//! What each generation's spelling becomes in the normal form.

use super::{BASE, accepted, edited, fixture, models_in, text_at};
use crate::conseqa::model::{
    Assignment, Batching, Delivery, Dispatch, EffectKind, ExternalIdempotency, Generation, Input,
    LaneRouting, Limit, Literal, Model, Operand, Order, ResultReplay, Retry, Routing, Source, StatementKind,
    StepKind,
};

fn generation(name: &str) -> Model {
    accepted(&fixture(&format!("generations/{name}.yaml")))
}

fn input<'m>(model: &'m Model, name: &str) -> &'m Input {
    model.inputs.iter().find(|input| input.name == name).unwrap()
}

fn routing(input: &Input) -> &Routing {
    let Dispatch::Pool { routing, .. } = &input.dispatch.value else { panic!("{input:?} has no pool") };
    routing.value.as_ref().unwrap()
}

#[test]
fn each_generation_is_recognised() {
    use Generation::{Catalog, Dsl, Inline, Layered, LayeredTopicKey};
    let found: Vec<Generation> =
        models_in(&["generations"]).iter().map(|it| accepted(&it.1).generation).collect();
    assert_eq!(found, [Catalog, Dsl(1), Dsl(2), Dsl(3), Dsl(5), Dsl(6), Inline, LayeredTopicKey]);
    assert_eq!(accepted("revision: 7").generation, Layered);
    assert_eq!(accepted("revision: 18446744073709551615").revision, u64::MAX);
}

#[test]
fn a_keyed_topic_is_a_grouping_with_order_in_every_spelling() {
    for name in ["catalog", "inline", "topic-key", "dsl3"] {
        let model = generation(name);
        let scan = input(&model, "scan");
        let message = scan.message().unwrap();
        let grouping = message.grouping.value.as_ref().unwrap().get(scan.schemas[0]).unwrap();
        assert_eq!((grouping.len(), grouping[0].last()), (1, "parcel_id"));
        assert_eq!(
            (message.order.value, message.delivery.value),
            (Order::WithinGroup, Delivery::AtLeastOnce)
        );
        match &scan.dispatch.value {
            Dispatch::Lanes { routing, concurrency } => {
                assert_eq!((routing.value, concurrency.value), (LaneRouting::ByTopicKey, Limit::Bounded(1)));
            }
            _ => assert_eq!(routing(scan).key.as_ref().unwrap().get(scan.schemas[0]), Some(grouping)),
        }
        assert_eq!(model.pools.iter().any(|pool| pool.exclusive_handoff.value), name == "dsl3");
    }
}

#[test]
fn both_forms_of_an_outbox_have_delivery_and_routing() {
    for (name, delivery, batching) in [
        ("dsl1", Delivery::AtMostOnce, Batching::OrderPreserved),
        ("dsl2", Delivery::AtLeastOnce, Batching::None),
    ] {
        let model = generation(name);
        let pickup = input(&model, "pickup");
        let message = pickup.message().unwrap();
        assert_eq!((message.delivery.value, message.batching.value), (delivery, batching));
        assert_eq!(message.order.value, Order::WithinGroup);
        assert_eq!(routing(pickup).assignment.value, Assignment::ConsistentHash);
        assert!(routing(pickup).key.is_some());
    }
    let never =
        |kind: &EffectKind| matches!(kind, EffectKind::Request { retry, .. } if retry.value == Retry::Never);
    assert!(generation("dsl2").effects.iter().any(|effect| never(&effect.kind)));
}

#[test]
fn an_old_external_effect_gives_all_three_facts() {
    for (name, keyed, idempotency, replay) in [
        ("catalog", true, ExternalIdempotency::IdenticalPerIdentity, ResultReplay::ReplayStable),
        ("inline", false, ExternalIdempotency::Distinguishable, ResultReplay::Unstable),
    ] {
        let model = generation(name);
        let EffectKind::External(external) = &model.effects.last().unwrap().kind else { panic!("{name}") };
        assert_eq!(external.identity.value.is_some(), keyed);
        assert_eq!((external.idempotency.value, external.replay.value), (idempotency, replay));
        assert_eq!([external.identity.origin, external.replay.origin], [external.idempotency.origin; 2]);
    }
}

#[test]
fn a_catalog_transition_binds_the_intent_that_names_its_side_effect() {
    let model = generation("catalog");
    let StatementKind::Transition { intents, .. } = &model.transactions[0].statements[0].kind else {
        panic!()
    };
    assert_eq!(model[intents[0].bind.unwrap()].name, "courier_due");
}

#[test]
fn steps_are_labelled_and_stored_in_program_order() {
    let model = accepted(&fixture(BASE));
    let labels: Vec<&str> = model.steps.iter().map(|step| step.label.as_str()).collect();
    let wanted =
        "1 1.rejected.1 2 3 1 2 3 4 5 5.ok.1 5.err:bounced.1 5.err:bounced.1.then.1 6 1 1.rejected.1 2";
    assert_eq!(labels.join(" "), wanted);
    let bindings: Vec<&str> = model.bindings.iter().map(|binding| binding.name.as_str()).collect();
    assert_eq!(bindings, ["row", "announcement", "receipt", "by_mail", "by_text", "sent"]);
}

#[test]
fn an_error_reference_reads_the_class_of_its_arm() {
    let text = fixture(BASE).replace("{bounced: Refusal}", "{bounced: Refusal, absent: Refusal}");
    let model = accepted(&edited(
        &text,
        "      - {kind: complete} # r",
        "          absent: {steps: []}\n      - {kind: complete} # r",
    ));
    let tested = model.steps.iter().find_map(|step| match &step.kind {
        StepKind::Branch { condition, .. } => Some(condition.value.refs()[0].source),
        _ => None,
    });
    assert!(matches!(tested, Some(Source::ResultErr { class: 1, .. })));
}

#[test]
fn literals_follow_yaml_1_2() {
    let text = |text: &str| Literal::String(text.into());
    for (written, wanted) in [
        ("no", text("no")),
        ("2026-01-01", text("2026-01-01")),
        ("nan", text("nan")),
        ("'1'", text("1")),
        ("True", Literal::Bool(true)),
        ("-0012", Literal::Int(-12)),
        ("0x1F", Literal::Int(31)),
        ("{kind: literal, value: {kind: string, value: 1}}", text("1")),
    ] {
        let model = accepted(&edited(&fixture(BASE), "value: lost", &format!("value: {written}")));
        let deleted = model.transactions[1].statements[3].kind.target().unwrap();
        assert!(
            matches!(&deleted.equalities[0].value, Operand::Literal(found) if *found == wanted),
            "{written}"
        );
    }
}

#[test]
fn every_fact_has_an_origin_even_an_absent_one() {
    let model = generation("dsl6");
    let scan = input(&model, "scan");
    let message = scan.message().unwrap();
    assert_eq!(text_at(&model, scan.origin), "scan");
    assert_eq!(text_at(&model, model.transactions[0].origin), "add_parcel");
    assert_eq!(text_at(&model, message.delivery.origin), "at_least_once");
    assert_eq!(
        text_at(&model, message.order.origin),
        "{delivery: at_least_once, dispatch: {pool: counters}}"
    );

    let text = fixture("generations/dsl6.yaml");
    let model = accepted(text.split("runtime:").next().unwrap());
    assert_eq!(text_at(&model, model.inputs[0].message().unwrap().delivery.origin), "scan");
}
