"""What a script imported from a module. A worker takes that from the module too, not from a copy.

So `randint` draws from the worker's own generator, and a module's lock or cache is the one that the
module's own functions use there.
"""

import ast
import functools
import importlib
import importlib.util
import linecache
import sys
import types
import warnings
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from importlib.machinery import ModuleSpec
from typing import Any, NamedTuple

# These have no state, and one that is the same object as a module's may be so by chance.
_CONSTANTS = frozenset({type(None), bool, int, float, complex, str, bytes, tuple, frozenset, range})
_LazyImport = getattr(types, "LazyImportType", None)  # Python 3.15


class Reference(NamedTuple):
    """Pickles as a module's attribute."""

    module: str
    name: str

    def __reduce__(self) -> tuple[Any, ...]:
        return _look_up, tuple(self)


def _look_up(module: str, name: str) -> Any:
    return getattr(importlib.import_module(module), name)


def references_in(namespace: dict[str, Any], names: Collection[str]) -> dict[int, Reference]:
    """The objects that were imported into a namespace, by their ids.

    Its file's import statements tell which. A notebook or the REPL has no file, and there it is
    whatever a module has under one of these names.
    """
    statements = _statements_of(namespace)
    candidates: Iterator[Reference]
    if statements is None:
        candidates = (each for name in names for each in _modules_with(name))
    else:
        imported = _names_imported_by(statements, namespace.get("__package__"))
        # Not what some other function imports for itself.
        candidates = (each for name, each in imported if name in namespace or name in names)
    references = {}
    for each in candidates:
        value = _attributes_of(each.module).get(each.name)
        if type(value) is _LazyImport:
            continue
        is_stateful = type(value) not in _CONSTANTS and not isinstance(value, types.ModuleType)
        is_the_scripts = isinstance(value, type | types.FunctionType) and (
            value.__module__ == namespace.get("__name__")
        )
        if is_stateful and not is_the_scripts and can_import(each.module):
            references[id(value)] = each
    return references


def reference_to_method(method: Any) -> Reference | None:
    """For a bound method that a module offers as one of its functions, as `random` does."""
    if isinstance(method.__self__, types.ModuleType | type | None):  # so it has no state
        return None
    for each in _modules_with(getattr(method, "__name__", "")):
        if _attributes_of(each.module)[each.name] is method and can_import(each.module):
            return each
    return None


def reference_to_sentinel(value: Any) -> Reference | None:
    """For a module's object that has only its identity, such as `dataclasses.MISSING`."""
    if _is_sentinel(value):
        for each in _sentinels(len(sys.modules)).get(id(value), ()):
            if _attributes_of(each.module).get(each.name) is value and can_import(each.module):
                return each
    return None


def _is_sentinel(value: object) -> bool:
    kind: Any = type(value)
    if kind.__base__ is not object or "__dict__" not in vars(kind):
        return kind is object
    return kind.__new__ is object.__new__ and not object.__getattribute__(value, "__dict__")


@functools.lru_cache(1)
def _sentinels(module_count: int) -> dict[int, list[Reference]]:
    found: dict[int, list[Reference]] = {}
    for module in list(sys.modules):
        for name, value in list(_attributes_of(module).items()):
            if _is_sentinel(value):
                found.setdefault(id(value), []).append(Reference(module, name))
    return found


def load_lazy_imports(namespace: dict[str, Any], names: Iterable[str]) -> dict[str, Any]:
    """Import what these names stand for. Returns stand-ins for those that cannot be imported."""
    missing = {}
    for name in names if _LazyImport else ():
        if type(namespace.get(name)) is _LazyImport:
            try:
                eval(name, namespace)
            except ImportError as error:  # the function may never come to use it
                missing[name] = _Missing(str(error))
        for module in _lazy_submodules(_statements_of(namespace) or (), name):
            with suppress(ImportError):
                importlib.import_module(module)
    return missing


class _Missing:
    def __init__(self, reason: str) -> None:
        self._reason = reason

    def __reduce__(self) -> tuple[Any, ...]:
        return _Missing, (self._reason,)

    def __call__(self, *_: object, **__: object) -> Any:
        raise ImportError(self._reason)

    __getattr__ = __call__


@functools.cache
def can_import(module: str) -> bool:
    """False for the main script, and a module that was loaded by its path, as test runners do."""
    attributes = _attributes_of(module)
    if attributes.get("__name__") == "__main__" or module == "__main__":
        return False
    file = str(attributes.get("__file__", ""))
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


def _attributes_of(module: str) -> dict[str, Any]:
    try:  # not `vars`, which would load a module that `LazyLoader` has put off
        attributes: dict[str, Any] = object.__getattribute__(sys.modules[module], "__dict__")
    except KeyError, AttributeError:
        return {}
    return attributes


def _modules_with(name: str) -> Iterator[Reference]:
    return (Reference(each, name) for each in list(sys.modules) if name in _attributes_of(each))


def _statements_of(namespace: dict[str, Any]) -> tuple[ast.stmt, ...] | None:
    file = namespace.get("__file__")
    return _import_statements(file) if isinstance(file, str) else None


@functools.cache
def _import_statements(file: str) -> tuple[ast.stmt, ...] | None:
    source = "".join(linecache.getlines(file))
    try:
        with warnings.catch_warnings(action="ignore"):  # running the file has shown them already
            nodes = ast.walk(ast.parse(source))
    except SyntaxError:  # it is being edited
        return None
    statements = (node for node in nodes if isinstance(node, ast.Import | ast.ImportFrom))
    return tuple(statements) if source else None


def _names_imported_by(
    statements: Iterable[ast.stmt], package: str | None
) -> Iterator[tuple[str, Reference]]:
    for statement in statements:
        if isinstance(statement, ast.ImportFrom) and (package or not statement.level):
            relative = "." * statement.level + (statement.module or "")
            module = importlib.util.resolve_name(relative, package)
            for alias in statement.names:
                names = list(_attributes_of(module)) if alias.name == "*" else [alias.name]
                yield from ((alias.asname or name, Reference(module, name)) for name in names)


def _lazy_submodules(statements: Iterable[ast.stmt], package: str) -> Iterator[str]:
    for statement in statements:
        if isinstance(statement, ast.Import) and getattr(statement, "is_lazy", False):
            yield from (
                each.name for each in statement.names if each.name.startswith(f"{package}.")
            )
