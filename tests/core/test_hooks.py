import asyncio

import jsloop
from jsloop.host import current
from jsloop.kernel import Hooks, outcome_of


class Log(Hooks):
    def __init__(self):
        self.lines = []

    def note(self, event, api, task):
        self.lines.append((f"{event} {api}", task))

    def job_scheduled(self, job):
        self.note("scheduled", job.api, job.task)

    def job_queued(self, job, queue, due):
        self.note(f"in {queue}", job.api, job.task)

    def job_started(self, job):
        self.note("started", job.api, job.task)

    def job_ended(self, job):
        self.note("ended", job.api, job.task)

    def job_cancelled(self, job):
        self.note("cancelled", job.api, job.task)

    def promise_created(self, promise, api, task):
        self.note("created", api, task)

    def promise_settled(self, promise, task):
        self.note("settled", outcome_of(promise)[0], task)


def test_the_hooks_tell_each_event_with_its_task(run):
    async def child():
        jsloop.set_immediate(print).cancel()
        await jsloop.Promise.resolve()

    def main():
        current().hooks = hooks
        hooks.task = asyncio.create_task(child())

    hooks = Log()
    run(main)
    assert [line for line, task in hooks.lines if task is hooks.task] == [
        "scheduled call_soon",
        "started call_soon",
        "scheduled set_immediate",
        "in check set_immediate",
        "cancelled set_immediate",
        "created Promise.resolve",
        "settled fulfilled",
        "scheduled await",
        "in microtasks await",
        "ended call_soon",
        "started await",
        "ended await",
    ]
