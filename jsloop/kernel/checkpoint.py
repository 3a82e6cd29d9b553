"""Running one job, and the checkpoint that follows it: ticks, microtasks, rejections."""

from __future__ import annotations

import asyncio
import os
import threading
from contextlib import suppress
from contextvars import Context, ContextVar, copy_context
from typing import Any

from jsloop.kernel.callbacks import Callback, arity
from jsloop.kernel.errors import STOPS
from jsloop.kernel.host import Host, let_threads_run
from jsloop.kernel.jobs import Job, JobQueue
from jsloop.kernel.origins import calling_code

# What `scheduler.yield_()` inherits. It follows awaits and microtasks, but no new task.
inherited_priority: ContextVar[Any] = ContextVar("jsloop.priority", default=None)


class _Running(threading.local):
    scheduler: Any = None  # set exactly while a checkpoint and a look at the queues will follow


running = _Running()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: setattr(running, "scheduler", None))


class Checkpoint:
    """The half of the scheduler that runs jobs; the other half chooses them."""

    def __init__(self, host: Host) -> None:
        self.host = host
        self.loop = host.loop
        self.ticks = JobQueue("ticks")
        self.microtasks = JobQueue("microtasks")
        self.rejections: list[Any] = []  # promises whose handling has changed
        self.hooks: Any = None
        self.pace: Any = None  # a seeded clock's, which is told wherever time may pass
        self.notes_origins = False
        self.running_job: Job | None = None
        self.is_sampled = False  # by another thread, which has to get the GIL while a job is seen
        self.process: Any = None

    def replan(self) -> None:
        """Something was scheduled that the next wake-up may not cover."""
        if running.scheduler is not self:
            self.host.wake()

    def call_from_any_thread(self, callback: Callback, *args: Any) -> None:
        """Call a function of jsloop's on the loop's thread: at once, if this is that thread."""
        if running.scheduler is self or asyncio._get_running_loop() is self.loop:
            self.replan()
            callback(*args)
        else:
            with suppress(RuntimeError):  # a closed loop has nobody left to tell
                self.loop.call_soon_threadsafe(self.call_from_any_thread, callback, *args)

    def call_after_finalizer(self, callback: Callback) -> None:
        """A finalizer may run on any thread and in the middle of anything, so it has to wait."""
        with suppress(RuntimeError):  # the loop is closed
            self.loop.call_soon_threadsafe(self.call_from_any_thread, callback, context=Context())

    def adopt(self, job: Job) -> None:
        """Take on a job of jsloop's own, which runs in an empty context."""
        job.scheduler = self
        if self.hooks is not None:
            job.task = self.host.task_of(job)

    def announce(self, job: Job) -> None:
        """Take on a job that the program asks for now, and that brings its own context."""
        job.scheduler = self
        if self.hooks is not None:
            job.task = self.host.task_of(job)
            self.hooks.job_scheduled(job)

    def schedule(self, job: Job) -> None:
        """As `announce`, for a callback of JavaScript's, which gets a copy of this context."""
        job.scheduler = self
        job.context = copy_context() or None
        if self.notes_origins:
            job.origin = calling_code()
        if self.hooks is not None:
            self.announce(job)

    def schedule_task(self, job: Job, priority: object = None) -> None:
        """As `schedule`, for a job that starts a task and so inherits no priority."""
        self.schedule(job)
        if job.context is not None or priority is not None:
            context = job.get_context()
            if context.get(inherited_priority) is not priority:
                context.run(inherited_priority.set, priority)

    def own_job(self, api: str, callback: Callback, *args: Any) -> Job:
        job = Job(api, callback, args)
        self.adopt(job)
        return job

    def listener(self, api: str, callback: Callback, offered: Any, context: Context) -> Job:
        """A call of a listener, with as many arguments as it takes, in a copy of its context."""
        job = self.own_job(api, callback, *offered[: arity(callback)])
        job.context = context.copy()
        return job

    def enqueue(self, job: Job, queue: JobQueue) -> None:
        queue.push(job)
        if self.hooks is not None:
            self.hooks.job_queued(job.subject(), queue.name, None)

    def run(self, job: Job) -> None:
        """Run a job, and then its checkpoint."""
        self.call(job)
        self.checkpoint()

    def call(self, job: Job) -> None:
        """Run a job alone, unless it was cancelled. Only an exit or Ctrl-C gets out of this."""
        if job.is_cancelled:
            return
        hooks = None if job.scheduler is None else self.hooks
        if hooks is not None:
            hooks.job_started(job)
        outer, self.running_job = self.running_job, job
        try:
            job.run()
            if self.is_sampled:
                let_threads_run()
        except STOPS:
            raise
        except BaseException as error:
            job.fail(error)
        finally:
            self.running_job = outer
            if self.pace is not None:
                self.pace.after(job)
            if hooks is not None:
                hooks.job_ended(job)

    def run_batch(self, queue: JobQueue) -> None:
        """Run the tasks that are queued now. Those that they add wait for the next turn."""
        for _ in range(len(queue.jobs)):
            self.run(queue.pop())

    def checkpoint(self) -> None:
        """Run all ticks, then all microtasks, until both are empty; then report rejections."""
        while True:
            if self.ticks.jobs or self.microtasks.jobs:
                self.drain(self.ticks)
                self.drain(self.microtasks)
            elif self.rejections:
                promises, self.rejections = self.rejections, []
                self.process.review(promises)
            else:
                return

    def drain(self, queue: JobQueue) -> None:
        while queue.jobs:
            self.call(queue.pop())
