"""`WorkerPool.map`: items go out in chunks that grow until each is worth its round trip."""

import functools
import weakref
from collections.abc import Callable
from inspect import isawaitable
from typing import Any

from jsloop.host import Promise
from jsloop.kernel import Deferred, monotonic, stop_work
from jsloop.platform.strides import needs_await

CHUNK_TIME = 0.01  # seconds of a worker's time, which also bounds the wait for the last chunk
COPY_TIME = 0.002  # seconds that copying one chunk may take from the loop
LARGEST_CHUNK = 20_000
GROWTH = 4


class Mapping:
    def __init__(
        self,
        run: Callable[..., Promise[Any]],
        fn: Callable[[Any], Any],
        items: list[Any],
        workers: int,
        chunk_size: int | None,
        on_end: Callable[[Mapping], None],
        outcome: tuple[Promise[Any], Deferred],
    ) -> None:
        self._on_end = on_end
        self._run = functools.partial(run, run_chunk, fn)
        self._items = items
        self._results: list[Any] = [None] * len(items)
        self._lanes = 2 * workers  # a chunk in hand, and one that is ready for each worker
        self._fixed_size = chunk_size
        self._size = 1
        self._sent = 0
        self._missing = len(items)
        self._answers: dict[int, Promise[Any]] = {}  # by the first item of their chunk
        self.promise, self._deferred = weakref.ref(outcome[0]), outcome[1]
        self._deferred.stop_with(self._stop)

    def start(self) -> None:
        self._finish_if_complete()
        for _ in range(self._lanes):
            self._send()

    def _send(self) -> None:
        start, left = self._sent, len(self._items) - self._sent
        if left <= 0:
            return
        self._sent += self._fixed_size or max(1, min(self._size, left // self._lanes))
        began = monotonic()
        answer = self._answers[start] = self._run(self._items[start : self._sent])
        answer.then(functools.partial(self._store, start, monotonic() - began), self._fail)

    def _store(self, start: int, copy_time: float, answer: tuple[list[Any], float]) -> None:
        results, work_time = answer
        del self._answers[start]
        self._results[start : start + len(results)] = results
        self._missing -= len(results)
        self._finish_if_complete()
        # A slow copy of a short chunk is the function's own cost, which more items only spread.
        copy_load = copy_time / COPY_TIME if len(results) > GROWTH**3 else 0
        load = max(work_time / CHUNK_TIME, copy_load, 1 / GROWTH)
        self._size = min(int(len(results) / load), LARGEST_CHUNK)
        self._send()

    def _finish_if_complete(self) -> None:
        if not self._missing:
            self._deferred.resolve(self._results)
            self._on_end(self)

    def _fail(self, reason: Any) -> None:
        self._sent = len(self._items)
        self._deferred.reject(reason)
        self._on_end(self)

    def _stop(self) -> None:
        self._sent = len(self._items)
        for answer in reversed(self._answers.values()):
            stop_work(answer)


def run_chunk(fn: Callable[[Any], Any], items: list[Any]) -> Any:
    """The results and the time they took, or a coroutine of those if `fn` gives an awaitable."""
    began = monotonic()
    results: list[Any] = []
    plain_types: set[type] = set()
    for item in items:
        result = fn(item)
        if type(result) not in plain_types and needs_await(result, plain_types):
            return _finish_chunk(fn, items, results, result, began)
        results.append(result)
    return results, monotonic() - began


async def _finish_chunk(
    fn: Callable[[Any], Any], items: list[Any], results: list[Any], pending: Any, began: float
) -> Any:
    results.append(await pending)
    for item in items[len(results) :]:
        result = fn(item)
        results.append(await result if isawaitable(result) else result)
    return results, monotonic() - began
