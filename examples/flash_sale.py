"""The service of models/flash_sale.yaml, or with `fixed` that of models/flash_sale_fixed.yaml."""

from dataclasses import dataclass

from store import Database, Row

TABLES = {
    "stock": "sku TEXT PRIMARY KEY, available INTEGER DEFAULT 100",
    "listing": "sku TEXT PRIMARY KEY, sold_out BOOLEAN DEFAULT FALSE",
    "payment": "order_id TEXT PRIMARY KEY, amount INTEGER",
    "unpaid_orders": "order_id TEXT, sku TEXT, quantity INTEGER, amount INTEGER",
    "commits": "name TEXT, key TEXT, PRIMARY KEY (name, key)",
    "provider_charges": "idempotency_key TEXT UNIQUE, amount INTEGER",
}
ACCEPTED: Row = {"variant": "ok", "payload": {}}


@dataclass
class Shop:
    fixed: bool

    def place_order(self, database: Database, order: Row) -> Row:
        item = {"sku": order["sku"]}
        with database.transaction("reserve_stock") as transaction:
            # Fix 1. Without it, a client that retries reserves twice.
            if self.fixed and not transaction.is_first(order["order_id"]):
                return ACCEPTED
            transaction.lock("stock", item)
            (stock,) = transaction.select("stock", item)
            left = stock["available"] - order["quantity"]
            transaction.update("stock", item, {"available": left})
            transaction.update("listing", item, {"sold_out": left <= 0})
            transaction.write_outbox("unpaid_orders", "queue_payment", order)
        return ACCEPTED

    def charge_card(self, database: Database, order: Row) -> None:
        # Fix 2. Without a key, a second delivery charges twice.
        charge(database, order["amount"], key=order["order_id"] if self.fixed else None)
        with database.transaction("record_payment") as transaction:
            if transaction.is_first(order["order_id"]):
                transaction.insert("payment", {"order_id": order["order_id"], "amount": order["amount"]})

    def restock(self, database: Database, shipment: Row) -> Row:
        item = {"sku": shipment["sku"]}
        with database.transaction("add_stock") as transaction:
            if not transaction.is_first(shipment["shipment_id"]):
                return ACCEPTED
            # Fixes 3 and 4. Without this lock the count goes stale, and listing is locked before stock.
            if self.fixed:
                transaction.lock("stock", item)
            (stock,) = transaction.select("stock", item)
            transaction.update("listing", item, {"sold_out": False})
            transaction.update("stock", item, {"available": stock["available"] + shipment["quantity"]})
        return ACCEPTED


def charge(database: Database, amount: int, key: str | None) -> None:
    """Stands in for the payment provider, which takes the money once for each key, or each call without one."""
    database.insert("provider_charges", {"idempotency_key": key, "amount": amount}, "ON CONFLICT DO NOTHING")
    database.observer.report({"event": "called", "effect": "charge", "key": key})
