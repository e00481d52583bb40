"""A small SQL layer for SQLite and PostgreSQL that reports each statement once it has run."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Protocol

Row = dict[str, Any]
UNIQUE_VIOLATION = "23505"


class Observer(Protocol):
    """Is told what the service does. A test driver pauses the service in these calls."""

    def report(self, *events: Row) -> None: ...

    def blocked(self) -> None: ...


class AbortedError(Exception):
    """The database aborted a transaction, which may be tried again."""


class RefusedError(Exception):
    """An insert met a row that exists, so its transaction was rolled back."""


class Database:
    """One connection. `url` is that of a PostgreSQL server, or else a SQLite file."""

    def __init__(self, url: str, observer: Observer) -> None:
        self.observer = observer
        self.is_postgres = is_postgres(url)
        self.connection: Any
        if self.is_postgres:
            import psycopg

            options = "-c search_path=disproof_example"
            self.connection = psycopg.connect(url, autocommit=True, options=options)
        else:
            self.connection = sqlite3.connect(url, isolation_level=None, timeout=0)
            self.connection.execute("PRAGMA synchronous = OFF")

    def execute(self, sql: str, *values: object) -> list[Row]:
        while True:
            try:
                cursor = self.connection.execute(sql.replace("?", "%s") if self.is_postgres else sql, values)
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                    raise
                self.observer.blocked()
            else:
                names = [column[0] for column in cursor.description or []]
                return [dict(zip(names, row, strict=True)) for row in cursor] if names else []

    def insert(self, table: str, row: Row, suffix: str = "") -> list[Row]:
        columns, marks = ", ".join(row), ", ".join("?" * len(row))
        return self.execute(f"INSERT INTO {table} ({columns}) VALUES ({marks}) {suffix} RETURNING *", *row.values())

    def primary_key(self, table: str) -> list[str]:
        sql = "SELECT name FROM pragma_table_info(?) WHERE pk"
        if self.is_postgres:
            sql = """SELECT attname AS name FROM pg_index JOIN pg_attribute ON attrelid = indrelid
                     WHERE indrelid = ?::regclass AND indisprimary AND attnum = ANY (indkey)"""
        return [row["name"] for row in self.execute(sql, table)]

    @contextmanager
    def transaction(self, name: str, isolation: str = "READ COMMITTED") -> Iterator["Transaction"]:
        transaction = Transaction(self, name)
        self.execute(f"BEGIN ISOLATION LEVEL {isolation}" if self.is_postgres else "BEGIN IMMEDIATE")
        try:
            yield transaction
            self.execute("COMMIT" if transaction.ending == "committed" else "ROLLBACK")
        except Exception as error:
            code = getattr(error, "sqlstate", None)
            reason = {"40P01": "deadlock", "40001": "conflict"}.get(code or "")
            if reason is None and code != UNIQUE_VIOLATION:
                raise
            self.connection.rollback()
            if reason is None:
                transaction.report("rejected")
                raise RefusedError from error
            transaction.report("aborted", reason=reason, code=code)
            raise AbortedError from error
        self.observer.report({"event": transaction.ending, "transaction": name}, *transaction.outbox)


class Transaction:
    def __init__(self, database: Database, name: str) -> None:
        self.database = database
        self.name = name
        self.ending = "committed"
        self.outbox: list[Row] = []

    def report(self, event: str, **details: object) -> None:
        self.database.observer.report({"event": event, "transaction": self.name, **details})

    def is_first(self, key: str) -> bool:
        """Inserts the key into a unique column. If it is there already, nothing is committed."""
        if not self.database.insert("commits", {"name": self.name, "key": key}, "ON CONFLICT DO NOTHING"):
            self.ending = "recovered"
        return self.ending == "committed"

    def rows(self, table: str, where: Row, lock: bool) -> list[Row]:
        # SQLite has no row locks: its transaction has held the whole file since it began.
        clause = "FOR NO KEY UPDATE" if lock and self.database.is_postgres else ""
        return self.database.execute(f"SELECT * FROM {table} WHERE {equal(where, ' AND ')} {clause}", *where.values())

    def lock(self, table: str, where: Row) -> None:
        self.rows(table, where, lock=True)
        self.report("locked", object=table)

    def select(self, table: str, where: Row, lock: bool = False) -> list[Row]:
        rows = self.rows(table, where, lock)
        locked = {"event": "locked", "transaction": self.name, "object": table}
        self.database.observer.report(*[locked] * lock, locked | {"event": "read", "where": where, "rows": rows})
        return rows

    def update(self, table: str, where: Row, values: Row) -> list[Row]:
        columns = ", ".join(dict.fromkeys([*self.database.primary_key(table), *where, *values]))
        sql = f"UPDATE {table} SET {equal(values, ', ')} WHERE {equal(where, ' AND ')} RETURNING {columns}"
        rows = self.database.execute(sql, *values.values(), *where.values())
        self.report("wrote", object=table, where=where, rows=rows)
        return rows

    def delete(self, table: str, where: Row) -> None:
        rows = self.database.execute(f"DELETE FROM {table} WHERE {equal(where, ' AND ')} RETURNING *", *where.values())
        self.report("wrote", object=table, where=where, rows=rows, deleted=True)

    def upsert(self, table: str, key: Row, values: Row) -> None:
        assignments = ", ".join(f"{column} = EXCLUDED.{column}" for column in values)
        rows = self.database.insert(table, key | values, f"ON CONFLICT ({', '.join(key)}) DO UPDATE SET {assignments}")
        self.report("wrote", object=table, where=key, rows=rows)

    def insert(self, table: str, row: Row) -> None:
        self.report("wrote", object=table, rows=self.database.insert(table, row))

    def write_outbox(self, table: str, effect: str, message: Row) -> None:
        (stored,) = self.database.insert(table, message)
        self.outbox.append({"event": "sent", "effect": effect, "payload": stored})


def equal(row: Row, separator: str) -> str:
    return separator.join(f"{column} = ?" for column in row)


def is_postgres(url: str) -> bool:
    return url.startswith(("postgres://", "postgresql://"))
