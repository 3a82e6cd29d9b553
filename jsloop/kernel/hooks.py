"""What a scheduler tells whoever watches it. Set `scheduler.hooks` to an instance of a subclass.

Hooks are called in the middle of the scheduler's work, so they must not schedule anything. A job's
`task` is the asyncio task that it starts or resumes, or else the one that scheduled it.
"""

from __future__ import annotations

import asyncio
from typing import Any

from jsloop.kernel.holds import Hold
from jsloop.kernel.jobs import Job
from jsloop.kernel.promises import BasePromise


class Hooks:
    def job_scheduled(self, job: Job) -> None:
        """The program has asked for a callback. `call_soon_threadsafe` asks on another thread.

        jsloop's own jobs skip this, and so do listeners, which are not queued either.
        """

    def job_queued(self, job: Job, queue: str, due: int | None) -> None:
        """It has joined a queue, or moved to another. In "timers" it has a due time."""

    def job_started(self, job: Job) -> None:
        """A listener may start inside the job that delivers its event."""

    def job_ended(self, job: Job) -> None:
        """It has returned or raised. An interval starts and ends many times."""

    def job_cancelled(self, job: Job) -> None:
        """It will not run, or not again."""

    def promise_created(
        self, promise: BasePromise, api: str, task: asyncio.Task[Any] | None
    ) -> None:
        """`api` is empty for a promise that a combinator or an `await` needs for itself."""

    def promise_settled(self, promise: BasePromise, task: asyncio.Task[Any] | None) -> None:
        """`outcome_of(promise)` says how. Its reactions are queued next."""

    def marked(self, name: str, start: int, end: int | None) -> None:
        """A mark, or a measure if it has an `end`. Times are nanoseconds on the loop's clock."""

    def work_started(self, hold: Hold) -> None:
        """Real work that will end by itself has begun, such as a job in a thread."""

    def work_ended(self, hold: Hold) -> None:
        """The loop has its result. Holds that were not for real work end here too."""

    def held_up(self, kind: str, duration: int) -> None:
        """A seeded clock has just let time pass, moved a frame, or made new real work slow."""

    def turn_started(self) -> None:
        """The phases of the mode are about to run."""

    def turn_ended(self) -> None:
        """They have run."""

    def work_dropped(self) -> None:
        """The program is ending, and what is still queued will never run."""
