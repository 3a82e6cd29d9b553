"""JavaScript's event loop for Python, on real asyncio and uvloop."""

import importlib
from typing import TYPE_CHECKING, Any

from jsloop.core.errors import NoRunningLoopError, RejectionError, UnsettledError
from jsloop.core.frames import FrameRequest
from jsloop.core.holds import Resource
from jsloop.core.idle import IdleDeadline, IdleRequest
from jsloop.core.loop import new_event_loop
from jsloop.core.resources import active_resources
from jsloop.core.timers import Timeout
from jsloop.platform.globals import display, performance, process
from jsloop.program import run
from jsloop.promises.combinators import AggregateError, SettledResult
from jsloop.promises.promise import Promise, Resolvers, async_function
from jsloop.scheduling import (
    Immediate,
    cancel_animation_frame,
    cancel_idle_callback,
    clear_immediate,
    clear_interval,
    clear_timeout,
    next_tick,
    queue_microtask,
    request_animation_frame,
    request_idle_callback,
    set_immediate,
    set_interval,
    set_timeout,
)

if TYPE_CHECKING:
    from jsloop.measure.chunks import chunked, map_chunked
    from jsloop.measure.compare import compare
    from jsloop.measure.monitor import monitor_event_loop_delay
    from jsloop.platform import fs
    from jsloop.platform.abort import AbortController, AbortError, AbortSignal
    from jsloop.platform.emitter import EventEmitter, UnhandledErrorEvent
    from jsloop.platform.events import CustomEvent, Event, EventTarget
    from jsloop.platform.fetch import FetchError, Headers, Response, fetch
    from jsloop.platform.priorities import TaskController, TaskSignal, scheduler
    from jsloop.platform.sleep import sleep
    from jsloop.policy import EventLoopPolicy, install
    from jsloop.teach.trace import trace
    from jsloop.virtual import ClockError, VirtualClock
    from jsloop.workers.clone import DataCloneError, structured_clone
    from jsloop.workers.pool import WorkerPool
    from jsloop.workers.ports import MessageChannel, MessagePort
    from jsloop.workers.scope import worker_scope
    from jsloop.workers.shared import SharedArrayBuffer
    from jsloop.workers.worker import Worker

__version__ = "0.1.0"

# Imported when first used, so that a program pays only for the parts it needs.
_LAZY = {
    "platform.abort": ["AbortController", "AbortError", "AbortSignal"],
    "platform.emitter": ["EventEmitter", "UnhandledErrorEvent"],
    "platform.events": ["CustomEvent", "Event", "EventTarget"],
    "platform.fs": ["fs"],
    "platform.priorities": ["TaskController", "TaskSignal", "scheduler"],
    "platform.sleep": ["sleep"],
    "platform.fetch": ["FetchError", "Headers", "Response", "fetch"],
    "workers.clone": ["DataCloneError", "structured_clone"],
    "workers.ports": ["MessageChannel", "MessagePort"],
    "workers.worker": ["Worker"],
    "workers.scope": ["worker_scope"],
    "workers.shared": ["SharedArrayBuffer"],
    "workers.pool": ["WorkerPool"],
    "measure.chunks": ["chunked", "map_chunked"],
    "measure.monitor": ["monitor_event_loop_delay"],
    "measure.compare": ["compare"],
    "teach.trace": ["trace"],
    "policy": ["EventLoopPolicy", "install"],
    "virtual": ["ClockError", "VirtualClock"],
}

__all__ = [
    "AbortController",
    "AbortError",
    "AbortSignal",
    "AggregateError",
    "ClockError",
    "CustomEvent",
    "DataCloneError",
    "Event",
    "EventEmitter",
    "EventLoopPolicy",
    "EventTarget",
    "FetchError",
    "FrameRequest",
    "Headers",
    "IdleDeadline",
    "IdleRequest",
    "Immediate",
    "MessageChannel",
    "MessagePort",
    "NoRunningLoopError",
    "Promise",
    "RejectionError",
    "Resolvers",
    "Resource",
    "Response",
    "SettledResult",
    "SharedArrayBuffer",
    "TaskController",
    "TaskSignal",
    "Timeout",
    "UnhandledErrorEvent",
    "UnsettledError",
    "VirtualClock",
    "Worker",
    "WorkerPool",
    "active_resources",
    "async_function",
    "cancel_animation_frame",
    "cancel_idle_callback",
    "chunked",
    "clear_immediate",
    "clear_interval",
    "clear_timeout",
    "compare",
    "display",
    "fetch",
    "fs",
    "install",
    "map_chunked",
    "monitor_event_loop_delay",
    "new_event_loop",
    "next_tick",
    "performance",
    "process",
    "queue_microtask",
    "request_animation_frame",
    "request_idle_callback",
    "run",
    "scheduler",
    "set_immediate",
    "set_interval",
    "set_timeout",
    "sleep",
    "structured_clone",
    "trace",
    "worker_scope",
]

if not TYPE_CHECKING:  # or type checkers would take any misspelt name for a lazy one

    def __getattr__(name: str) -> Any:
        for path, names in _LAZY.items():
            if name in names:
                module = importlib.import_module(f"jsloop.{path}")
                value = globals()[name] = module if name == "fs" else getattr(module, name)
                return value
        raise AttributeError(f"module 'jsloop' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
