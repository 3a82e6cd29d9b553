"""`jsloop.run` and `asyncio.run` in a worker, whose code need not know that a loop is running.

The worker's loop stands still meanwhile, as for any blocking call, and lends out its scope.
"""

from __future__ import annotations

import asyncio
import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from jsloop.host import outside_any_loop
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
    scope = worker_scope() if asyncio._get_running_loop() else None  # not on another thread
    take_scope = bool if scope is None else scope._move_to_running_loop
    try:
        with outside_any_loop():
            yield take_scope
    finally:
        take_scope()
