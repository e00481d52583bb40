"""The driver protocol for a service that is built on store.py.

Each attempt runs in a worker, which stops after each report until it is told to go on. On PostgreSQL
a worker is a process, and a crash is SIGKILL. On SQLite it is a thread, and a crash unwinds it.
"""

import json
import multiprocessing
import os
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import closing
from multiprocessing.connection import Connection

from store import AbortedError, Database, RefusedError, Row

Handler = Callable[[Database, Row], Row | None]


class Probe:
    """The worker's end of the pipe."""

    def __init__(self, pipe: Connection) -> None:
        self.pipe = pipe

    def report(self, *events: Row) -> None:
        self.wait([*events, {"status": "paused"}])

    def blocked(self) -> None:
        self.wait([{"status": "blocked"}])

    def wait(self, reply: object) -> None:
        self.pipe.send(reply)
        if self.pipe.recv() == "crash":
            raise SystemExit


class Unobserved:
    def report(self, *events: Row) -> None:
        pass

    def blocked(self) -> None:
        raise RuntimeError("the database is locked, though no attempt runs")


def work(url: str, handler: Handler, payload: Row, pipe: Connection) -> None:
    probe = Probe(pipe)
    try:
        database = Database(url, probe)
        with closing(database.connection):
            probe.wait(database.connection.info.backend_pid if database.is_postgres else None)
            end = {"status": "ended", "how": "completed", "result": handler(database, payload)}
    except AbortedError:
        end = {"status": "ended", "how": "aborted"}
    except RefusedError:
        end = {"status": "ended", "how": "refused"}
    except Exception as error:
        traceback.print_exc()
        end = {"status": "error", "message": repr(error)}
    pipe.send([end])


class Attempt:
    """The driver's end of the pipe."""

    def __init__(self, url: str, admin: Database, handler: Handler, payload: Row) -> None:
        self.admin = admin
        self.pipe, theirs = multiprocessing.Pipe()
        kind = multiprocessing.get_context("fork").Process if admin.is_postgres else threading.Thread
        self.worker = kind(target=work, args=(url, handler, payload, theirs), daemon=True)
        self.worker.start()
        self.backend: int | None = self.pipe.recv()
        self.running = False

    def step(self) -> list[Row]:
        if not self.running:
            self.pipe.send("go")
            self.running = True
        while not self.pipe.poll(0.005):
            if self.backend and self.admin.execute("SELECT unnest(pg_blocking_pids(?))", self.backend):
                return [{"status": "blocked"}]
        self.running = False
        reply: list[Row] = self.pipe.recv()
        return reply

    def crash(self) -> None:
        if isinstance(self.worker, threading.Thread):
            self.pipe.send("crash")
        else:
            self.worker.kill()
        self.worker.join()
        # A server that waits for a lock does not see the connection drop. Either way, its locks must be gone.
        still_there = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE pid = ?"
        while self.backend and self.admin.execute(still_there, self.backend):
            time.sleep(0.001)


class Driver:
    def __init__(self, url: str, tables: dict[str, str], service: object) -> None:
        self.url, self.tables, self.service = url, tables, service
        self.attempts: dict[str, Attempt] = {}
        self.admin = Database(url, Unobserved())
        if self.admin.is_postgres:
            self.admin.execute("DROP SCHEMA IF EXISTS disproof_example CASCADE")
            self.admin.execute("CREATE SCHEMA disproof_example")
        for table, columns in tables.items():
            self.admin.execute(f"CREATE TABLE {table} ({columns})")

    def answer(self, command: Row) -> list[Row]:
        match command:
            case {"do": "hello"}:
                tier = "deployed" if self.admin.is_postgres else "domain"
                return [{"status": "hello", "protocol": 1, "tier": tier}]
            case {"do": "reset", "rows": rows}:
                return [{"status": "ready", "rows": self.reset(rows)}]
            case {"do": "start", "attempt": name, "operation": operation, "payload": payload}:
                self.attempts[name] = Attempt(self.url, self.admin, getattr(self.service, operation), payload)
                return [{"status": "paused"}]
            case {"do": "step", "attempt": name}:
                reply = self.attempts[name].step()
                if reply[-1]["status"] in ("ended", "error"):
                    self.attempts.pop(name).worker.join()
                return reply
            case {"do": "crash", "attempt": name}:
                self.attempts.pop(name).crash()
                return [{"status": "ended", "how": "crashed"}]
        return [{"status": "error", "message": f"unknown command: {command}"}]

    def reset(self, rows: list[Row]) -> list[Row]:
        while self.attempts:
            self.attempts.popitem()[1].crash()
        for table in self.tables:
            self.admin.execute(f"DELETE FROM {table}")
        return [{**row, "fields": self.admin.insert(row["object"], row["fields"])[0]} for row in rows]


def serve(url: str, tables: dict[str, str], service: object) -> None:
    """Answers commands until the input ends. Each operation of the model is a method of `service`."""
    driver = Driver(url, tables, service)
    for line in sys.stdin:
        print(*map(json.dumps, driver.answer(json.loads(line))), sep="\n", flush=True)
    driver.reset([])


def postgres_url() -> str:
    return os.environ.get("DATABASE_URL") or sys.exit("DATABASE_URL is not set; examples/postgres.sh sets it")
