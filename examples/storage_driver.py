"""Runs a model of fixtures/conformance/postgres as SQL on PostgreSQL, as written or with repairs of `disproof fix`.

Each repair is written as its "You must" says.
"""

import argparse
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from harness import postgres_url, serve
from store import Database, Row, Transaction

REPAIRS = ["snapshot", "serializable", "lock", "lock-own-row", "create-first", "write-parent", "commit-key", "compare"]
TOUCHED = "touched BOOLEAN DEFAULT FALSE"
DUTY = "shift_id TEXT PRIMARY KEY, on_call BOOLEAN DEFAULT TRUE"
TABLES = {
    "commits": "name TEXT, key TEXT, PRIMARY KEY (name, key)",
    "addresses": "user_id TEXT, address_id TEXT, is_default BOOLEAN DEFAULT TRUE, PRIMARY KEY (user_id, address_id)",
    "wallets": f"user_id TEXT PRIMARY KEY, balance INTEGER DEFAULT 0, {TOUCHED}",
    "claims": "seat_id TEXT PRIMARY KEY, hold_id TEXT",
    "notes": "note_id TEXT PRIMARY KEY, body TEXT",
    "alice": DUTY,
    "bob": DUTY,
    "seats": f"seat_id TEXT PRIMARY KEY, last_hold TEXT, {TOUCHED}",
    "holds": "hold_id TEXT PRIMARY KEY, seat_id TEXT",
    "payments": "pay_id TEXT PRIMARY KEY, refunded INTEGER DEFAULT 0",
    "posts": "post_id TEXT PRIMARY KEY, comment_count INTEGER DEFAULT 0",
    "comments": "comment_id TEXT PRIMARY KEY, post_id TEXT REFERENCES posts ON DELETE CASCADE",
}
OK: Row = {"variant": "ok", "payload": {}}


def part(row: Row, *columns: str) -> Row:
    return {column: row[column] for column in columns}


@dataclass
class Designs:
    model: str
    repairs: list[str]

    @contextmanager
    def begin(self, database: Database, name: str, level: str = "READ COMMITTED") -> Iterator[Transaction]:
        if "serializable" in self.repairs:
            level = "SERIALIZABLE"
        elif "snapshot" in self.repairs and level == "READ COMMITTED":
            level = "REPEATABLE READ"
        with database.transaction(name, level) as transaction:
            yield transaction

    def add_default(self, database: Database, address: Row) -> Row:
        with self.begin(database, "swap") as transaction:
            transaction.update("addresses", part(address, "user_id"), {"is_default": False})
            transaction.insert("addresses", address)
        return OK

    def replace_address(self, database: Database, address: Row) -> Row:
        with self.begin(database, "swap") as transaction:
            transaction.delete("addresses", part(address, "user_id"))
            transaction.insert("addresses", address)
        return OK

    def credit_wallet(self, database: Database, credit: Row) -> Row:
        wallet = part(credit, "user_id")
        with self.begin(database, "add") as transaction:
            if transaction.is_first(credit["credit_id"]):
                if "create-first" in self.repairs:
                    transaction.upsert("wallets", wallet, {"touched": True})
                balance = sum(row["balance"] for row in transaction.select("wallets", wallet, lock=True))
                transaction.upsert("wallets", wallet, {"balance": balance + credit["amount"]})
        return OK

    def claim_seat(self, database: Database, claim: Row) -> Row:
        with self.begin(database, "take") as transaction:
            if "commit-key" not in self.repairs or transaction.is_first(claim["hold_id"]):
                transaction.insert("claims", claim)
        return OK

    def add_note(self, database: Database, note: Row) -> Row:
        """The model does not say where the id comes from."""
        note_id = str(uuid.uuid4()) if self.model == "insert-fresh-id" else note["request_id"]
        with self.begin(database, "save") as transaction:
            if "commit-key" not in self.repairs or transaction.is_first(note["request_id"]):
                transaction.insert("notes", {"note_id": note_id, "body": note["body"]})
        return OK

    def release_alice(self, database: Database, shift: Row) -> Row:
        with self.begin(database, "alice_leaves", "SERIALIZABLE") as transaction:
            if "lock-own-row" in self.repairs:
                transaction.lock("alice", shift)
            (bob,) = transaction.select("bob", shift, lock="lock" in self.repairs)
            transaction.update("alice", shift, {"on_call": not bob["on_call"]})
        return OK

    def release_bob(self, database: Database, shift: Row) -> Row:
        with self.begin(database, "bob_leaves") as transaction:
            (alice,) = transaction.select("alice", shift, lock=True)
            transaction.update("bob", shift, {"on_call": not alice["on_call"]})
        return OK

    def add_seat(self, database: Database, seat: Row) -> Row:
        with self.begin(database, "add") as transaction:
            transaction.insert("seats", seat)
        return OK

    def hold_seat(self, database: Database, hold: Row) -> Row | None:
        seat, has_seats = part(hold, "seat_id"), self.model != "lock-no-row"
        level = "REPEATABLE READ" if self.model == "parent-lock-snapshot" else "READ COMMITTED"
        with self.begin(database, "take", level) as transaction:
            if "write-parent" in self.repairs and not transaction.update("seats", seat, {"touched": True}):
                transaction.ending = "rejected"
                return None
            if has_seats:
                transaction.lock("seats", seat)
            transaction.select("holds", seat, lock=not has_seats)
            transaction.insert("holds", hold)
        return OK

    def refund(self, database: Database, refund: Row) -> Row:
        payment = part(refund, "pay_id")
        with self.begin(database, "load") as transaction:
            (seen,) = transaction.select("payments", payment)
        with self.begin(database, "save") as transaction:
            where = payment | (part(seen, "refunded") if "compare" in self.repairs else {})
            if not transaction.update("payments", where, {"refunded": seen["refunded"] + refund["amount"]}):
                transaction.ending = "rejected"
                return {"variant": "try_again", "payload": {}}
        return OK

    def add_comment(self, database: Database, comment: Row) -> Row:
        post = part(comment, "post_id")
        with self.begin(database, "count") as transaction:
            transaction.insert("comments", comment)
            (seen,) = transaction.select("posts", post, lock="lock" in self.repairs)
            transaction.update("posts", post, {"comment_count": seen["comment_count"] + 1})
        return OK


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="the name of the model's file, without .yaml")
    parser.add_argument("--repair", action="append", default=[], choices=REPAIRS)
    arguments = parser.parse_args()
    serve(postgres_url(), TABLES, Designs(arguments.model, arguments.repair))


if __name__ == "__main__":
    main()
