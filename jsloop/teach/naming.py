"""What to call a callback or a value, without running any of the user's code to find out."""

from __future__ import annotations

import asyncio
import reprlib
from types import CodeType, FrameType
from typing import Any

from jsloop.core.callbacks import name_of, unwrap
from jsloop.teach.sources import OUR_FOLDER, Sources

_PLAIN = (type(None), bool, int, float, complex, str, bytes, list, tuple, dict, set, frozenset)


class _Summary(reprlib.Repr):
    def repr1(self, value: Any, level: int) -> str:
        if isinstance(value, BaseException):
            return f"{type(value).__name__}({', '.join(self.repr1(a, 1) for a in value.args[:1])})"
        if type(value) in _PLAIN and not (type(value) is int and value.bit_length() > 1000):
            return super().repr1(value, level)
        return f"<{type(value).__name__}>"


summary = _Summary().repr


def task_of(callback: object) -> asyncio.Task[Any] | None:
    """The task that an asyncio callback would start or resume."""
    owner = getattr(callback, "__self__", None)
    is_step = getattr(callback, "__name__", "step").endswith(("step", "wakeup"))
    return owner if isinstance(owner, asyncio.Task) and is_step else None


def current_task() -> asyncio.Task[Any] | None:
    return asyncio.current_task() if asyncio._get_running_loop() else None


def paused_frame(task: asyncio.Task[Any], sources: Sources) -> FrameType | None:
    """The user's innermost frame in a task that is not running."""
    found, coroutine = None, task.get_coro()
    while (frame := getattr(coroutine, "cr_frame", None)) is not None:
        if sources.is_users(frame.f_code):
            found = frame
        coroutine = getattr(coroutine, "cr_await", None)
    return found


def users_name(callback: object, sources: Sources) -> str | None:
    """The name of a callback that the user wrote; None for any other."""
    code = getattr(unwrap(callback), "__code__", None)
    return sources.name(code) if isinstance(code, CodeType) and sources.is_users(code) else None


def callback_name(callback: object, sources: Sources) -> str:
    return users_name(callback, sources) or name_of(callback).rpartition(".")[2]


def api_called(frame: FrameType, sources: Sources) -> str | None:
    """The library function through which the user's code got to this frame, if it did."""
    while frame.f_back is not None and frame.f_back is not sources.outermost:
        if sources.is_users(frame.f_back.f_code):
            return api_name(frame)
        frame = frame.f_back
    return None


def api_name(frame: FrameType) -> str:
    name = frame.f_code.co_qualname.rpartition("<locals>.")[2].removesuffix(".__init__")
    if frame.f_code.co_filename.startswith(OUR_FOLDER):
        if "api" in frame.f_code.co_freevars:  # the timer functions share their code
            return str(frame.f_locals["api"])
        return name if name.startswith("Promise.") else name.rpartition(".")[2]
    package = str(frame.f_globals.get("__name__")).partition(".")[0]
    return f"{package}.{name.rpartition('.')[2]}"
