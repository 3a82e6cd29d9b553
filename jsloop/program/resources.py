"""What keeps a program alive, as a list for people to read."""

from collections.abc import Iterator
from typing import NamedTuple

from jsloop.host import current, host_of
from jsloop.kernel import Job, Place, Scheduler, definition_of, name_of, place_at
from jsloop.program.tasks import paused_at, waiting_tasks
from jsloop.program.threads import ThreadWatch


class Resource(NamedTuple):
    """Something that keeps the program alive, and where it was made."""

    kind: str
    name: str
    place: Place | None

    def __str__(self) -> str:
        what = f"{self.kind} {self.name}".rstrip()
        return f"{what} at {self.place}" if self.place else what


def active_resources() -> list[Resource]:
    """What keeps the loop alive now, and where each thing was made."""
    return list(resources_of(current()))


def resources_of(scheduler: Scheduler) -> Iterator[Resource]:
    yield from pending_timers(scheduler)
    for job in scheduler.queued_jobs():
        if job.is_pending and job.referenced:
            yield describe_job(job.subject())
    for hold in scheduler.holds:
        name = name_of(hold.detail) if callable(hold.detail) else str(hold.detail)
        yield Resource(hold.kind, name, place_at(*hold.origin))
    for kind, place in host_of(scheduler).connections.open():
        yield Resource(kind, "", place)
    for task in waiting_tasks(scheduler.loop):
        yield Resource("task", task.get_name(), next(iter(paused_at(task)), None))
    for thread in scheduler.service(ThreadWatch).keeping_alive():
        yield Resource("thread", thread.name, None)


def pending_timers(scheduler: Scheduler) -> Iterator[Resource]:
    return (describe_job(timer) for timer in scheduler.timers if timer.referenced)


def describe_job(job: Job) -> Resource:
    return Resource(job.api, name_of(job.callback), job.place or definition_of(job.callback))
