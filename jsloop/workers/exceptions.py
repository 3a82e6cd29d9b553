"""How an exception is cloned.

pickle calls the class with `args`, which is wrong for most that have an `__init__`. It also drops
slots and `__cause__`, and cannot fill a frozen dataclass.
"""

import copyreg
import traceback
from types import FunctionType
from typing import Any

from jsloop.workers.parcels import PROTOCOL, DataCloneError


def reduce_error(error: BaseException, keeps_cause: bool) -> Any:
    cls = type(error)
    if cls in copyreg.dispatch_table:
        recipe: Any = copyreg.dispatch_table[cls](error)
    else:
        recipe = error.__reduce_ex__(PROTOCOL)
    if not isinstance(recipe, tuple) or len(recipe) > 3:
        return recipe
    make, args, state = (*recipe, None)[:3]
    slots: dict[str, Any] = {}
    if not (cls in copyreg.dispatch_table or _has(cls, "__reduce__") or _has(cls, "__reduce_ex__")):
        if _has(cls, "__init__"):
            make, args = _make, (cls, args)
        if _has(cls, "__getstate__") and _has(cls, "__setstate__"):
            state = error.__getstate__()
        elif isinstance(fields := object.__getstate__(error), tuple):
            slots = fields[1]
    if (cause := error.__cause__) is not None:
        slots = {**slots, "__cause__": cause if keeps_cause else _as_text(cause)}
    if state is None and not slots:
        return make, args
    return make, args, (state, slots), None, None, _fill


def _as_text(cause: BaseException) -> Exception:
    text = "".join(traceback.format_exception(cause)).rstrip()
    return DataCloneError(f"this cause could not be cloned:\n{text}")


def _has(cls: type, method: str) -> bool:
    """Whether it is written in Python, and so none of the built-in exceptions' own."""
    return type(getattr(cls, method, None)) is FunctionType


def _make(cls: type[BaseException], args: tuple[Any, ...]) -> BaseException:
    native: Any = next(base for base in cls.__mro__ if base.__module__ == "builtins")
    error: BaseException = native.__new__(cls, *args)
    native.__init__(error, *args)
    return error


def _fill(error: BaseException, filling: tuple[Any, dict[str, Any]]) -> None:
    state, fields = filling
    if state is not None and _has(type(error), "__setstate__"):
        error.__setstate__(state)
    elif state:
        fields = state | fields
    for name, value in fields.items():
        object.__setattr__(error, name, value)
