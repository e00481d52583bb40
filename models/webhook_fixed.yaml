# A webhook handler that credits a customer's wallet for each paid invoice. docs/modelling.md builds it.
dsl: 6
revision: 1

services:
  billing: {kind: backend}

schemas:
  InvoicePaid:
    kind: canonical
    completeness: partial
    fields: {event_id: string, customer_id: string, amount: int}
  Wallet: {kind: canonical, completeness: complete, fields: {customer_id: string, balance: int}}

data_models:
  postgres:
    objects:
      wallet: {schema: Wallet, identity: [customer_id]}

topics:
  provider_events:
    messages: [InvoicePaid]
    message_identity: {kind: keyed, mapping: {InvoicePaid: [event_id]}}

operations:
  on_invoice_paid:
    service: billing
    inputs:
      event: {kind: subscription, topic: provider_events, messages: {kind: all}}
    program:
      steps:
        - kind: transaction
          transaction:
            id: credit_wallet
            data_model: postgres
            isolation: read_committed
            idempotency: {kind: deduplicated_by, key: {components: [{source: "input:event", path: event_id}]}}
            requirements:
              serializability: [{key: {source: "input:event", path: customer_id}}]
            steps:
              - kind: lock
                target:
                  object: wallet
                  predicate: {kind: eq, field: customer_id, value: {source: "input:event", path: customer_id}}
                mode: exclusive
                order: {kind: unspecified}
              - kind: read
                bind: current
                target: &this_wallet
                  object: wallet
                  predicate: {kind: eq, field: customer_id, value: {source: "input:event", path: customer_id}}
                fields: {kind: all}
              - kind: update
                target: *this_wallet
                fields: [balance]
                values:
                  kind: deterministic
                  from:
                    - {source: "transaction_read:current", path: balance}
                    - {source: "input:event", path: amount}
        - kind: execute_effect
          effect_id: send_receipt
          effect:
            kind: external
            name: mail service
            identity: {kind: keyed, key: {components: [{source: "input:event", path: event_id}]}}
            idempotency: identical_per_identity
            result_replay: unspecified
          values: {kind: deterministic, from: [{source: "input:event", path: amount}]}
        - kind: complete
    requirements:
      idempotency:
        - key: {components: [{source: "input:event", path: event_id}]}
          result: unspecified
      recoverability:
        - key: {components: [{source: "input:event", path: event_id}]}
          completion: guaranteed

runtime:
  subscriptions:
    on_invoice_paid:
      event: {delivery: at_least_once, ordering: none, dispatch: {pool: web_servers}}
  execution_pools:
    web_servers: {member_concurrency: {kind: unbounded}}
