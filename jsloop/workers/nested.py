"""`jsloop.run` and `asyncio.run` in a worker, whose code need not know that a loop is running.

The worker's loop stands still meanwhile, as for any blocking call. The new loop reads its wire.
"""

import asyncio
import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from jsloop.host import outside_any_loop
from jsloop.program import Program
from jsloop.workers.calls import CallServer
from jsloop.workers.scope import worker_scope


def run_program(make: Callable[[], Program]) -> Any:
    with _running_loop_set_aside() as take_wire:
        program = make()
        program.loop.call_soon(take_wire)
        return program.run()


def allowing_a_running_loop(asyncio_run: Any) -> Any:
    @functools.wraps(asyncio_run)
    def run(main: Any, **options: Any) -> Any:
        with _running_loop_set_aside() as take_wire:

            async def with_wire() -> Any:
                take_wire()
                return await main

            return asyncio_run(with_wire(), **options)

    return run


@contextmanager
def _running_loop_set_aside() -> Iterator[Callable[[], object]]:
    """Gives the function that moves the worker's wire to whichever loop is running."""
    owner = worker_scope() or CallServer.this
    is_here = asyncio._get_running_loop() is not None  # and not on another thread
    take_wire = owner._move_to_running_loop if owner and is_here else bool
    try:
        with outside_any_loop():
            yield take_wire
    finally:
        take_wire()
