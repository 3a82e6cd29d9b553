"""When the next slice of long work may run: once the work that is ready has finished.

A request takes a few callbacks in Node, each with all its microtasks. In asyncio each `await` that
pauses takes another turn of the loop, so with a slice in every turn it would wait for many slices.
"""

import threading
import time
from collections import deque
from collections.abc import Callable

from jsloop.host import host_of, set_immediate
from jsloop.kernel import NEVER, Scheduler
from jsloop.program import OwnThread

QUIET_TURNS = 2  # in a row, since the last callback of one turn may leave I/O for the next poll
MOST_TURNS = 100  # between two slices, for a task that is always ready and does next to nothing
RECENT_SLICES = 16  # after other work, for which threads get the GIL after every slice
SLICES_PER_SLEEP = 4  # from then on, since the sleep takes 0.1 ms or more


class Slices:
    """One loop's jobs take turns, so that many of them stall it no longer than one does.

    After a slice, the rest of the program has the loop for up to as long as that slice took.
    So a job has half of a loop that is never quiet.
    """

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._host = host = host_of(scheduler)
        self._is_virtual = scheduler.is_virtual
        self._now = scheduler.clock.now
        self.clock = scheduler.clock.read if self._is_virtual else self._now
        # Other threads add to the host's queue at real times, which must not change a virtual run.
        self._host_queue = () if self._is_virtual else host.find_host_queue()
        self.began = -NEVER
        self._waiting: deque[Callable[[], object]] = deque()
        self._gives_way_until = self._turns = self._quiet_turns = 0
        self._quiet_slices = 0  # since other work was last ready

    def queue(self, job: Callable[[], object]) -> None:
        if not self._waiting:
            set_immediate(self._take_turn)
        self._waiting.append(job)

    def end(self, longest: int = NEVER) -> None:
        """The slice is over. One that may have spent its time in an `await` gives its budget."""
        now = self._now()
        self._gives_way_until = now + min(now - self.began, longest)

    def _take_turn(self) -> None:
        if self._gives_way():
            set_immediate(self._take_turn)
            return
        job = self._waiting.popleft()
        if self._waiting:
            set_immediate(self._take_turn)
        self._turns = self._quiet_turns = 0
        self.began = self.clock()
        job()
        self.end()

    def _gives_way(self) -> bool:
        self._turns += 1
        if self._turns > MOST_TURNS or self._now() >= self._gives_way_until:
            return False
        if self._host.is_busy_with(self._host_queue) or self._scheduler.has_tasks():
            self._quiet_turns = self._quiet_slices = 0
            return True
        self._quiet_turns += 1
        if self._quiet_turns == 1 and not self._is_virtual:
            self._give_way_to_threads()
        return self._quiet_turns < QUIET_TURNS

    def _give_way_to_threads(self) -> None:
        """A request may be in a thread. A poll frees the GIL too briefly for that to wake up."""
        self._quiet_slices += 1
        is_likely = self._quiet_slices < RECENT_SLICES
        if (is_likely or self._quiet_slices % SLICES_PER_SLEEP == 0) and _has_threads():
            time.sleep(0)


def _has_threads() -> bool:
    this = threading.current_thread()
    return any(not (each is this or isinstance(each, OwnThread)) for each in threading.enumerate())
