"""`jsloop.run` and `asyncio.run` in a worker, whose code need not know that a loop is running.

The worker's loop stands still meanwhile, as for any blocking call, and lends out its scope.
"""

from __future__ import annotations

import asyncio
import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from jsloop.core.scheduler import running
from jsloop.program import Program
from jsloop.workers.scope import worker_scope


def run_program(make: Callable[[], Program]) -> Any:
    with _running_loop_set_aside() as take_scope:
        program = make()
        program.loop.call_soon(take_scope)
        return program.run()


def allowing_a_running_loop(asyncio_run: Any) -> Any:
    @functools.wraps(asyncio_run)
    def run(main: Any, **options: Any) -> Any:
        with _running_loop_set_aside() as take_scope:

            async def with_scope() -> Any:
                take_scope()
                return await main

            return asyncio_run(with_scope(), **options)

    return run


@contextmanager
def _running_loop_set_aside() -> Iterator[Callable[[], object]]:
    """Gives the function that moves the worker's scope to whichever loop is running."""
    loop, scheduler, scope = asyncio._get_running_loop(), running.scheduler, worker_scope()
    if loop is None:  # this is another thread
        yield bool
        return
    take_scope = bool if scope is None else scope._move_to_running_loop
    if task := asyncio.current_task():
        asyncio._leave_task(loop, task)
    asyncio._set_running_loop(None)
    running.scheduler = None
    try:
        yield take_scope
    finally:
        running.scheduler = scheduler
        asyncio._set_running_loop(loop)
        if task:
            asyncio._enter_task(loop, task)
        take_scope()
