"""JavaScript's event loop for Python, on real asyncio and uvloop."""

import importlib
import sys
from typing import TYPE_CHECKING, Any

from jsloop.host import (
    Immediate,
    Promise,
    Resolvers,
    async_function,
    cancel_animation_frame,
    cancel_idle_callback,
    clear_immediate,
    clear_interval,
    new_event_loop,
    next_tick,
    queue_microtask,
    request_animation_frame,
    request_idle_callback,
    set_immediate,
    set_interval,
    set_timeout,
)
from jsloop.kernel import (
    AggregateError,
    FrameRequest,
    IdleDeadline,
    IdleRequest,
    NoRunningLoopError,
    RejectionError,
    SettledResult,
    Timeout,
    UnsettledError,
    clear_timeout,
)
from jsloop.platform.globals import display, process
from jsloop.platform.performance import PerformanceEntry, performance
from jsloop.program import Resource, active_resources, run

if TYPE_CHECKING:
    from jsloop.measure.blame import LongTask
    from jsloop.measure.compare import compare
    from jsloop.measure.comparison import Comparison
    from jsloop.measure.monitor import DelayMonitor, monitor_event_loop_delay
    from jsloop.measure.sweep import Sweep
    from jsloop.platform import fs
    from jsloop.platform.abort import AbortController, AbortError, AbortSignal
    from jsloop.platform.chunks import chunked, map_chunked
    from jsloop.platform.emitter import EventEmitter, UnhandledErrorEvent
    from jsloop.platform.events import CustomEvent, Event, EventTarget
    from jsloop.platform.fetch import FetchError, Headers, Request, Response, fetch
    from jsloop.platform.listening import on, once
    from jsloop.platform.mutations import MutationObserver, MutationRecord, observable
    from jsloop.platform.priorities import NotAllowedError, TaskController, TaskSignal, scheduler
    from jsloop.platform.sleep import interval, sleep
    from jsloop.program.policy import EventLoopPolicy, install
    from jsloop.teach.trace import trace
    from jsloop.virtual import ClockError, VirtualClock
    from jsloop.virtual.exploring import explore
    from jsloop.virtual.outcomes import Exploration, Outcome
    from jsloop.workers.broadcast import BroadcastChannel
    from jsloop.workers.clone import DataCloneError, structured_clone
    from jsloop.workers.endpoint import MessageEvent
    from jsloop.workers.errors import WorkerError
    from jsloop.workers.pool import WorkerPool
    from jsloop.workers.ports import MessageChannel, MessagePort
    from jsloop.workers.scope import WorkerScope, worker_scope
    from jsloop.workers.shared import SharedArrayBuffer
    from jsloop.workers.worker import ErrorEvent, Worker

__version__ = "0.1.0"

_pointers = importlib.import_module("jsloop.platform.pointers")
_pointers.with_pointers()(Promise)  # here, as its own folder may not import that

# Imported when first used, so that a program pays only for the parts it needs.
_LAZY = {
    "measure.blame": ["LongTask"],
    "platform.chunks": ["chunked", "map_chunked"],
    "measure.compare": ["compare"],
    "measure.comparison": ["Comparison"],
    "measure.sweep": ["Sweep"],
    "measure.monitor": ["DelayMonitor", "monitor_event_loop_delay"],
    "platform.abort": ["AbortController", "AbortError", "AbortSignal"],
    "platform.emitter": ["EventEmitter", "UnhandledErrorEvent"],
    "platform.events": ["CustomEvent", "Event", "EventTarget"],
    "platform.fetch": ["FetchError", "Headers", "Request", "Response", "fetch"],
    "platform.fs": ["fs"],
    "platform.listening": ["on", "once"],
    "platform.mutations": ["MutationObserver", "MutationRecord", "observable"],
    "platform.priorities": ["NotAllowedError", "TaskController", "TaskSignal", "scheduler"],
    "platform.sleep": ["interval", "sleep"],
    "program.policy": ["EventLoopPolicy", "install"],
    "teach.trace": ["trace"],
    "virtual": ["ClockError", "VirtualClock"],
    "virtual.exploring": ["explore"],
    "virtual.outcomes": ["Exploration", "Outcome"],
    "workers.broadcast": ["BroadcastChannel"],
    "workers.clone": ["DataCloneError", "structured_clone"],
    "workers.endpoint": ["MessageEvent"],
    "workers.errors": ["WorkerError"],
    "workers.pool": ["WorkerPool"],
    "workers.ports": ["MessageChannel", "MessagePort"],
    "workers.scope": ["WorkerScope", "worker_scope"],
    "workers.shared": ["SharedArrayBuffer"],
    "workers.worker": ["ErrorEvent", "Worker"],
}

__all__ = [
    "AbortController",
    "AbortError",
    "AbortSignal",
    "AggregateError",
    "BroadcastChannel",
    "ClockError",
    "Comparison",
    "CustomEvent",
    "DataCloneError",
    "DelayMonitor",
    "ErrorEvent",
    "Event",
    "EventEmitter",
    "EventLoopPolicy",
    "EventTarget",
    "Exploration",
    "FetchError",
    "FrameRequest",
    "Headers",
    "IdleDeadline",
    "IdleRequest",
    "Immediate",
    "LongTask",
    "MessageChannel",
    "MessageEvent",
    "MessagePort",
    "MutationObserver",
    "MutationRecord",
    "NoRunningLoopError",
    "NotAllowedError",
    "Outcome",
    "PerformanceEntry",
    "Promise",
    "RejectionError",
    "Request",
    "Resolvers",
    "Resource",
    "Response",
    "SettledResult",
    "SharedArrayBuffer",
    "Sweep",
    "TaskController",
    "TaskSignal",
    "Timeout",
    "UnhandledErrorEvent",
    "UnsettledError",
    "VirtualClock",
    "Worker",
    "WorkerError",
    "WorkerPool",
    "WorkerScope",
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
    "explore",
    "fetch",
    "fs",
    "install",
    "interval",
    "map_chunked",
    "monitor_event_loop_delay",
    "new_event_loop",
    "next_tick",
    "observable",
    "on",
    "once",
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
        raise _pointers.missing_name(name, __all__, sys._getframe(1))


def __dir__() -> list[str]:
    return __all__
