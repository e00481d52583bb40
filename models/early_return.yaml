# A webhook that returns at once if it has seen the event. A crash after the commit loses the ticket.
dsl: 6
revision: 1
services: {shop: {kind: backend}}
schemas:
  Payment: {kind: canonical, completeness: complete, fields: {event_id: string, order_id: uuid}}
  SeenEvent: {kind: canonical, completeness: complete, fields: {event_id: string}}
data_models: {db: {objects: {seen_events: {schema: SeenEvent, identity: [event_id]}}}}
topics: {payments: {messages: [Payment], message_identity: {kind: keyed, mapping: {Payment: [event_id]}}}}
operations:
  on_payment:
    service: shop
    inputs: {paid: {kind: subscription, topic: payments, messages: {kind: all}}}
    program:
      steps:
        - kind: transaction
          transaction:
            id: remember
            data_model: db
            isolation: read_committed
            idempotency: {kind: not_deduplicated}
            steps:
              # A repeat fails here, and goes no further.
              - kind: insert
                object: seen_events
                values: {kind: deterministic, from: [{source: input:paid, path: event_id}]}
        - kind: execute_effect
          effect_id: send_ticket
          effect:
            kind: external
            name: mailer
            identity: {kind: keyed, key: &event {components: [{source: input:paid, path: event_id}]}}
            idempotency: identical_per_identity
            result_replay: unspecified
          values: {kind: deterministic, from: [{source: input:paid, path: order_id}]}
        - {kind: complete}
    requirements:
      idempotency: []
      recoverability: [{key: *event, completion: guaranteed}]
runtime:
  subscriptions: {on_payment: {paid: {delivery: at_least_once, dispatch: {pool: web}}}}
  execution_pools: {web: {member_concurrency: {kind: unbounded}}}
