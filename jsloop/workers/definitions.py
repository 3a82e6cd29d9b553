"""Functions and classes that another process cannot import, and so gets by value.

cloudpickle has the recipes. They are amended here, so that what a script imported stays its
module's own, and a class that comes home is left as it is.
"""

import enum
import functools
import io
import marshal
import os
import sys
import weakref
from contextlib import suppress
from types import CellType, CodeType, FunctionType
from typing import Any

from jsloop.workers.imports import (
    Reference,
    can_import,
    load_lazy_imports,
    reference_to_sentinel,
    references_in,
)
from jsloop.workers.parcels import PROTOCOL

CachedFunction = type(functools.cache(bool))

_originals: weakref.WeakSet[type] = weakref.WeakSet()
_copies: weakref.WeakKeyDictionary[type, set[str]] = weakref.WeakKeyDictionary()  # and their names


def is_importable(definition: Any) -> bool:
    return _has_own_name(definition) and can_import(definition.__module__)


class Recipes:
    """For one pickle, in which the functions of one module share their globals."""

    def __init__(self) -> None:
        import cloudpickle

        self._cloudpickler = cloudpickle.Pickler(io.BytesIO(), PROTOCOL)
        self._cells: dict[int, CellType] = {}
        self._references: dict[int, Reference] = {}
        self._depth = 0  # of definitions that are being pickled; an argument is in none

    def of_definition(self, definition: Any) -> Any:
        place = _place_in_script(definition)
        if type(definition) is CachedFunction:
            return _make, (place, _cached, (definition.__wrapped__, definition.cache_parameters()))
        recipe = self._cloudpickler.reducer_override(definition)
        if recipe is NotImplemented or len(recipe) < 6:
            return recipe
        make, arguments, state, _, _, fill = recipe
        if isinstance(definition, type):
            if definition not in _copies:
                _originals.add(definition)
            self._references |= _refer_in_class(definition, state[0])
            if isinstance(definition, enum.EnumType):
                _add_members(definition, arguments[3], state)
            elif "__slots__" in state[0]:  # which take effect only as the class is made
                arguments[3]["__slots__"] = state[0]["__slots__"]
        else:
            missing = load_lazy_imports(definition.__globals__, state[1]["__globals__"])
            if hasattr(sys, "lazy_modules"):  # again, now that the modules are there to be seen
                state = self._cloudpickler.reducer_override(definition)[2]
            state[1]["__globals__"] |= missing
            self._references |= _refer_in_function(definition, state[1])
            if cells := definition.__closure__:  # cloudpickle gives each function its own
                shared = (self._cells.setdefault(id(cell), CellType()) for cell in cells)
                arguments = (*arguments[:-1], tuple(shared))
        self._depth += 1
        return _make, (place, make, arguments), (place, fill, state, _End()), None, None, _fill

    def of_part(self, value: Any) -> Any:
        """For what pickle refuses but a definition may hold, such as a module or a property."""
        if type(value) is _End:
            self._depth -= 1
            return tuple, ()
        reference = self._references.get(id(value)) if self._depth else None
        if reference := reference or reference_to_sentinel(value):
            return reference.__reduce__()
        if type(value) is weakref.WeakKeyDictionary:  # as `singledispatch` has
            return type(value), (dict(value),)
        if type(value) is CodeType:  # cloudpickle drops the file name, which tracebacks need
            return marshal.loads, (marshal.dumps(value),)
        if type(value) is io.TextIOWrapper and value not in (sys.stdout, sys.stderr):
            return NotImplemented  # cloudpickle would copy the text, and writes would be lost
        reduce = self._cloudpickler.dispatch_table.get(type(value))
        return NotImplemented if reduce is None else reduce(value)


class _End:
    """Pickled as the last part of a definition."""


def _add_members(kind: Any, values: dict[str, Any], state: tuple[dict[str, Any], ...]) -> None:
    """cloudpickle leaves out an enum's aliases, and what `__init__` gave its members."""
    for name, member in kind.__members__.items():
        values[name] = member._value_
        state[0].pop(name, None)
        state[1][name] = {key: it for key, it in vars(member).items() if key != "__objclass__"}


def _refer_in_function(function: FunctionType, slots: dict[str, Any]) -> dict[int, Reference]:
    """Pickle asks nobody about a dict or a list, so what has a name here is replaced beforehand."""
    names = [*slots["__globals__"], *function.__code__.co_freevars]
    references = references_in(function.__globals__, names)
    for name in ("__globals__", "__kwdefaults__"):
        if slots[name]:
            slots[name] = {key: references.get(id(it), it) for key, it in slots[name].items()}
    if defaults := slots["__defaults__"]:
        slots["__defaults__"] = tuple(references.get(id(each), each) for each in defaults)
    if cells := slots["__closure__"]:
        slots["__closure__"] = [_refer_in_cell(cell, references) for cell in cells]
    return references


def _refer_in_cell(cell: CellType, references: dict[int, Reference]) -> CellType:
    with suppress(ValueError, KeyError):  # it is empty, or holds nothing that was imported
        return CellType(references[id(cell.cell_contents)])
    return cell


def _refer_in_class(cls: type, attributes: dict[str, Any]) -> dict[int, Reference]:
    module = sys.modules.get(cls.__module__)
    references = references_in(vars(module), ()) if module else {}
    attributes |= {name: references.get(id(it), it) for name, it in attributes.items()}
    return references


def _place_in_script(definition: Any) -> tuple[str, str] | None:
    """The main script's file and the name, if it is defined at the top level there."""
    if definition.__module__ == "__main__" and _has_own_name(definition) and (file := _script()):
        return file, definition.__qualname__
    return None


def _own(place: tuple[str, str] | None) -> Any:
    """A script that started itself as a worker has its own functions and classes."""
    return _look_up("__main__", place[1]) if place and place[0] == _script() else None


def _make(place: tuple[str, str] | None, make: Any, arguments: tuple[Any, ...]) -> Any:
    own = _own(place)
    return make(*arguments) if own is None else own


def _fill(definition: Any, filling: tuple[Any, ...]) -> None:
    """cloudpickle would give a class that comes home copies of its methods and their globals."""
    place, fill, state, _ = filling
    if definition is _own(place) or definition in _originals:
        return
    fill(definition, state)
    if isinstance(definition, type):
        deleted = _copies.get(definition, set()) - set(state[0])
        for name in deleted & set(vars(definition)):
            delattr(definition, name)
        _copies[definition] = set(state[0])
        for name, attributes in state[1].items():
            getattr(definition, name).__dict__.update(attributes)


def _cached(function: Any, parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


def _script() -> str | None:
    return _real_path(getattr(sys.modules["__main__"], "__file__", None))


@functools.cache
def _real_path(path: str | None) -> str | None:
    return path and os.path.realpath(path)


def _look_up(module: str, name: str) -> Any:
    found = sys.modules.get(module)
    for part in name.split("."):
        found = getattr(found, part, None)
    return found


def _has_own_name(definition: Any) -> bool:
    return _look_up(definition.__module__, definition.__qualname__) is definition
