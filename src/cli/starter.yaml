# A worker adds each payment to the customer's balance. There is one bug:
# `disproof check` on this file shows it, and `disproof fix` proposes a repair.
#
# For completion in your editor, run `disproof schema > conseqa.schema.json` and start the file with
# the comment "yaml-language-server: $schema=conseqa.schema.json".
dsl: 6
revision: 1

services:
  billing: {kind: worker}

# The shapes of messages and rows.
schemas:
  PaymentReceived:
    kind: canonical
    completeness: complete
    fields: {payment_id: uuid, account_id: uuid, amount: decimal}
  Account:
    kind: canonical
    completeness: complete
    fields: {account_id: uuid, balance: decimal}

# One database with one table.
data_models:
  bank:
    objects:
      accounts: {schema: Account, identity: [account_id]}

topics:
  payments:
    messages: [PaymentReceived]
    # Two messages with one payment_id are copies of each other.
    message_identity: {kind: keyed, mapping: {PaymentReceived: [payment_id]}}

operations:
  credit_account:
    service: billing
    # What starts an attempt.
    inputs:
      payment: {kind: subscription, topic: payments, messages: {kind: all}}
    # What an attempt does. It may crash between any two steps.
    program:
      steps:
      - kind: transaction
        transaction:
          id: add_to_balance
          data_model: bank
          isolation: serializable
          idempotency: {kind: not_deduplicated}
          steps:
          # SELECT the account's balance. `SET balance = balance + x` needs this read too.
          - kind: read
            bind: account
            target: &paid_account
              object: accounts
              predicate: {kind: eq, field: account_id, value: {source: input:payment, path: account_id}}
            fields: {kind: only, fields: [balance]}
          # UPDATE the same row. A model says what a value depends on, not how it is computed.
          - kind: update
            target: *paid_account
            fields: [balance]
            values:
              kind: deterministic
              from:
              - {source: transaction_read:account, path: balance}
              - {source: input:payment, path: amount}
      - kind: complete
    # What must hold: however often a payment is handled, it is credited once.
    requirements:
      idempotency:
      - key: {components: [{source: input:payment, path: payment_id}]}
        result: unspecified
      recoverability: []

# What the infrastructure promises.
runtime:
  subscriptions:
    credit_account:
      payment: {delivery: at_least_once, dispatch: {pool: workers}}
  execution_pools:
    workers: {member_concurrency: {kind: unbounded}}
