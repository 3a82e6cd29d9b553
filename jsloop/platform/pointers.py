"""Errors for JavaScript's names that jsloop spells differently or lacks. Each says what to use."""

import opcode
import re
from collections.abc import Callable, Collection
from types import FrameType
from typing import Any

_NO_DOM = "there is no DOM; use an EventTarget, or observable(dict or list) for a MutationObserver"
_NO_STREAMS = "use async generators, or asyncio's streams; a response's body takes `async for`"

# What to do in place of each global name that is left out, and of Node's best known exports.
_INSTEAD = {
    "ArrayBuffer Buffer Uint8Array": "use bytes, bytearray or memoryview",
    "AsyncLocalStorage AsyncResource": "use contextvars.ContextVar",
    "Atomics": "give each worker its own part of a SharedArrayBuffer, and say by message when done",
    "Blob File": "use bytes or io.BytesIO",
    "DOMException": "catch jsloop.AbortError, jsloop.DataCloneError or TimeoutError",
    "Date": "use the datetime module, or jsloop.performance.now() to time things",
    "Error": "use Python's exceptions",
    "EventSource XMLHttpRequest": "use jsloop.fetch",
    "FinalizationRegistry WeakMap WeakRef WeakSet": "use the weakref module",
    "FormData": "use aiohttp.FormData, which fetch takes as a body",
    "IntersectionObserver ResizeObserver document window": _NO_DOM,
    "JSON": "use the json module",
    "PerformanceObserver": "use jsloop.performance.get_entries(), or monitor_event_loop_delay()",
    "Proxy": "use jsloop.observable(dict or list) with a MutationObserver",
    "Readable ReadableStream Transform TransformStream Writable WritableStream": _NO_STREAMS,
    "SharedWorker ServiceWorker": "use jsloop.Worker, and a BroadcastChannel to reach several",
    "TextDecoder TextEncoder": "use bytes.decode() and str.encode()",
    "URL URLSearchParams": "use urllib.parse",
    "WebSocket": "use aiohttp's ws_connect(), or the websockets package",
    "atob btoa": "use the base64 module",
    "console": "use print(), or the logging module",
    "crypto": "use the hashlib, secrets and uuid modules",
    "isMainThread": "use `jsloop.worker_scope() is None`",
    "parentPort postMessage self": "in a worker, use jsloop.worker_scope()",
    "promisify": "use Promise.with_resolvers()",
    "readFile writeFile": "use jsloop.fs.read_file and jsloop.fs.write_file",
    "reportError": "raise the error in a jsloop.queue_microtask callback",
    "workerData": "in a worker, use jsloop.worker_scope().worker_data",
}


def missing_name(name: str, names: Collection[str], asker: FrameType) -> Exception:
    """The error for the package's `__getattr__`, which the code in `asker` has called."""
    error = missing_attribute("module 'jsloop'", name, names, _advice_for(name))
    # `from jsloop import name` would replace an AttributeError with a message of its own.
    if error.obj and asker.f_code.co_code[asker.f_lasti] == opcode.opmap["IMPORT_FROM"]:
        return ImportError(str(error), name="jsloop")
    return error


def missing_attribute(
    owner: str, name: str, names: Collection[str] = (), advice: str | None = None
) -> AttributeError:
    message = f"{owner} has no attribute {name!r}"
    if _snake_case(name) in names:
        advice = f"it is spelt {_snake_case(name)}"
    if advice is None:
        return AttributeError(message)
    return AttributeError(f"{message}: {advice}", obj=owner)  # `obj` keeps Python from guessing


def with_pointers[C: type](*attributes: str, **instead: str) -> Callable[[C], C]:
    """Give a class a `_Pointer` for each of its names in camelCase, and for those in `instead`.

    `attributes` are those that only its instances have. A `__getattr__` would do the same job,
    but it slows down the use of every other attribute.
    """

    def decorate(cls: C) -> C:
        public = [name for name in (*vars(cls), *attributes) if not name.startswith("_")]
        spellings = {_camel_case(name): f"it is spelt {name}" for name in public}
        for name, advice in (spellings | instead).items():
            if name not in public:
                setattr(cls, name, _Pointer(cls, name, advice))
        cls.__dir__ = _real_names  # type: ignore[assignment, method-assign]
        return cls

    return decorate


class _Pointer:
    def __init__(self, cls: type, name: str, advice: str) -> None:
        self._cls = cls
        self._name = name
        self._advice = advice

    def __get__(self, instance: object, owner: type) -> Any:
        later_bases: Any = super(self._cls, owner if instance is None else instance)
        if hasattr(later_bases, self._name):  # a user's class may inherit the name from elsewhere
            return getattr(later_bases, self._name)
        raise missing_attribute(owner.__name__, self._name, advice=self._advice)


def _real_names(self: object) -> list[str]:
    """Keeps the pointers out of tab completion."""
    classes = map(vars, type(self).__mro__)
    names = {
        name for each in classes for name, value in each.items() if type(value) is not _Pointer
    }
    return sorted(names.union(getattr(self, "__dict__", ())))


def _advice_for(name: str) -> str | None:
    for names, advice in _INSTEAD.items():
        if _snake_case(name) in map(_snake_case, names.split()):
            return advice
    return None


def _snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z])[A-Z]", r"_\g<0>", name).lower() if name[:1].islower() else name


def _camel_case(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(map(str.capitalize, rest))
