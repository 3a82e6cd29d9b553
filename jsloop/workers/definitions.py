"""Functions and classes that another process cannot import, and so gets by value.

cloudpickle has the recipes. They are amended here, so that what a script imported stays its
module's own, and a class that comes home is left as it is.
"""

from __future__ import annotations

import functools
import io
import marshal
import os
import sys
import weakref
from contextlib import suppress
from types import CellType, CodeType, FunctionType
from typing import Any

from jsloop.workers.imports import Reference, can_import, load_lazy_imports, references_in
from jsloop.workers.parcels import PROTOCOL

CachedFunction = type(functools.cache(bool))

_originals: weakref.WeakSet[type] = weakref.WeakSet()
_copies: weakref.WeakSet[type] = weakref.WeakSet()


def is_importable(definition: Any) -> bool:
    return _has_own_name(definition) and can_import(definition.__module__)


class Recipes:
    """For one pickle, in which the functions of one module share their globals."""

    def __init__(self) -> None:
        import cloudpickle

        self._cloudpickler = cloudpickle.Pickler(io.BytesIO(), PROTOCOL)

    def of_definition(self, definition: Any) -> Any:
        if type(definition) is CachedFunction:
            make, arguments = _cached, (definition.__wrapped__, definition.cache_parameters())
            return _make, (_place_in_script(definition), make, arguments)
        recipe = self._cloudpickler.reducer_override(definition)
        if recipe is NotImplemented or len(recipe) < 6:
            return recipe
        make, arguments, state, _, _, fill = recipe
        if isinstance(definition, type):
            if definition not in _copies:
                _originals.add(definition)
            _refer_in_class(definition, state[0])
        else:
            missing = load_lazy_imports(definition.__globals__, state[1]["__globals__"])
            if hasattr(sys, "lazy_modules"):  # again, now that the modules are there to be seen
                state = self._cloudpickler.reducer_override(definition)[2]
            state[1]["__globals__"] |= missing
            _refer_in_function(definition, state[1])
        place = _place_in_script(definition)
        return _make, (place, make, arguments), (place, fill, state), None, None, _fill

    def of_part(self, value: Any) -> Any:
        """For what pickle refuses but a definition may hold, such as a module or a property."""
        if type(value) is CodeType:  # cloudpickle drops the file name, which tracebacks need
            return marshal.loads, (marshal.dumps(value),)
        if type(value) is io.TextIOWrapper and value not in (sys.stdout, sys.stderr):
            return NotImplemented  # cloudpickle would copy the text, and writes would be lost
        reduce = self._cloudpickler.dispatch_table.get(type(value))
        return NotImplemented if reduce is None else reduce(value)


def _refer_in_function(function: FunctionType, slots: dict[str, Any]) -> None:
    names = [*slots["__globals__"], *function.__code__.co_freevars]
    references = references_in(function.__globals__, names)
    for name in ("__globals__", "__kwdefaults__"):
        if slots[name]:
            slots[name] = {key: references.get(id(it), it) for key, it in slots[name].items()}
    if defaults := slots["__defaults__"]:
        slots["__defaults__"] = tuple(references.get(id(each), each) for each in defaults)
    if cells := slots["__closure__"]:
        slots["__closure__"] = [_refer_in_cell(cell, references) for cell in cells]


def _refer_in_cell(cell: CellType, references: dict[int, Reference]) -> CellType:
    with suppress(ValueError, KeyError):  # it is empty, or holds nothing that was imported
        return CellType(references[id(cell.cell_contents)])
    return cell


def _refer_in_class(cls: type, attributes: dict[str, Any]) -> None:
    if module := sys.modules.get(cls.__module__):
        references = references_in(vars(module), ())
        attributes |= {name: references.get(id(it), it) for name, it in attributes.items()}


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


def _fill(definition: Any, filling: tuple[Any, Any, Any]) -> None:
    """cloudpickle would give a class that comes home copies of its methods and their globals."""
    place, fill, state = filling
    if definition is not _own(place) and definition not in _originals:
        fill(definition, state)
        if isinstance(definition, type):
            _copies.add(definition)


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
