"""What to call a callback or a value, without running any of the user's code to find out."""

from __future__ import annotations

import asyncio
import functools
import reprlib
import sys
from types import CodeType, FrameType
from typing import Any

from jsloop.core.callbacks import name_of, unwrap
from jsloop.core.frames import Frames
from jsloop.core.process import ProcessEvents
from jsloop.promises.promise import Promise
from jsloop.teach.journal import ASYNCIO_APIS, Stack, Work
from jsloop.teach.sources import OUR_FOLDER, Sources
from jsloop.teach.wording import shortened

_SCALARS = (type(None), bool, int, float, complex, str, bytes)


class _Summary(reprlib.Repr):
    def repr1(self, value: Any, level: int) -> str:
        kind = type(value)
        if issubclass(kind, BaseException):
            args = vars(BaseException)["args"].__get__(value)  # a subclass may have its own `args`
            if args and type(args[0]) is str:  # a message, which has to stay readable
                return f"{kind.__name__}({shortened(args[0], 70)!r})"
            return f"{kind.__name__}({', '.join(self.repr1(each, 1) for each in args[:1])})"
        return super().repr1(value, level) if _is_plain(value) else f"<{kind.__name__}>"


def _is_plain(value: Any) -> bool:
    kind = type(value)
    if kind in (dict, set, frozenset):  # these are shown sorted, which compares their keys
        return all(type(key) in _SCALARS for key in value)
    return value.bit_length() <= 1000 if kind is int else kind in (*_SCALARS, list, tuple)


summary = _Summary().repr


def describe(api: str, callback: Any, sources: Sources) -> Work:
    """A callback that is being scheduled now, by the name that the user would know it by."""
    if (task := _task_of(callback)) is not None:
        frame = _paused_frame(task, sources)
        paused = sources.name(frame.f_code) if frame else "asyncio task"
        return Work("await" if api == "await" else "task", paused, is_plumbing=frame is None)
    name = _users_name(callback, sources)
    via = None if name else _api_called(sys._getframe(1), sources)
    if via is None and api == "call_later" and _is_a_bare_sleep():
        via = "asyncio.sleep"
    if name is None and via is not None and via.rpartition(".")[2] != api.rpartition(".")[2]:
        # A library's function schedules something of its own, as `sleep` does a timer.
        is_wait = api == "call_later" and via.startswith("asyncio.")
        is_plumbing = api == "delayed task" or (api in ASYNCIO_APIS and not is_wait)
        return Work(api, via.removeprefix("Promise."), is_plumbing=is_plumbing)
    if name is None and api == "then" and _is_part_of_finally(callback):
        return Work(api, "finally_", note="`finally_` passes on the outcome that it had held back")
    is_plumbing = not (name or via or api in ("then", "thenable"))
    name = "yield_" if api == "yield_" else name or callback_name(callback, sources)
    work = Work(api, name, is_plumbing=is_plumbing)
    if not name.startswith("lambda") and not api.startswith("fs."):
        work.arguments = ""
        if isinstance(callback, functools.partial):
            add_arguments(work, callback.args)
    return work


def add_arguments(work: Work, args: tuple[Any, ...]) -> None:
    """Arguments tell apart callbacks that share a function, such as `print`."""
    if args and work.arguments == "":
        work.arguments = shortened(", ".join(map(summary, args[:4])), 30)


def callback_name(callback: object, sources: Sources) -> str:
    return _users_name(callback, sources) or name_of(callback).rpartition(".")[2]


def pausing_stack(callback: object, sources: Sources) -> Stack:
    """If a task is asking to be woken, the frame that it has just paused in."""
    task = _task_of(callback)
    if task is None or task is not asyncio.current_task(task.get_loop()):
        return ()
    return sources.stack(_paused_frame(task, sources))


def unannounced_api(frame: FrameType) -> str:
    """Why a function of the user's is being called although nothing scheduled it."""
    caller = frame.f_back
    if caller is not None and caller.f_code is ProcessEvents.emit.__code__:
        return f"process {caller.f_locals['event']}"
    if caller is not None and caller.f_back and caller.f_back.f_code is Frames.render.__code__:
        return "on_paint"
    return "outside"


def api_name(frame: FrameType) -> str:
    """The name of the library function that is running in this frame."""
    name = frame.f_code.co_qualname.rpartition("<locals>.")[2].removesuffix(".__init__")
    if frame.f_code.co_filename.startswith(OUR_FOLDER):
        if "api" in frame.f_code.co_freevars:  # the timer functions share their code
            return str(frame.f_locals["api"])
        return (
            name
            if name.startswith(("Promise.", "AbortSignal.")) or "__" in name
            else name.rpartition(".")[2]
        )
    package = str(frame.f_globals.get("__name__")).partition(".")[0]
    owner, _, method = name.rpartition(".")
    return f"{package}.{owner.lower() if method.startswith('__') and owner else method}"


def _is_a_bare_sleep() -> bool:
    """Whether the running task is `asyncio.sleep` and nothing else, as `gather` makes them."""
    task = asyncio.current_task() if asyncio._get_running_loop() else None
    return getattr(task and task.get_coro(), "cr_code", None) is asyncio.sleep.__code__


def _is_part_of_finally(callback: object) -> bool:
    function: Any = unwrap(callback)
    return getattr(function, "__module__", None) == Promise.__module__ and (
        function.__name__ in ("<lambda>", "_throw")
    )


def _task_of(callback: object) -> asyncio.Task[Any] | None:
    """The task that an asyncio callback would start or resume."""
    owner = getattr(callback, "__self__", None)
    is_task = isinstance(owner, asyncio.Task)
    is_step = is_task and getattr(callback, "__name__", "step").endswith(("step", "wakeup"))
    return owner if is_step else None


def _paused_frame(task: asyncio.Task[Any], sources: Sources) -> FrameType | None:
    """The user's innermost frame in a task that is not running."""
    found = None
    coroutine: Any = task.get_coro()
    while (frame := getattr(coroutine, "cr_frame", None)) is not None:
        if sources.is_users(frame.f_code):
            found = frame
        coroutine = getattr(coroutine, "cr_await", None)
    return found


def _users_name(callback: object, sources: Sources) -> str | None:
    """The name of a callback that the user wrote; None for any other."""
    code = getattr(unwrap(callback), "__code__", None)
    return sources.name(code) if isinstance(code, CodeType) and sources.is_users(code) else None


def _api_called(frame: FrameType, sources: Sources) -> str | None:
    """The library function through which the user's code got to this frame, if it did."""
    while (caller := frame.f_back) is not None and not sources.is_boundary(caller):
        if sources.is_users(caller.f_code):
            return api_name(frame)
        frame = caller
    return None
