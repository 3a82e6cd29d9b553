"""A `WorkerPool` on somebody else's `concurrent.futures.Executor`."""

import functools
import inspect
import os
from concurrent.futures import Executor, Future
from typing import Any

from jsloop.host import Promise
from jsloop.kernel import Scheduler
from jsloop.program import run
from jsloop.workers.dispatcher import Call, Settle
from jsloop.workers.errors import WorkerError


class ExecutorDispatcher:
    """The executor belongs to the caller, so it is neither started nor shut down here."""

    def __init__(self, scheduler: Scheduler, executor: Executor, settle: Settle) -> None:
        self._scheduler = scheduler
        self._executor = executor
        self._settle = settle

    def warm_up(self) -> None:
        pass

    def snapshot(self, fn: Any) -> Any:
        return fn  # when, and whether, to copy it is the executor's affair

    def submit(self, call: Call, fn: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        call.handle = self._executor.submit(call_once, os.urandom(16), fn, kwargs, *args)
        tell = self._scheduler.call_from_any_thread
        # Through the loop even if it is done by now, so that `run` has returned by then.
        post = functools.partial(tell, self._scheduler.loop.call_soon, tell, self._on_done, call)
        call.handle.add_done_callback(post)

    def cancel(self, call: Call) -> None:
        call.handle.cancel()

    def stop(self, at_once: bool) -> Promise[None]:
        return Promise.resolve()

    def _on_done(self, call: Call, future: Future[Any]) -> None:
        if future.cancelled():
            self._settle(call, False, WorkerError("the executor cancelled this call"))
        elif (error := future.exception()) is not None:
            self._settle(call, False, error)
        else:
            self._settle(call, True, future.result())


def call_once(token: bytes, fn: Any, kwargs: dict[str, Any], *args: Any) -> Any:
    """The token keeps Dask from taking two calls with equal arguments for one."""
    result = fn(*args, **kwargs)
    return run(result) if inspect.iscoroutine(result) else result
