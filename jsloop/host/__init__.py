"""The kernel on an asyncio loop: the pump, our loops, and the functions that programs call."""

from jsloop.host.adapter import host_of
from jsloop.host.async_calls import async_function
from jsloop.host.current import current, peek, scheduler_if_any, scheduler_of
from jsloop.host.interrupts import only_interrupts
from jsloop.host.loop import Backend, loop_class, new_event_loop
from jsloop.host.nesting import outside_any_loop
from jsloop.host.promise import Later, Promise, Resolvers, deferred_promise, stoppable
from jsloop.host.scheduling import (
    Immediate,
    cancel_animation_frame,
    cancel_idle_callback,
    clear_immediate,
    clear_interval,
    next_tick,
    post_after,
    queue_microtask,
    request_animation_frame,
    request_idle_callback,
    set_immediate,
    set_interval,
    set_timeout,
)
from jsloop.host.shutdown import at_shutdown
from jsloop.host.tasks import KeptTask, start_task, stepped_task
from jsloop.host.timeouts import has_timed_out_work
from jsloop.host.waiter import Waiter

__all__ = [
    "Backend",
    "Immediate",
    "KeptTask",
    "Later",
    "Promise",
    "Resolvers",
    "Waiter",
    "async_function",
    "at_shutdown",
    "cancel_animation_frame",
    "cancel_idle_callback",
    "clear_immediate",
    "clear_interval",
    "current",
    "deferred_promise",
    "has_timed_out_work",
    "host_of",
    "loop_class",
    "new_event_loop",
    "next_tick",
    "only_interrupts",
    "outside_any_loop",
    "peek",
    "post_after",
    "queue_microtask",
    "request_animation_frame",
    "request_idle_callback",
    "scheduler_if_any",
    "scheduler_of",
    "set_immediate",
    "set_interval",
    "set_timeout",
    "start_task",
    "stepped_task",
    "stoppable",
]
