"""The built-in functions and methods that iterate or call back, and so may have to pause.

A sketch sees the names without a leading underscore. `_list_sort` is the method `sort` of a list.
The functions that are used here and not defined are in `object/builtin.rs`.
"""
# ruff: noqa: F821

_MISSING: object = []


def list(items: Iterable = (), /) -> list:
    return [*items]


def tuple(items: Iterable = (), /) -> tuple:
    return (*items,)


def set(items: Iterable = (), /) -> set:
    return {*items}


def dict(items: Iterable = (), /, **more: object) -> dict:
    result = {}
    _dict_update(result, items, **more)
    return result


def any(items: Iterable, /) -> bool:
    for item in items:
        if item:
            return True
    return False


def all(items: Iterable, /) -> bool:
    for item in items:
        if not item:
            return False
    return True


def sum(items: Iterable, /, start: object = 0) -> object:
    items = iter(items)
    if isinstance(start, str):
        raise TypeError("sum() can't sum strings [use ''.join(seq) instead]")
    for item in items:
        start = start + item
    return start


def min(first: object, /, *rest: object, key: Callable = None, default: object = _MISSING) -> object:
    return _extreme("min", first, rest, key, default)


def max(first: object, /, *rest: object, key: Callable = None, default: object = _MISSING) -> object:
    return _extreme("max", first, rest, key, default)


def _extreme(name: str, first: object, rest: tuple, key: Callable, default: object) -> object:
    if rest and default is not _MISSING:
        raise TypeError(f"Cannot specify a default for {name}() with multiple positional arguments")
    best, best_rank = default, _MISSING
    for item in (first, *rest) if rest else first:
        rank = item if key is None else key(item)
        if best_rank is _MISSING or (rank < best_rank if name == "min" else rank > best_rank):
            best, best_rank = item, rank
    if best is _MISSING:
        raise ValueError(f"{name}() arg is an empty sequence")
    return best


def sorted(items: Iterable, /, *, key: Callable = None, reverse: bool = False) -> list:
    items = [*items]
    reverse = _index(reverse)
    return _sort(items, items if key is None else [key(item) for item in items], reverse)


def next(items: Iterator, default: object = _MISSING, /) -> object:
    for item in _iterator(items):
        return item
    if default is _MISSING:
        raise StopIteration
    return default


def enumerate(iterable: Iterable, start: int = 0) -> Iterator:
    start = _index(start)
    return _enumerate(iter(iterable), start)


def _enumerate(items: Iterator, count: int) -> Iterator:
    for item in items:
        yield count, item
        count += 1


def zip(*columns: Iterable, strict: bool = False) -> Iterator:
    return _zip([iter(column) for column in columns], strict)


def _zip(columns: list, strict: bool) -> Iterator:
    while columns:
        row = []
        for column in columns:
            for item in column:
                row.append(item)
                break
            else:
                if strict and (row or any(_take(other, 1) for other in columns[1:])):
                    raise ValueError("zip() arguments differ in length")
                return
        yield (*row,)


def map(function: Callable, first: Iterable, /, *rest: Iterable) -> Iterator:
    return (function(*row) for row in zip(first, *rest))


def filter(test: Callable, items: Iterable, /) -> Iterator:
    return (item for item in items if (item if test is None else test(item)))


def _take(items: Iterator, most: int) -> list:
    taken = []
    for item in items:
        taken.append(item)
        if len(taken) == most:
            break
    return taken


def _contains(wanted: object, items: Iterator) -> bool:
    for item in items:
        if item == wanted:
            return True
    return False


def _extended(self: list, items: Iterable) -> list:
    for item in [*items] if items is self else items:
        self.append(item)
    return self


def _updated(self: dict, items: Iterable) -> dict:
    _dict_update(self, items)
    return self


def _list_extend(self: list, items: Iterable, /) -> None:
    _extended(self, items)


def _list_sort(self: list, /, *, key: Callable = None, reverse: bool = False) -> None:
    reverse = _index(reverse)
    # As in CPython, the list looks empty while it is sorted.
    items = self.copy()
    self.clear()
    try:
        _sort(items, items if key is None else [key(item) for item in items], reverse)
    finally:
        changed = len(self)
        self[:] = items
    if changed:
        raise ValueError("list modified during sort")


def _dict_update(self: dict, items: Iterable = (), /, **more: object) -> None:
    for key, value in [*items.items()] if isinstance(items, dict) else items:
        self[key] = value
    for key, value in more.items():
        self[key] = value


def _str_join(self: str, items: Iterable, /) -> str:
    return _join(self, [*items])


def _set_update(self: set, /, *others: Iterable) -> None:
    for other in others:
        for item in other:
            self.add(item)


def _set_union(self: set, /, *others: Iterable) -> set:
    result = self.copy()
    result.update(*others)
    return result


def _set_intersection(self: set, /, *others: Iterable) -> set:
    result = self.copy()
    for other in others:
        if isinstance(other, set):
            result = result & other
            continue
        found = set()
        for item in other:
            if item in result:
                found.add(item)
                if len(found) == len(result):
                    break
        result = found
    return result


def _set_difference(self: set, /, *others: Iterable) -> set:
    result = self.copy()
    for other in others:
        result -= {*other}
    return result


def _set_symmetric_difference(self: set, other: Iterable, /) -> set:
    return self ^ {*other}


def _set_issubset(self: set, other: Iterable, /) -> bool:
    return len(self.intersection(other)) == len(self)


def _set_issuperset(self: set, other: Iterable, /) -> bool:
    return all(_hashable(item) in self for item in other)


def _set_isdisjoint(self: set, other: Iterable, /) -> bool:
    return not any(_hashable(item) in self for item in other)
