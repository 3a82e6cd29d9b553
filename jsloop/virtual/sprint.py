"""Many steps of virtual time in one go, for as long as a program has only timers and tasks.

Going round the host for each step costs more than the step. Without I/O all that the host does
is alternate our turns with asyncio's callbacks, so a sprint does that itself, in the same order.
"""

from __future__ import annotations

from _thread import _count as count_threads  # as `threading.active_count`, without its lock
from typing import TYPE_CHECKING, Any

from jsloop.core.clock import NEVER
from jsloop.core.scheduler import Scheduler
from jsloop.virtual.real_work import RealWork

if TYPE_CHECKING:
    from jsloop.virtual.clock import VirtualClock

TURNS = 2000  # and then the host may look for signals. A count, so that every run is the same


def sprint(clock: VirtualClock, scheduler: Scheduler, real_work: RealWork, end: int) -> bool:
    """Run what is due now, and go on no further than `end`. Return whether a turn is due."""
    host: Any = scheduler.host
    timers, frames, idle = scheduler.timers, scheduler.frames, scheduler.idle
    if host.watches_io or frames.requests or idle.requests or not timers.referenced:
        return True
    if scheduler.watch_asyncio is not None or scheduler.loop.get_debug():
        return True
    batches, turn, in_flight = host.batches, scheduler.mode.turn, scheduler.in_flight
    moves, is_automatic = clock._moves, clock.auto
    moves_at_start = len(moves)
    # `call_soon` joins this batch until anything else enters the host's queue, which seals it.
    batch = batches.start()
    scheduler.host_busy = True
    scheduler.alarm_due = 0  # or each new timer would ask for a wake-up
    try:
        for turns_left in reversed(range(TURNS)):
            turn(scheduler)
            if batches.open is not batch:
                return True
            if batch:
                if not turns_left:
                    return True
                batches.run_each(batch)
                if batch or scheduler.immediates or batches.open is not batch:
                    continue
            if scheduler.has_tasks():
                continue
            if in_flight or frames.requests or idle.requests or not timers.referenced:
                return False
            if len(moves) != moves_at_start or clock.auto is not is_automatic:
                return False
            due = timers.next_due()
            if not clock._time < due <= end or (count_threads() and real_work.newest()):
                return False
            clock._time = due
        return True
    finally:
        scheduler.alarm_due = NEVER
        scheduler.host_busy = False  # first, as another thread may set it at any moment
        if batch or batches.open is not batch:
            scheduler.host_busy = True
        batches.seal()
