"""What can be told about a user's callback before it is called."""

from __future__ import annotations

import functools
import inspect
import reprlib
import sys
from collections.abc import Callable, Coroutine
from inspect import CO_VARARGS
from types import BuiltinFunctionType, FunctionType, MethodDescriptorType, MethodType
from typing import Any, TypeAlias

from annotationlib import Format

Callback: TypeAlias = Callable[..., Any]

ANY_NUMBER = sys.maxsize


def not_callable(api: str, value: object) -> TypeError:
    """The error for a callback that is none, with the likely cause."""
    problem = f"{api}() needs a function, but got {reprlib.repr(value)}."
    if isinstance(value, Coroutine):
        name = getattr(value, "__name__", "f")
        value.close()  # or Python adds a "never awaited" warning to this error
        return TypeError(
            f"{api}() needs a function, but got a coroutine. "
            f"Pass the async function without calling it: {api}({name}), not {api}({name}())."
        )
    if type(value) in (int, float):
        problem += " The callback is the first argument."
    return TypeError(f"{problem} Did you call it by mistake? Write {api}(f), not {api}(f()).")


def require_callable(api: str, value: object) -> None:
    if not callable(value):
        raise not_callable(api, value)


def arity(callback: Callback) -> int:
    """How many positional arguments `callback` takes at most."""
    function, bound = callback, 0
    if type(function) is MethodType:
        function, bound = function.__func__, 1
    if type(function) is FunctionType:
        code = function.__code__
        if not code.co_flags & CO_VARARGS:
            return code.co_argcount - bound
        if not hasattr(function, "__wrapped__"):
            return ANY_NUMBER
        return max(0, arity(function.__wrapped__) - bound)
    if type(function) is functools.partial and not function.keywords:
        return max(0, arity(function.func) - len(function.args) - bound)
    # Asking `inspect` takes up to 100 µs, so its answers are kept where they cannot change.
    if isinstance(function, BuiltinFunctionType | MethodDescriptorType):
        key = (function.__qualname__, getattr(function, "__text_signature__", None), type(function))
        if key not in _builtin_arities:
            _builtin_arities[key] = _declared_arity(function)
        return _builtin_arities[key] - bound
    if hasattr(type(function), "__code__") and not isinstance(function, type):  # compiled by Cython
        code = function.__code__
        return ANY_NUMBER if code.co_flags & CO_VARARGS else code.co_argcount - bound
    if isinstance(function, type):
        return _class_arity(function) - bound
    if type(type(function).__call__) is FunctionType and not hasattr(function, "__wrapped__"):
        return max(0, arity(function.__call__) - bound)  # type: ignore[operator]
    return _declared_arity(callback)


_builtin_arities: dict[tuple[str, str | None, type], int] = {}


def _declared_arity(callback: Callback) -> int:
    try:
        # Annotations stay text, as they may name what only a type checker imports.
        signature = inspect.signature(callback, annotation_format=Format.STRING)
    except (TypeError, ValueError):  # compiled callables need not say
        return ANY_NUMBER
    kinds = [parameter.kind for parameter in signature.parameters.values()]
    if inspect.Parameter.VAR_POSITIONAL in kinds:
        return ANY_NUMBER
    return sum(kind <= inspect.Parameter.POSITIONAL_OR_KEYWORD for kind in kinds)


_class_arity = functools.lru_cache(maxsize=256)(_declared_arity)


def identity_of(listener: object) -> object:
    """Listeners are told apart by identity, but each access to a method makes a new object."""
    return listener if type(listener) in (MethodType, BuiltinFunctionType, str) else id(listener)


def unwrap(callback: object) -> object:
    """The function that a user would recognise behind partials and decorators."""
    while isinstance(callback, functools.partial):
        callback = callback.func
    return inspect.unwrap(callback) if callable(callback) else callback


def is_async(callback: Callback) -> bool:
    return inspect.iscoroutinefunction(callback) or inspect.iscoroutinefunction(unwrap(callback))


def name_of(callback: object) -> str:
    function = unwrap(callback)
    name: str = getattr(function, "__qualname__", type(function).__qualname__)
    return name.rpartition("<locals>.")[2]
