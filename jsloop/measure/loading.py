"""Finding a function and its items from their names on a command line."""

import importlib
import importlib.util
import os
import sys
from collections.abc import Iterable, Iterator
from operator import attrgetter
from pathlib import Path
from types import ModuleType
from typing import Any

from jsloop.program.script import UsageError


def load_function(reference: str) -> Any:
    fn = _look_up(reference)
    if not callable(fn):
        kind = type(fn).__name__
        raise UsageError(f"{reference} is of type {kind}, but has to be a function of one item")
    return fn


def load_items(reference: str) -> Iterable[Any]:
    if not reference.endswith(".py") and (":" not in reference or os.path.exists(reference)):
        return _lines(reference)
    items = _look_up(reference)
    items = items() if callable(items) and not isinstance(items, Iterable) else items
    if not isinstance(items, Iterable):
        raise UsageError(f"{reference} gives {type(items).__name__}, which is not iterable")
    return items


def _lines(path: str) -> Iterator[str]:
    try:
        with open(path, encoding="utf-8-sig") as file:
            yield from (line.removesuffix("\n") for line in file if not line.isspace())
    except OSError as error:
        raise UsageError(f"can't open {path!r}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path!r} is not UTF-8 text; save it as that") from None


def _look_up(reference: str) -> Any:
    where, _, name = reference.rpartition(":")
    if not (where and name):
        raise UsageError(f"{reference!r} needs a file and a name in it, as in work.py:parse")
    module = _load_file(where) if where.endswith(".py") else _import(where)
    try:
        return attrgetter(name)(module)
    except AttributeError:
        raise UsageError(f"{where} has nothing called {name!r}") from None


def _import(name: str) -> ModuleType:
    if not all(part.isidentifier() for part in name.split(".")):
        raise UsageError(f"{name!r} is neither a .py file nor the name of a module")
    sys.path.append(os.getcwd())
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            raise  # by an import in the user's module
        raise UsageError(f"there is no module called {name!r}") from None


def _load_file(name: str) -> ModuleType:
    """Import a file once, under its own name if that is free, so that workers can do the same."""
    path = Path(name).resolve()
    if not path.is_file():
        raise UsageError(f"can't open {name!r}: there is no such file")
    sys.path.insert(0, str(path.parent))
    other = sys.modules.get(path.stem)
    is_free = "." not in path.stem and (other is None or vars(other).get("__file__") == str(path))
    module_name = path.stem if is_free else f"{path.stem}_{abs(hash(path))}".replace(".", "_")
    if module_name not in sys.modules:
        spec: Any = importlib.util.spec_from_file_location(module_name, path)
        module = sys.modules[module_name] = importlib.util.module_from_spec(spec)
        # Not through the loader, whose frames would be in every traceback.
        exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
        if not is_free:
            import cloudpickle  # type: ignore[import-untyped,unused-ignore]

            cloudpickle.register_pickle_by_value(module)
    return sys.modules[module_name]
