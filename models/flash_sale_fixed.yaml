# The shop of flash_sale.yaml, with its four bugs fixed.
#
#   place_order  takes units from stock, and queues the order for payment.
#   charge_card  charges the buyer, and records the payment.
#   restock      adds a shipment to stock, and puts the item back on sale.
dsl: 6
revision: 2

services:
  shop: {kind: backend}
  billing: {kind: worker}

schemas:
  Order:
    kind: canonical
    completeness: complete
    fields: {order_id: uuid, sku: string, quantity: int, amount: int}
  Shipment:
    kind: canonical
    completeness: complete
    fields: {shipment_id: uuid, sku: string, quantity: int}
  Accepted: {kind: canonical, completeness: complete, fields: {}}
  Stock: {kind: canonical, completeness: complete, fields: {sku: string, available: int}}
  Listing: {kind: canonical, completeness: complete, fields: {sku: string, sold_out: bool}}
  Payment: {kind: canonical, completeness: complete, fields: {order_id: uuid, amount: int}}

data_models:
  shop_db:
    objects:
      stock: {schema: Stock, identity: [sku]}
      listing: {schema: Listing, identity: [sku]}
    outboxes:
      # A table of messages. Each is delivered until an attempt at it completes, and maybe again.
      unpaid_orders:
        messages: [Order]
        message_identity: {kind: keyed, mapping: {Order: [order_id]}}
  billing_db:
    objects:
      payment: {schema: Payment, identity: [order_id]}

operations:
  place_order:
    service: shop
    inputs:
      order:
        kind: request
        schema: Order
        identity: {kind: keyed, fields: [order_id]}
        result: {ok: Accepted}
    program:
      steps:
        - kind: transaction
          transaction:
            id: reserve_stock
            data_model: shop_db
            isolation: read_committed
            # Fix 1: the transaction also inserts the order id into a unique column, so it commits once.
            idempotency:
              kind: deduplicated_by
              key: {components: [{source: "input:order", path: order_id}]}
            steps:
              - kind: lock
                target: &ordered_stock
                  object: stock
                  predicate: {kind: eq, field: sku, value: {source: "input:order", path: sku}}
                mode: exclusive
                order: {kind: unspecified}
              - {kind: read, bind: before_order, target: *ordered_stock, fields: {kind: all}}
              - kind: update
                target: *ordered_stock
                fields: [available]
                values: &what_is_left
                  kind: deterministic
                  from:
                    - {source: "transaction_read:before_order", path: available}
                    - {source: "input:order", path: quantity}
              - kind: update
                target:
                  object: listing
                  predicate: {kind: eq, field: sku, value: {source: "input:order", path: sku}}
                fields: [sold_out]
                values: *what_is_left
              - kind: write_outbox
                effect_id: queue_payment
                effect:
                  outbox: unpaid_orders
                  schema: Order
                  idempotency_key_propagation:
                    - source: {components: [{source: "input:order", path: order_id}]}
                      target: {components: [{source: "effect:queue_payment", path: order_id}]}
                values:
                  kind: deterministic
                  from:
                    - {source: "input:order", path: order_id}
                    - {source: "input:order", path: sku}
                    - {source: "input:order", path: quantity}
                    - {source: "input:order", path: amount}
        - {kind: return, request: order, outcome: {kind: ok, values: {kind: deterministic, from: []}}}
    requirements:
      idempotency:
        - key: {components: [{source: "input:order", path: order_id}]}
          result: replay_consistent
      recoverability:
        - key: {components: [{source: "input:order", path: order_id}]}
          completion: resumable

  charge_card:
    service: billing
    inputs:
      unpaid: {kind: outbox, outbox: unpaid_orders}
    program:
      steps:
        - kind: execute_effect
          effect_id: charge
          effect:
            kind: external
            name: payment provider
            # Fix 2: the order id is sent as the provider's idempotency key.
            identity:
              kind: keyed
              key: {components: [{source: "input:unpaid", path: order_id}]}
            idempotency: identical_per_identity
            result_replay: unspecified
          values: &amount_due
            kind: deterministic
            from:
              - {source: "input:unpaid", path: order_id}
              - {source: "input:unpaid", path: amount}
        - kind: transaction
          transaction:
            id: record_payment
            data_model: billing_db
            isolation: read_committed
            idempotency:
              kind: deduplicated_by
              key: {components: [{source: "input:unpaid", path: order_id}]}
            steps:
              - {kind: insert, object: payment, values: *amount_due}
        - kind: complete
    requirements:
      idempotency:
        - key: {components: [{source: "input:unpaid", path: order_id}]}
          result: unspecified
      recoverability:
        - key: {components: [{source: "input:unpaid", path: order_id}]}
          completion: guaranteed

  restock:
    service: shop
    inputs:
      shipment:
        kind: request
        schema: Shipment
        identity: {kind: keyed, fields: [shipment_id]}
        result: {ok: Accepted}
    program:
      steps:
        - kind: transaction
          transaction:
            id: add_stock
            data_model: shop_db
            isolation: read_committed
            idempotency:
              kind: deduplicated_by
              key: {components: [{source: "input:shipment", path: shipment_id}]}
            requirements:
              serializability:
                - key: {source: "input:shipment", path: sku}
            steps:
              # Fixes 3 and 4: stock is locked before it is read, and so before listing, as in reserve_stock.
              - kind: lock
                target: &shipped_stock
                  object: stock
                  predicate: {kind: eq, field: sku, value: {source: "input:shipment", path: sku}}
                mode: exclusive
                order: {kind: unspecified}
              - {kind: read, bind: before_shipment, target: *shipped_stock, fields: {kind: all}}
              - kind: update
                target:
                  object: listing
                  predicate: {kind: eq, field: sku, value: {source: "input:shipment", path: sku}}
                fields: [sold_out]
                values: {kind: deterministic, from: []}
              - kind: update
                target: *shipped_stock
                fields: [available]
                values:
                  kind: deterministic
                  from:
                    - {source: "transaction_read:before_shipment", path: available}
                    - {source: "input:shipment", path: quantity}
        - {kind: return, request: shipment, outcome: {kind: ok, values: {kind: deterministic, from: []}}}
    requirements:
      idempotency:
        - key: {components: [{source: "input:shipment", path: shipment_id}]}
          result: replay_consistent
      recoverability: []
