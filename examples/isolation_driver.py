"""Runs the models of fixtures/conformance/isolation as SQL on PostgreSQL, at one isolation level."""

import argparse
from dataclasses import dataclass

from harness import postgres_url, serve
from store import Database, Row

LEVELS = {"read-committed": "READ COMMITTED", "snapshot": "REPEATABLE READ", "serializable": "SERIALIZABLE"}
TABLES = {
    "accounts": "account_id TEXT PRIMARY KEY, balance INTEGER DEFAULT 100, version INTEGER DEFAULT 0",
    "orders": "customer_id TEXT, order_id TEXT, discount INTEGER DEFAULT 0, PRIMARY KEY (customer_id, order_id)",
    "totals": "invoice_id TEXT PRIMARY KEY, amount INTEGER DEFAULT 100",
    "taxes": "invoice_id TEXT PRIMARY KEY, amount INTEGER DEFAULT 100",
    "primary_duty": "shift_id TEXT PRIMARY KEY, on_call BOOLEAN DEFAULT TRUE",
    "backup_duty": "shift_id TEXT PRIMARY KEY, on_call BOOLEAN DEFAULT TRUE",
}


@dataclass
class Anomalies:
    level: str
    repair: str | None

    def deposit_funds(self, database: Database, deposit: Row) -> None:
        where = {"account_id": deposit["account_id"]}
        with database.transaction("credit_account", self.level) as transaction:
            if self.repair == "lock":
                transaction.lock("accounts", where)
            (account,) = transaction.select("accounts", where)
            values = {"balance": account["balance"] + deposit["amount"]}
            if self.repair == "compare-and-set":
                where, values = where | {"version": account["version"]}, values | {"version": account["version"] + 1}
            if not transaction.update("accounts", where, values):
                transaction.ending = "rejected"

    def place_order(self, database: Database, order: Row) -> None:
        with database.transaction("price_order", self.level) as transaction:
            earlier = transaction.select("orders", {"customer_id": order["customer_id"]})
            if all(row["order_id"] != order["order_id"] for row in earlier):
                transaction.insert("orders", order | {"discount": 0 if earlier else 10})

    def amend_invoice(self, database: Database, amendment: Row) -> None:
        with database.transaction("write_invoice", self.level) as transaction:
            for table in ("totals", "taxes"):
                transaction.update(table, {"invoice_id": amendment["invoice_id"]}, {"amount": amendment["amount"]})

    def show_invoice(self, database: Database, invoice: Row) -> None:
        with database.transaction("read_invoice", self.level) as transaction:
            for table in ("totals", "taxes"):
                transaction.select(table, invoice)

    def release_primary(self, database: Database, shift: Row) -> None:
        self.sign_off(database, shift, "primary", "backup")

    def release_backup(self, database: Database, shift: Row) -> None:
        self.sign_off(database, shift, "backup", "primary")

    def sign_off(self, database: Database, shift: Row, doctor: str, colleague: str) -> None:
        with database.transaction(f"sign_off_{doctor}", self.level) as transaction:
            (other,) = transaction.select(f"{colleague}_duty", shift)
            transaction.update(f"{doctor}_duty", shift, {"on_call": not other["on_call"]})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "form", choices=[*LEVELS, "lock", "compare-and-set"], help="a level, or a repair of a lost update"
    )
    form = parser.parse_args().form
    serve(postgres_url(), TABLES, Anomalies(LEVELS.get(form, "READ COMMITTED"), None if form in LEVELS else form))


if __name__ == "__main__":
    main()
