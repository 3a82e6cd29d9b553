"""Functions and classes that another process cannot import, and so gets by value.

cloudpickle does the copying. That is slow, so a copy is used again for as long as nothing that
went into it has changed.
"""

from __future__ import annotations

import enum
import functools
import marshal
import os
import sys
import weakref
from collections.abc import Iterator
from importlib.machinery import ModuleSpec
from types import (
    BuiltinFunctionType,
    CodeType,
    FunctionType,
    MemberDescriptorType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any, NamedTuple

from jsloop.workers.parcels import (
    PROTOCOL,
    Attachable,
    Attachment,
    Packed,
    attached,
    unpack,
    wrap,
)
from jsloop.workers.views import is_shared_view, reduce_view

REMEMBERED = 128  # definitions, on each side

_CONSTANTS = frozenset(
    {type(None), bool, int, float, complex, str, bytes, range}
    | {ModuleType, BuiltinFunctionType, MemberDescriptorType}
)
_ABSENT = object()
CachedFunction = type(functools.cache(bool))


class Definition(NamedTuple):
    key: bytes | None  # the same for as long as the copy is, if that can be known
    packed: Packed
    script: str | None  # the file of the main script that defines it at top level
    name: str

    def open(self) -> Any:
        return load(*self)


class _Sent(NamedTuple):
    definition: Definition
    ingredients: list[object]


_sent: dict[object, _Sent] = {}
_loaded: dict[bytes, Any] = {}
_originals: weakref.WeakSet[type] = weakref.WeakSet()
_copies: weakref.WeakSet[type] = weakref.WeakSet()


def is_importable(definition: Any) -> bool:
    module = definition.__module__
    return _has_own_name(definition) and module != "__main__" and _is_on_the_path(module)


def define(definition: Any) -> Definition:
    """A function or class as it is now, for another process."""
    ingredients: list[object] = []
    is_steady = _gather(definition, ingredients)
    sent = _sent.get(definition) if is_steady else None
    if sent is not None and _are_the_same(sent.ingredients, ingredients):
        return sent.definition
    chunks: list[Any] = []
    pickler = _pickler_class()(SimpleNamespace(write=chunks.append), PROTOCOL)
    pickler.attachments = attachments = list[Attachment]()
    pickler.dump(definition)
    in_script = definition.__module__ == "__main__" and _has_own_name(definition)
    made = Definition(
        os.urandom(12) if is_steady else None,
        wrap(chunks, attachments, is_leaving=True),
        _main_script() if in_script else None,
        definition.__qualname__,
    )
    if is_steady and type(made.packed) is bytes:
        _remember(_sent, definition, _Sent(made, ingredients))
    return made


def load(key: bytes | None, packed: Packed, script: str | None, name: str) -> Any:
    if script is not None and script == _main_script():
        own = _look_up("__main__", name)  # a script that started itself has its own classes
        if own is not None:
            return own
    if key is None or type(packed) is not bytes:
        return unpack(packed)
    if key not in _loaded:
        _remember(_loaded, key, unpack(packed))
    return _loaded[key]


def _remember(cache: dict[Any, Any], key: object, value: object) -> None:
    if len(cache) >= REMEMBERED:
        cache.clear()
    cache[key] = value


def _main_script() -> str | None:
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


@functools.cache
def _is_on_the_path(module: str) -> bool:
    """False for a module that was loaded from a file's path, as test runners do."""
    file = str(getattr(sys.modules[module], "__file__", ""))
    if not file.endswith(".py") or "site-packages" in file or _find(module) is not None:
        return True
    import cloudpickle

    cloudpickle.register_pickle_by_value(sys.modules[module])
    return False


def _find(module: str) -> ModuleSpec | None:
    """What a fresh interpreter would import, whatever `sys.modules` holds here."""
    folders = None
    if package := module.rpartition(".")[0]:
        parent = _find(package) if package in sys.modules else None
        if parent is None or (folders := parent.submodule_search_locations) is None:
            return None
    return next(filter(None, (each.find_spec(module, folders) for each in sys.meta_path)), None)


def _are_the_same(old: list[object], new: list[object]) -> bool:
    return list(map(id, old)) == list(map(id, new))


def _gather(value: Any, found: list[object]) -> bool:
    """List all that goes into a copy of `value`. False if some of it could change unseen."""
    kind = type(value)
    if kind in _CONSTANTS or value is _ABSENT:
        found.append(value)
        return True
    was_seen = id(value) in map(id, found)
    found.append(value)
    if was_seen:
        return True
    if kind is FunctionType:
        if len(found) > 1 and is_importable(value):
            return True
        found.append(value.__code__)
        parts = _parts_of_function(value)
    elif isinstance(value, type):
        if value in _copies or is_importable(value):
            return True
        parts = _parts_of_class(value)
    elif kind is tuple or kind is frozenset:
        parts = value
    elif kind is staticmethod or kind is classmethod:
        parts = [value.__func__]
    elif kind is property:
        parts = [value.fget, value.fset, value.fdel]
    else:
        return isinstance(value, enum.Enum) and _gather(kind, found)
    for part in parts:
        if not _gather(part, found):
            return False
    return len(found) < 500  # beyond that, looking costs as much as copying


def _parts_of_function(function: FunctionType) -> list[Any]:
    names = function.__globals__
    parts = [names[name] for name in _names_in(function.__code__) if name in names]
    parts.append(function.__defaults__)
    if function.__kwdefaults__:
        parts += function.__kwdefaults__.values()
    if function.__dict__:
        parts += function.__dict__.values()
    for cell in function.__closure__ or ():
        try:
            parts.append(cell.cell_contents)
        except ValueError:
            parts.append(_ABSENT)
    return parts


def _parts_of_class(cls: type) -> list[Any]:
    parts = list[Any](cls.__bases__)
    for name, value in vars(cls).items():
        # What dataclasses, enums and the like keep here is settled when the class is made.
        is_bookkeeping = name == "_abc_impl" or name[:1] == name[-1:] == "_"
        if not is_bookkeeping or (type(value) is FunctionType and not _is_generated(value)):
            parts.append(value)
    return parts


def _is_generated(method: FunctionType) -> bool:
    name = method.__code__.co_qualname
    return "__create_fn__" in name or "__annotate__" in name or hasattr(method, "__wrapped__")


@functools.lru_cache(1024)
def _names_in(code: CodeType) -> tuple[str, ...]:
    return tuple(_walk_names(code))


def _walk_names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if type(constant) is CodeType:
            yield from _walk_names(constant)


@functools.cache
def _pickler_class() -> Any:
    import cloudpickle

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        attachments: list[Attachment]

        def reducer_override(self, value: Any) -> Any:
            if isinstance(value, Attachable):
                self.attachments.append(value._attachment())
                return attached, (len(self.attachments) - 1,)
            if is_shared_view(value):
                return reduce_view(value)
            if type(value) is CodeType:  # cloudpickle drops the file name, which tracebacks need
                return marshal.loads, (marshal.dumps(value),)
            if type(value) is CachedFunction and not is_importable(value):
                return _cached, (value.__wrapped__, value.cache_parameters())
            if isinstance(value, type | FunctionType):
                is_importable(value)  # which tells cloudpickle of a module that is not
            recipe = super().reducer_override(value)
            if not (isinstance(value, type) and isinstance(recipe, tuple) and len(recipe) == 6):
                return recipe
            if value not in _copies:
                _originals.add(value)
            make, arguments, state, _, _, fill = recipe
            return make, arguments, (fill, state), None, None, _fill_class

    return Pickler


def _cached(function: Any, parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


def _fill_class(cls: type, filling: tuple[Any, Any]) -> None:
    """cloudpickle would give a class that comes home copies of its methods and their globals."""
    if cls not in _originals:
        fill, state = filling
        fill(cls, state)
        _copies.add(cls)
