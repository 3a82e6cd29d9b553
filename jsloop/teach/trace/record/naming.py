"""What to call a callback or a value, without running any of the user's code to find out."""

import asyncio
import functools
import reprlib
from types import CodeType, FrameType
from typing import Any

from jsloop.host import stepped_task
from jsloop.kernel import DELAYED_TASK, Job, name_of, owner_of, unwrap
from jsloop.teach.trace.record.journal import ASYNCIO_APIS, Stack, Work
from jsloop.teach.trace.record.sources import Call, Sources
from jsloop.teach.trace.wording import shortened

LONGEST_MESSAGE = 300
LONGEST_ARGUMENTS = 80
_SCALARS = (type(None), bool, int, float, complex, str, bytes)


class _Summary(reprlib.Repr):
    def repr1(self, value: Any, level: int) -> str:
        kind = type(value)
        if issubclass(kind, BaseException):
            args = vars(BaseException)["args"].__get__(value)  # a subclass may have its own `args`
            if args and type(args[0]) is str:  # a message, which has to stay readable
                return f"{kind.__name__}({shortened(args[0], LONGEST_MESSAGE)!r})"
            return f"{kind.__name__}({', '.join(self.repr1(each, 1) for each in args[:1])})"
        return super().repr1(value, level) if _is_plain(value) else f"<{kind.__name__}>"


def _is_plain(value: Any) -> bool:
    kind = type(value)
    if kind in (dict, set, frozenset):  # these are shown sorted, which compares their keys
        return all(type(key) in _SCALARS for key in value)
    return value.bit_length() <= 1000 if kind is int else kind in (*_SCALARS, list, tuple)


_summary = _Summary()
_summary.maxstring = LONGEST_ARGUMENTS
summary = _summary.repr


def describe(job: Job, callback: Any, call: Call | None, sources: Sources) -> Work:
    """A job that is being scheduled now, by the name that the user would know it by."""
    api = "then" if job.api == "finally_" else job.api
    if api == DELAYED_TASK:
        return Work(api, api, is_plumbing=True)
    if stepped_task(callback) is not None:
        is_plumbing = not paused_frames(job.task, sources)
        return Work("await" if api == "await" else "task", "", None, is_plumbing, is_function=False)
    name = _users_name(callback, sources)
    via = None if name or not call else api_name(call.library) if call.library else job.api
    if via is None and api == "call_later" and _is_a_bare_sleep(job.task):
        via = "asyncio.sleep"
    if name is None and via is not None and via.rpartition(".")[2] != api.rpartition(".")[2]:
        # A library's function schedules something of its own, as `sleep` does a timer.
        is_wait = api == "call_later" and via.startswith("asyncio.")
        is_plumbing = api in ASYNCIO_APIS and not is_wait
        return Work(api, via, is_plumbing=is_plumbing, is_function=False)
    is_plumbing = not (name or via or api in ("then", "thenable"))
    name = "yield_" if api == "yield_" else name or callback_name(callback, sources)
    work = Work(api, name, is_plumbing=is_plumbing, is_function=api != "yield_")
    if name.startswith(("lambda ", "lambda:")):
        work.arguments = _defaults_text(unwrap(callback)) or None
    elif name != "lambda" and not api.startswith("fs."):
        work.arguments = ""
        if isinstance(callback, functools.partial):
            add_arguments(work, callback.args)
    return work


def add_arguments(work: Work, args: tuple[Any, ...]) -> None:
    """Arguments tell apart callbacks that share a function, such as `print`."""
    if args and work.arguments == "":
        work.arguments = arguments_text(args)


def arguments_text(args: tuple[Any, ...]) -> str:
    return shortened(", ".join(map(summary, args[:4])), LONGEST_ARGUMENTS)


def _defaults_text(function: Any) -> str:
    """They tell apart the lambdas that a loop makes, as in `lambda i=i: ...`."""
    code, values = function.__code__, function.__defaults__ or ()
    names = code.co_varnames[code.co_argcount - len(values) : code.co_argcount]
    pairs = (f"{name}={summary(value)}" for name, value in zip(names, values, strict=False))
    return shortened(", ".join(pairs), LONGEST_ARGUMENTS)


def callback_name(callback: object, sources: Sources) -> str:
    return _users_name(callback, sources) or name_of(callback).rpartition(".")[2]


def pausing_stack(job: Job, sources: Sources) -> Stack:
    """If a task is asking to be woken, the frames that it has just paused in."""
    if stepped_task(job.callback) is None or job.task is not asyncio.current_task(
        job.task.get_loop()
    ):
        return ()
    return sources.places(paused_frames(job.task, sources))


def resuming_stack(job: Job, sources: Sources) -> Stack:
    """If a task is going on, the frames that it paused in. An error thrown in may enter none."""
    frames = paused_frames(job.task, sources) if stepped_task(job.callback) is not None else []
    return sources.places([frame for frame in frames if frame.f_trace is not None])


def api_name(frame: FrameType) -> str:
    """The name of the library function that is running in this frame."""
    name = frame.f_code.co_qualname.rpartition("<locals>.")[2].removesuffix(".__init__")
    if owner_of(frame) == "jsloop":
        return name if name.startswith("AbortSignal.") or "__" in name else name.rpartition(".")[2]
    package = str(frame.f_globals.get("__name__")).partition(".")[0]
    owner, _, method = name.rpartition(".")
    return f"{package}.{owner.lower() if method.startswith('__') and owner else method}"


def _is_a_bare_sleep(task: asyncio.Task[Any] | None) -> bool:
    """Whether a task is `asyncio.sleep` and nothing else, as `gather` makes them."""
    return getattr(task and task.get_coro(), "cr_code", None) is asyncio.sleep.__code__


def paused_frames(task: Any, sources: Sources) -> list[FrameType]:
    """The user's frames in a task that is not running, outermost first."""
    frames = []
    coroutine: Any = task.get_coro()
    while (frame := getattr(coroutine, "cr_frame", None)) is not None:
        if sources.is_users(frame):
            frames.append(frame)
        coroutine = getattr(coroutine, "cr_await", None)
    return frames


def _users_name(callback: object, sources: Sources) -> str | None:
    """The name of a callback that the user wrote; None for any other."""
    function: Any = unwrap(callback)
    code, namespace = getattr(function, "__code__", None), getattr(function, "__globals__", {})
    is_users = isinstance(code, CodeType) and sources.is_users_code(code, namespace)
    return sources.name(function.__code__) if is_users else None
