use std::collections::BTreeSet;

use serde_json::Value;

use super::{GENERATIONS, model, parse, shrink::shrink, tree};

const SEEDS: std::ops::Range<u64> = 0..600;

/// Every choice of the format, as `key=word`, and every optional key, as `key`.
const CONSTRUCTS: &str = "
    kind=canonical kind=fragment version outboxes effects side_effects on_start staged_on_start
    kind=request kind=subscription kind=outbox kind=only acknowledge_on_success invocation_lock
    kind=transaction rejected kind=execute_effect kind=execute_effect_intent kind=execute_effect_async
    kind=execute_effect_intent_async kind=join_all kind=race kind=match_result kind=branch otherwise
    kind=return kind=ok kind=err kind=complete kind=abandon kind=eq kind=present kind=and kind=not
    kind=publication kind=outbox_write kind=external retry=may_repeat retry=never retry=unspecified
    idempotency=unspecified idempotency=distinguishable idempotency=identical_per_identity
    idempotency=side_effect_free result_replay=unspecified result_replay=unstable result_replay=replay_stable
    disposition=terminal disposition=retryable kind=deduplicated_by kind=not_deduplicated kind=deterministic
    isolation=unspecified isolation=read_committed isolation=snapshot isolation=serializable
    kind=read kind=insert kind=write kind=update kind=upsert kind=delete kind=lock mode=shared mode=exclusive
    kind=by kind=compare_and_set kind=transition kind=advance_cursor rule=successor rule=monotonic_after
    kind=fence kind=validate_version kind=bump_version kind=establish_effect_intent
    kind=establish_transaction_output kind=write_outbox compare effect_values
    source=input source=effect source=transaction_read source=transaction_output source=effect_result_ok
    source=effect_result_err source=state_machine_subject
    serializability position serialization result=replay_consistent completion=resumable completion=guaranteed
    delivery=unspecified delivery=at_most_once delivery=at_least_once kind=unordered kind=global
    ordering=none ordering=global ordering=within_group ordering=partition ordering=preserved
    routing=unspecified routing=unconstrained routing=single_lane routing=by_topic_key
    key=topic_key key=grouping_key key=partition_key kind=consistent_hash kind=round_robin kind=bounded
    kind=unbounded grouping partitioning batching routers storage_layouts execution_handoff
";

fn collect_words(value: &Value, words: &mut BTreeSet<String>) {
    value.as_array().into_iter().flatten().for_each(|item| collect_words(item, words));
    for (key, value) in value.as_object().into_iter().flatten() {
        words.insert(key.clone());
        words.extend(
            value.as_str().and_then(|word| word.split(':').next()).map(|word| format!("{key}={word}")),
        );
        collect_words(value, words);
    }
}

#[test]
fn models_are_valid_and_span_every_generation() {
    let generation = |seed| {
        let text = model(seed);
        let model = parse(&text).unwrap_or_else(|errors| panic!("seed {seed}: {errors}\n{text}"));
        assert!(model.operations.len() <= 3, "seed {seed}");
        model.generation
    };
    assert_eq!(SEEDS.map(generation).collect::<BTreeSet<_>>(), GENERATIONS.into());
}

#[test]
fn models_reach_every_construct() {
    let mut words = BTreeSet::new();
    SEEDS.for_each(|seed| collect_words(&tree(seed), &mut words));
    let missing: Vec<&str> = CONSTRUCTS.split_whitespace().filter(|&word| !words.contains(word)).collect();
    assert!(missing.is_empty(), "never generated: {missing:?}");
}

#[test]
fn a_seed_gives_one_model() {
    assert_eq!(model(7), model(7));
    assert_ne!(model(7), model(8));
}

#[test]
fn shrinking_keeps_only_what_the_test_needs() {
    let tree = serde_json::json!({"a": [1, 2, 3], "b": {"c": 4}});
    assert_eq!(shrink(tree, |text| text.contains('2')), "a: [2]\n");
}
