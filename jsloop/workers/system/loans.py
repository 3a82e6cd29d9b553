"""Seeing to descriptors that are on their way, which must go on while their sender computes."""

import threading
import time
from collections import deque
from collections.abc import Callable

from jsloop.program import OwnThread

SHORTEST_PAUSE, LONGEST_PAUSE = 0.001, 0.05  # seconds

_threads: set[threading.Thread] = set()


class Loans:
    """Each is a function, which a thread calls again and again until it returns True."""

    def __init__(self) -> None:
        self._open: deque[Callable[[], bool]] = deque()
        self._lock = threading.RLock()

    def add(self, loan: Callable[[], bool]) -> None:
        with self._lock:
            if not self._open and loan():
                return
            self._open.append(loan)
            if len(self._open) == 1:
                thread = OwnThread(target=self._tend, name="jsloop-loans", daemon=True)
                _threads.add(thread)
                thread.start()

    def _tend(self) -> None:
        pause = SHORTEST_PAUSE
        while True:
            time.sleep(pause)
            pause = min(2 * pause, LONGEST_PAUSE)
            with self._lock:
                while self._open and self._open[0]():
                    self._open.popleft()
                    pause = SHORTEST_PAUSE
                if not self._open:
                    _threads.discard(threading.current_thread())
                    return


def settle_all() -> None:
    """Wait until this process has nothing left to hand over."""
    for thread in list(_threads):
        thread.join()
