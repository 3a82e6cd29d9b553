"""Whether two runs gave the same results, for results of any type."""

import io
import pickle
from contextlib import suppress
from types import FunctionType
from typing import Any


def same_results(these: list[Any], those: list[Any]) -> bool:
    return len(these) == len(those) and all(map(_same, these, those, strict=True))


def _same(this: Any, that: Any) -> bool:
    # `==` is of no use on NaN, on arrays and on classes without `__eq__`; their contents are.
    with suppress(Exception):
        if (this is that or this == that) is True:
            return True
    with suppress(Exception):
        return _contents(this) == _contents(that)
    return False


def _contents(value: object) -> bytes:
    stream = io.BytesIO()
    pickler = _ContentPickler(stream)
    pickler.fast = True  # no back-references, which depend on which equal objects are identical
    pickler.dump(value)
    return stream.getvalue()


class _ContentPickler(pickle.Pickler):
    def persistent_id(self, obj: object) -> object:
        if isinstance(obj, set | frozenset):  # their order differs from one process to the next
            return sorted(map(_contents, obj))
        # A class or a function stands for itself by name, even one that cannot be imported.
        return obj.__qualname__ if isinstance(obj, type | FunctionType) else None
