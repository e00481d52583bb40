"""The names of a sketch. Check one with `disproof check FILE.py`."""

from collections.abc import Callable, Hashable, Sequence
from contextlib import AbstractContextManager
from typing import Any, Generic, Literal, ParamSpec, TypeVar, overload

__all__ = [
    "CheckViolation",
    "Deadlock",
    "Error",
    "ForeignKeyViolation",
    "LockNotAvailable",
    "NotNullViolation",
    "SerializationFailure",
    "Timeout",
    "UniqueViolation",
    "always",
    "cache",
    "call",
    "choose",
    "eventually",
    "fresh",
    "job",
    "one",
    "outbox",
    "request",
    "scalar",
    "scenario",
    "schema",
    "send",
    "service",
    "sleep",
    "sometimes",
    "sql",
    "start",
    "timer",
    "transaction",
]

_P = ParamSpec("_P")
_T = TypeVar("_T")

class Error(Exception):
    """The base of database errors and `Timeout`. Declare your own as `class Declined(Error): pass`."""

class UniqueViolation(Error):
    """A row has the same primary key or unique key as another (SQLSTATE 23505)."""

class CheckViolation(Error):
    """A row fails a `check` constraint (SQLSTATE 23514)."""

class NotNullViolation(Error):
    """A `not null` column got a null (SQLSTATE 23502)."""

class ForeignKeyViolation(Error):
    """A row would refer to a parent that is not there (SQLSTATE 23503)."""

class SerializationFailure(Error):
    """Above read committed, the transaction met a concurrent one, and must be run again (SQLSTATE 40001)."""

class Deadlock(Error):
    """The statement was cancelled to end a deadlock. Any member of one may get this (SQLSTATE 40P01)."""

class LockNotAvailable(Error):
    """A `nowait` lock is held by another transaction (SQLSTATE 55P03)."""

class Timeout(Error):
    """A service or a `call` gave no answer. Its work may be done already, later, or never."""

class _Recorded:
    @property
    def calls(self) -> list[Any]:
        """A row for each call that completed, with its parameters and `result`, sorted by value.

        Only properties and services can read it.
        """

class _Request(_Recorded): ...
class _Job(_Recorded): ...
class _Timer(_Recorded): ...
class _Start: ...
class _Scenario: ...
class _Property: ...

class _Service(_Recorded, Generic[_P, _T]):
    def __call__(self, *args: _P.args, **kwargs: _P.kwargs) -> _T: ...

@overload
def schema(text: str) -> None:
    """Declares tables in PostgreSQL's SQL. The text may also insert rows."""

@overload
def schema(*, file: str) -> None:
    """Declares the tables in a file, such as the output of `pg_dump --schema-only`, from the sketch's folder."""

def sql(text: str, /, *args: object, replica: bool = False, **kwargs: object) -> Any:
    """Runs one statement. Gives its rows, or how many it changed if it is a write without `returning`.

    The text is a constant. `:name` takes the keyword argument, or else the variable, of that name, and `$1` takes a
    positional argument. A row has its columns as attributes. `replica=True` reads from a replica that may lag.
    """

def one(text: str, /, *args: object, replica: bool = False, **kwargs: object) -> Any:
    """Like `sql`, but gives the first row, or `None`."""

def scalar(text: str, /, *args: object, replica: bool = False, **kwargs: object) -> Any:
    """Like `sql`, but gives the first column of the first row, or `None`."""

def transaction(level: str = "read committed") -> AbstractContextManager[None, None]:
    """A block that rolls back if an exception leaves it, and otherwise commits. A nested one is a savepoint.

    The level is "read committed", "repeatable read" or "serializable".
    """

@overload
def request(function: Callable[..., object], /) -> _Request:
    """An endpoint. It may arrive twice, and its client may retry after a crash or an exception."""

@overload
def request(
    *, retry: Literal["always", "never"] = ..., attempts: int = 3, backoff: float = 0
) -> Callable[[Callable[..., object]], _Request]:
    """An endpoint. With `retry="always"` its client never gives up, and with `"never"` it is sent just once.

    `attempts` is how many may end in an exception, and `backoff` is the wait after one, in seconds.
    """

@overload
def job(function: Callable[..., object], /) -> _Job:
    """A queue's consumer. Messages come in any order and at least once, again after a crash or an exception."""

@overload
def job(
    *,
    delivery: Literal["at_least_once", "at_most_once"] = "at_least_once",
    attempts: int = 3,
    backoff: float = 0,
    dead_letter: _Job | None = None,
    order_by: str | None = None,
) -> Callable[[Callable[..., object]], _Job]:
    """A queue's consumer. With `delivery="at_most_once"`, a crash loses the message.

    After `attempts` exceptions, each followed by `backoff` seconds, the arguments go to `dead_letter`. Messages that
    agree on the parameter that `order_by` names run one at a time, in the order sent.
    """

def timer(function: Callable[..., object], /) -> _Timer:
    """A cron job or a poller. It runs once for each `start`, and again in each round after the end."""

@overload
def service(function: Callable[_P, _T], /) -> _Service[_P, _T]:
    """Somebody else's system, called like a function. A call is one step, and may raise `Timeout`."""

@overload
def service(*, key: str | None = None) -> Callable[[Callable[_P, _T]], _Service[_P, _T]]:
    """Somebody else's system. `key` names its idempotency key: a repeat gets the first result, and does nothing."""

def send(job: _Job, /, *args: object, wait: float = 0, **kwargs: object) -> None:
    """Queues a message at once, and a rollback does not take it back. It is due after `wait` seconds."""

def outbox(job: _Job, /, *args: object, wait: float = 0, **kwargs: object) -> None:
    """Queues a message if and when the open transaction commits. It is due `wait` seconds later."""

def call(request: _Request, /, *args: object, **kwargs: object) -> Any:
    """Runs a request as an attempt of its own, and gives its result or exception, or raises `Timeout`."""

def start(
    handler: _Request | _Job | _Timer,
    /,
    *args: object,
    after: _Start | Sequence[_Start] | None = None,
    **kwargs: object,
) -> _Start:
    """In a scenario, lets a handler begin at any moment, or once the starts in `after` have completed."""

def choose(option: _T, /, *options: _T) -> _T:
    """Gives any one of its arguments. The search tries each."""

def fresh() -> str:
    """Gives a new id, equal to no other. It fits a `uuid` or text column."""

def sleep(seconds: float) -> None:
    """Waits until the clock has moved this far. The duration is a constant."""

class _Cache:
    def get(self, key: Hashable) -> Any:
        """Gives the value, or `None`."""

    def set(self, key: Hashable, value: object, ttl: float | None = None, nx: bool = False) -> bool:
        """Stores a value, for `ttl` seconds. With `nx`, only if the key is absent. Gives whether it did."""

    def incr(self, key: Hashable, by: int = 1) -> int:
        """Adds to a number, which is 0 if the key is absent, and gives the sum."""

    def delete(self, key: Hashable, only_if: object = ...) -> bool:
        """Removes a key; with `only_if`, only if it holds that value. Gives whether it did."""

    def atomic(self) -> AbstractContextManager[None, None]:
        """A block whose cache operations are one step, like a Redis script."""

cache: _Cache
"""A store that all attempts share, like Redis. Each operation is atomic, and no rollback undoes it."""

@overload
def always(function: Callable[[], object], /) -> _Property:
    """A property whose assertions must pass after every step, on committed data."""

@overload
def always(*, scenarios: Sequence[_Scenario] = ...) -> Callable[[Callable[[], object]], _Property]:
    """A property that must hold after every step of these scenarios."""

@overload
def eventually(function: Callable[[], object], /) -> _Property:
    """A property whose assertions must pass at every end, when no work is left."""

@overload
def eventually(*, scenarios: Sequence[_Scenario] = ...) -> Callable[[Callable[[], object]], _Property]:
    """A property that must hold at every end of these scenarios."""

@overload
def sometimes(function: Callable[[], object], /) -> _Property:
    """A property whose assertions must pass at some end. It shows that the sketch gets something done."""

@overload
def sometimes(*, scenarios: Sequence[_Scenario] = ...) -> Callable[[Callable[[], object]], _Property]:
    """A property that must hold at some end of these scenarios."""

@overload
def scenario(function: Callable[[], object], /) -> _Scenario:
    """Sets up rows, alone and without faults, and passes to `start` the handlers that then run in every order."""

@overload
def scenario(
    *, crashes: int = ..., duplicates: int = ..., delays: int = ..., rounds: int = 3
) -> Callable[[Callable[[], object]], _Scenario]:
    """A scenario with lower bounds on its faults, or another number of `rounds` of timers after the end."""
