"""A whole driver, for the billing service of models/flash_sale.yaml. It keeps its rows in a dict."""

import json
import sys
from collections.abc import Iterator
from typing import Any

Json = dict[str, Any]
payments: Json = {}
attempts: dict[str, Iterator[list[Json]]] = {}


def charge_card(order: Json) -> Iterator[list[Json]]:
    """The code under test. At each `yield` it says what it did, and may be paused or crashed."""
    key = order["order_id"] if "--fixed" in sys.argv else None
    yield [{"event": "called", "effect": "charge", "key": key}]
    within = {"transaction": "record_payment"}
    if order["order_id"] in payments:
        yield [{"event": "recovered", **within}]
    else:
        row = payments[order["order_id"]] = {"order_id": order["order_id"], "amount": order["amount"]}
        yield [{"event": "wrote", "object": "payment", "rows": [row], **within}, {"event": "committed", **within}]


def answer(command: Json) -> list[Json]:
    match command["do"]:
        case "hello":
            return [{"status": "hello", "protocol": 1, "tier": "domain"}]
        case "reset":
            payments.clear()
            return [{"status": "ready"}]
        case "start":
            attempts[command["attempt"]] = charge_card(command["payload"])
            return [{"status": "paused"}]
        case "step":
            events = next(attempts[command["attempt"]], None)
            return [*events, {"status": "paused"}] if events else [{"status": "ended", "how": "completed"}]
        case _:
            del attempts[command["attempt"]]
            return [{"status": "ended", "how": "crashed"}]


for line in sys.stdin:
    print(*map(json.dumps, answer(json.loads(line))), sep="\n", flush=True)
