//! What a verdict says besides yes or no: scope, remedy, assumptions, obstacles and notes.

use super::{fixture_text, load, proofs};
use crate::conseqa::model::Model;
use crate::conseqa::prove::{Proof, notes};
use crate::finding::{ProofScope, Remedy};

/// A conformance model after some replacements.
fn edited(name: &str, edits: &[(&str, &str)]) -> Model {
    let edit = |text: String, (old, new): &(&str, &str)| {
        assert!(text.contains(old), "{name} has no {old}");
        text.replace(old, new)
    };
    load(&edits.iter().fold(fixture_text(&format!("conformance/{name}.yaml")), edit))
}

fn proof(name: &str, edits: &[(&str, &str)], id: &str) -> Proof {
    proofs(&edited(name, edits)).remove(&format!("oblig.{id}.0")).expect("the obligation exists")
}

fn subjects(proof: &Proof) -> Vec<&str> {
    proof.evidence.iter().filter_map(|item| item.subject.as_deref()).collect()
}

fn assumes(proof: &Proof, words: &str) -> bool {
    proof.assumptions.iter().any(|fact| fact.contains(words))
}

fn says(proof: &Proof, words: &str) -> bool {
    proof.evidence.iter().any(|item| item.message.contains(words))
}

#[test]
fn scope_follows_the_proofs_that_are_leaned_on() {
    let scope = |name, id| proof(name, &[], id).scope;
    assert_eq!(scope("messaging/outbox-keyed-consumer", "relay_order.idempotency"), Some(ProofScope::L0Only));
    assert_eq!(
        scope("messaging/outbox-keyed-consumer", "relay_order.recoverability"),
        Some(ProofScope::L0Only)
    );
    assert_eq!(
        scope("messaging/republished-fixed", "mail_link.idempotency"),
        Some(ProofScope::RuntimeDependent)
    );
    assert_eq!(
        scope("messaging/republished-fixed", "request_reset.idempotency"),
        Some(ProofScope::RuntimeDependent)
    );
}

#[test]
fn the_remedy_is_runtime_only_if_every_obstacle_is() {
    let remedy = |name, id| proof(name, &[], id).remedy;
    assert_eq!(remedy("topology/layered-round-robin", "sync_price.ordering"), Some(Remedy::Runtime));
    assert_eq!(
        remedy("messaging/delivery-unspecified", "welcome_user.recoverability"),
        Some(Remedy::Runtime)
    );
    assert_eq!(
        remedy("messaging/delivery-unspecified", "welcome_user.idempotency"),
        Some(Remedy::Application)
    );
    let both = proof(
        "soundness/launch-outlives-attempt",
        &[("consistent_hash", "round_robin")],
        "mark_paid.ordering",
    );
    assert_eq!((both.remedy, subjects(&both)), (Some(Remedy::Application), vec!["payment", "mark_paid"]));
}

#[test]
fn every_obstacle_is_listed_with_its_subject() {
    let edits = [("consistent_hash", "round_robin"), ("value: 1", "value: 4"), ("within_group", "none")];
    let ordering = proof("topology/layered-consistent-hash", &edits, "sync_price.ordering");
    assert_eq!(subjects(&ordering), ["price_changes", "change", "workers"]);
    assert!(ordering.assumptions.is_empty());
}

#[test]
fn a_missing_fact_is_told_from_a_denied_one() {
    let with = |edits| proof("messaging/delivery-unspecified", edits, "welcome_user.idempotency");
    assert!(says(&with(&[]), "`distinguishable`"));
    assert!(says(&with(&[("idempotency: distinguishable", "idempotency: unspecified")]), "`unspecified`"));
}

#[test]
fn only_a_proof_on_a_cycle_says_so() {
    assert!(assumes(&proof("messaging/closed-cycle-fixed", &[], "send_reminder.idempotency"), "cycle"));
    assert!(!assumes(&proof("messaging/outbox-keyed-consumer", &[], "relay_order.idempotency"), "cycle"));
}

#[test]
fn lineage_is_reported_with_or_without_a_proof() {
    let unproven =
        proof("messaging/republished-fixed", &[("at_most_once", "at_least_once")], "mail_link.idempotency");
    assert_eq!(unproven.scope, None);
    assert_eq!(unproven.assumptions, ["announce_reset carries (reset.reset_id) into the identity of Reset."]);
    let unlinked = proof("messaging/outbox-keyed-consumer", &[], "relay_order.idempotency");
    assert_eq!((unlinked.scope, subjects(&unlinked)), (Some(ProofScope::L0Only), vec!["stage_order"]));
}

#[test]
fn an_unordered_edge_says_what_is_missing() {
    let cases = [
        ("read-before-version", "deposit_funds.credit_account", "read only afterwards"),
        ("version-reset", "deposit_funds.credit_account", "the version can repeat"),
        ("compare-after-own-write", "edit_page.save_draft", "own write"),
    ];
    for (name, transaction, missing) in cases {
        let id = format!("{transaction}.transaction_serializability");
        assert!(says(&proof(&format!("soundness/{name}"), &[], &id), missing), "{name}");
    }
}

#[test]
fn a_key_that_is_not_from_one_input_proves_nothing() {
    let edits = [(
        "idempotency: [{key: {components: [{source: input:due, path: reminder_id}]}",
        "idempotency: [{key: {components: []}",
    )];
    let empty = proof("messaging/closed-cycle-fixed", &edits, "send_reminder.idempotency");
    assert!(empty.scope.is_none() && says(&empty, "empty"));
}

#[test]
fn an_input_that_admits_nothing_proves_everything() {
    let model = edited("messaging/delivery-unspecified", &[("{kind: all}", "{kind: only, schemas: []}")]);
    assert!(
        proofs(&model)
            .values()
            .all(|proof| proof.scope == Some(ProofScope::L0Only) && assumes(proof, "admits no"))
    );
}

#[test]
fn notes_name_their_subjects() {
    let noted = |name, edits| -> Vec<String> {
        notes(&edited(name, edits)).into_iter().filter_map(|note| note.subject).collect()
    };
    assert_eq!(noted("topology/layered-consistent-hash", &[]), ["change"]);
    assert!(noted("topology/layered-consistent-hash", &[("at_least_once", "at_most_once")]).is_empty());
    assert!(noted("messaging/every-path-abandons", &[]).is_empty());
    assert_eq!(noted("messaging/every-path-abandons", &[("at_least_once", "at_most_once")]), ["parcel"]);
    let tested = "- {kind: branch, then: {steps: []}, condition: {kind: present, value: {source: input:due, path: phone}}}
      - {kind: complete}";
    let (present, optional) = (("- {kind: complete}", tested), ("phone: string", "phone: \"string?\""));
    let (required, both) = ([present], [present, optional]);
    assert_eq!(noted("messaging/closed-cycle-fixed", &required), ["send_reminder"]);
    assert!(noted("messaging/closed-cycle-fixed", &both).is_empty());
}

#[test]
fn a_write_to_the_field_of_a_state_machine_gets_a_note() {
    let machine = "state_machines: {shift: {subject: {kind: object, object: alice, state: phone},
  states: [a, b], initial: a, transitions: {}}}\noperations:";
    let found = notes(&edited("postgres/mixed-levels-bystander", &[("operations:", machine)]));
    assert_eq!(found.iter().map(|note| note.subject.as_deref()).collect::<Vec<_>>(), [Some("save_phone")]);
    assert!(found[0].message.contains("goes around the state machine shift"));
}

#[test]
fn serializable_is_no_proof_beside_a_weaker_writer_of_the_same_rows() {
    let id = "release_bob.bob_leaves.transaction_serializability";
    assert!(says(&proof("postgres/mixed-levels-bystander", &[], id), "can hide a conflict"));
    assert!(
        proof("postgres/mixed-levels-bystander", &[("read_committed", "serializable")], id).scope.is_some()
    );
}

#[test]
fn a_row_that_one_transaction_deletes_and_inserts_can_be_missed() {
    let insert = "- {kind: insert, object: wallets,";
    let replace = format!(
        "- {{kind: delete, target: {{object: wallets, predicate: {{kind: all}}}}}}\n          {insert}"
    );
    let id = "credit_wallet.add.transaction_serializability";
    let replaced = proof("postgres/lock-read-update", &[(insert, &replace)], id);
    assert!(says(&replaced, "What the `read` of wallets in add"));
}

#[test]
fn a_parent_lock_is_proven_at_read_committed_and_a_parent_write_at_snapshot() {
    for name in ["postgres/parent-lock", "postgres/parent-write-snapshot"] {
        assert!(assumes(&proof(name, &[], "hold_seat.take.transaction_serializability"), "one row of seats"));
    }
}

#[test]
fn a_guarantee_without_idempotency_gets_a_remark() {
    assert!(proof("messaging/outbox-keyed-consumer", &[], "relay_order.recoverability").evidence.is_empty());
    let required =
        "idempotency: [{key: {components: [{source: input:staged, path: order_id}]}, result: unspecified}]";
    let bare = proof(
        "messaging/outbox-keyed-consumer",
        &[(required, "idempotency: []")],
        "relay_order.recoverability",
    );
    assert_eq!((bare.scope, subjects(&bare)), (Some(ProofScope::L0Only), vec!["staged"]));
}

#[test]
fn a_program_with_too_many_paths_to_list_is_proven() {
    let branch = "- {kind: branch, then: {steps: []},
         condition: {kind: eq, value: {source: input:due, path: phone}, equals: x}}\n      ";
    let steps = branch.repeat(200) + "- {kind: complete}";
    let forked =
        proof("messaging/closed-cycle-fixed", &[("- {kind: complete}", &steps)], "send_reminder.idempotency");
    assert_eq!(forked.scope, Some(ProofScope::L0Only));
}
