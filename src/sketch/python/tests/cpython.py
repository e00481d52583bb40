"""Runs programs on CPython, in the world of `world.rs`. Reads a JSON list of sources, and writes one of transcripts.

It changes CPython only where the manual says that sketches differ: a set is iterated in sorted order, a decimal has
no negative zero, and nothing runs after a failed `assert`.
"""

import ast
import collections
import contextlib
import decimal
import gc
import inspect
import json
import sys
import types
import warnings


def rank(value):
    if value is None:
        return (0,)
    if isinstance(value, str):
        return (2, value)
    if isinstance(value, tuple):
        return (3, [rank(item) for item in value])
    return (1, value)


class SortedSet(set):
    def __iter__(self):
        size = len(self)
        return self.walk(size, sorted(set.__iter__(self), key=rank))

    def walk(self, size, members):
        for member in [*members, self]:
            if len(self) != size:
                raise RuntimeError("Set changed size during iteration")
            if member is not self:
                yield member

    def __repr__(self):
        return "{" + ", ".join(map(repr, self)) + "}" if self else "set()"

    def pop(self):
        if not self:
            return set.pop(self)
        first = next(iter(self))
        self.remove(first)
        return first


def tidy(value):
    if type(value) is set:
        return SortedSet(value)
    if type(value) is decimal.Decimal:
        return Decimal(value if value else abs(value))
    return value


class Decimal(decimal.Decimal):
    pass


for name in "add radd sub rsub mul rmul floordiv rfloordiv mod rmod".split():
    method = getattr(decimal.Decimal, f"__{name}__")
    setattr(Decimal, f"__{name}__", lambda self, other, method=method: tidy(method(self, other)))


class Row(collections.namedtuple("Row", "id name price extra")):
    def __getitem__(self, index):
        return self._asdict()[index] if isinstance(index, str) else tuple(self)[index]


def copy(value):
    if isinstance(value, dict):
        return {key: copy(item) for key, item in value.items()}
    if isinstance(value, Row):
        return Row(*map(copy, value))
    return type(value)(map(copy, value)) if isinstance(value, (list, tuple, set)) else value


def deliberately(exception):
    if isinstance(exception, type):
        exception = exception()
    if isinstance(exception, Exception) and exception.__traceback__ is None:
        exception.is_deliberate = True
    return exception


def name_at(node, name):
    return ast.Name(name, ast.Load(), lineno=node.lineno, col_offset=0)


def called(name, node):
    return ast.Call(name_at(node, name), [node], [], lineno=node.lineno, col_offset=0)


def instrumented(node):
    kind = type(node)
    if kind is list:
        return [instrumented(item) for item in node]
    if kind is ast.Name or kind is ast.Constant or not isinstance(node, ast.AST):
        return node
    for field in node._fields:
        setattr(node, field, instrumented(getattr(node, field)))
    if kind is ast.Call and getattr(node.func, "id", None) in ("sql", "one", "scalar"):
        # A `:name` takes the variable of that name. The default is the text of `QUERY`.
        for word in getattr(node.args[0], "value", "select :i").replace(",", " ").split():
            if word.startswith(":") and word[1:] not in [keyword.arg for keyword in node.keywords]:
                node.keywords.append(ast.keyword(word[1:], name_at(node, word[1:]), lineno=node.lineno, col_offset=0))
    if kind is ast.Raise and node.exc:
        node.exc = called("_deliberately", node.exc)
    if kind is ast.Assert:
        node.test = called("_check", node.test)
    return called("_tidy", node) if kind in (ast.Call, ast.Set, ast.SetComp, ast.BinOp, ast.UnaryOp) else node


class Error(Exception):
    pass


ERRORS = {name: type(name, (Error,), {}) for name in ["UniqueViolation", "SerializationFailure", "Timeout"]}
LEVELS = {None: "begin", "serializable": "begin Serializable", "repeatable read": "begin RepeatableRead"}
ABSENT = object()


def shown(values):
    return ", ".join(map(repr, values))


class World:
    def __init__(self):
        self.lines = []
        self.has_failed = False

    def ask(self, line):
        if self.has_failed:
            raise SystemExit
        self.lines.append(line)
        return len(self.lines)

    def check(self, test):
        if not test:
            self.ask("failed")
            self.has_failed = True
            raise SystemExit
        return True

    def sql(self, text, *positional, replica=False, **named):
        verb, *words = text.replace(",", " ").split()
        given = [named[w[1:]] if w[0] == ":" else positional[int(w[1:]) - 1] for w in words if w[0] in ":$"]
        count = self.ask(f"{verb}({shown(given)})" + (" on the replica" if replica else ""))
        if verb == "select":
            ids = range(count, count + [0, 2, 1, 3, 2, 1, 2][count % 7])
            extra = given[0] if given else None
            return [Row(n, ["ann", "bob"][n % 2], Decimal(f"{n * 175 - 400}e-2"), copy(extra)) for n in ids]
        if count % 4 == 0:
            raise ERRORS["UniqueViolation"]
        return count

    def one(self, *positional, **named):
        return next(iter(self.sql(*positional, **named)), None)

    def scalar(self, *positional, **named):
        row = self.one(*positional, **named)
        return row and row[0]

    @contextlib.contextmanager
    def transaction(self, level=None):
        self.ask(LEVELS[level])
        try:
            yield
        except Exception:
            self.ask("rollback")
            raise
        if self.ask("commit") % 5 == 0:
            raise ERRORS["SerializationFailure"]

    @contextlib.contextmanager
    def atomic(self):
        self.ask("begin atomic")
        try:
            yield
        finally:
            self.ask("end atomic")

    def hand(self, verb, function, positional, named, tail=""):
        bound = inspect.signature(function).bind(*positional, **named)
        bound.apply_defaults()
        arguments = list(bound.arguments.values())
        if self.ask(f"{verb} {function.__name__}({shown(arguments)}){tail}") % 6 == 0 and not tail:
            raise ERRORS["Timeout"]
        return None if tail else copy(arguments)

    def keyed(self, key, line):
        hash(key)
        return self.ask(line)

    def library(self):
        def sender(verb):
            return lambda job, *rest, wait=0, **named: self.hand(verb, job, rest, named, f" after {wait * 1000}")

        def incr(key, by=1):
            hash(key)
            return self.ask(f"incr {key!r} by {range(by).stop}")

        def store(key, value, ttl=0, nx=False):
            return self.keyed(key, f"set {key!r} to {value!r} for {ttl * 1000}" + (" if absent" if nx else "")) % 2 == 1

        def delete(key, only_if=ABSENT):
            return self.keyed(key, f"delete {key!r}" + ("" if only_if is ABSENT else f" if {only_if!r}")) % 2 == 1

        return {
            **ERRORS,
            **{name: getattr(self, name) for name in ["sql", "one", "scalar", "transaction"]},
            **dict.fromkeys(["request", "job", "scenario"], lambda function: function),
            "Error": Error,
            "service": lambda function: lambda *rest, **named: self.hand("service", function, rest, named),
            "call": lambda request, *rest, **named: self.hand("call", request, rest, named),
            "send": sender("send"),
            "outbox": sender("outbox"),
            "choose": lambda *options: options[self.ask(f"choose among {len(options)}") % len(options)],
            "fresh": lambda: chr(0x100000 + self.ask("fresh")) * 36,
            "sleep": lambda seconds: self.ask(f"sleep {seconds * 1000}") and None,
            "cache": types.SimpleNamespace(
                get=lambda key: self.keyed(key, f"get {key!r}"), incr=incr, set=store, delete=delete, atomic=self.atomic
            ),
        }


def transcript(source):
    world = World()
    sys.modules["disproof"] = types.SimpleNamespace(**world.library())
    scope = {"_tidy": tidy, "_deliberately": deliberately, "_check": world.check}
    try:
        exec(compile(instrumented(ast.parse(source)), "sketch", "exec"), scope)
        end = f"returned {scope['main']()!r}"
    except (Exception, SystemExit) as error:
        name = type(error).__name__
        end = f"raised {name}({shown(error.args)})" if hasattr(error, "is_deliberate") else f"escaped {name}"
    return world.lines if world.has_failed else [*world.lines, end]


gc.set_threshold(100_000)
warnings.simplefilter("ignore")
json.dump([transcript(source) for source in json.load(sys.stdin)], sys.stdout)
