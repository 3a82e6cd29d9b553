"""What the kernel needs from the asyncio loop that it runs on. `jsloop.host` provides it."""

from __future__ import annotations

import asyncio
from collections.abc import Coroutine
from contextvars import Context
from typing import Any, Protocol

from jsloop.kernel.jobs import Job


class Host(Protocol):
    loop: asyncio.AbstractEventLoop

    def wake(self) -> None:
        """Take a turn soon."""

    def is_busy(self) -> bool:
        """Whether any of asyncio's callbacks is ready to run."""

    def start_coroutine(
        self, coroutine: Coroutine[Any, Any, Any], context: Context, origin: Job | None = None
    ) -> Any:
        """Run a coroutine up to its first `await`, and give a promise of its result."""

    def follow_future(self, promise: Any, future: Any) -> None:
        """Settle a promise as an asyncio or `concurrent.futures` future does."""

    def task_of(self, job: Job | None) -> asyncio.Task[Any] | None:
        """The task that a job starts or resumes, or else the one that is running."""

    def has_new_tasks(self) -> bool:
        """Whether any task has yet to take its first step."""


def let_threads_run() -> None:
    """Python hands over the GIL on entering a function that is not compiled, as this one is."""
