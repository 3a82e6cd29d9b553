"""The check can fail: each rule is broken on purpose, and a generated program has to notice."""

import itertools

import pytest

import jsloop
from differential import corpus
from differential.ours import order_of
from jsloop.kernel import IS_COMPILED, Checkpoint, Timeout, browser_timers, modes, tasks
from jsloop.platform import mutations

pytestmark = pytest.mark.slow

RECORDED = corpus.load(corpus.RECORDED)


def run_until_empty(scheduler, queue):
    while queue.jobs:
        scheduler.run(queue.jobs.popleft())


def timers_before_immediates(scheduler):
    scheduler.timers.run_due()
    modes.node_turn(scheduler)


def microtasks_before_ticks(scheduler, checkpoint=Checkpoint.checkpoint):
    scheduler.drain(scheduler.microtasks)
    checkpoint(scheduler)


def prompt_finally(promise, callback):
    def on_fulfilled(value):
        jsloop.Promise.try_(callback)
        return value

    def on_rejected(reason):
        raise on_fulfilled(reason)

    return promise.then(on_fulfilled, on_rejected)


def ignore(*args, **options):
    pass


def node_with(**changes):
    return modes, "MODES", {**modes.MODES, "node": modes.MODES["node"]._replace(**changes)}


BREAKAGES = {
    "a tick is a microtask": (jsloop, "next_tick", jsloop.queue_microtask),
    "microtasks run before ticks": (Checkpoint, "checkpoint", microtasks_before_ticks),
    "finally takes one tick": (jsloop.Promise, "finally_", prompt_finally),
    "an immediate is a microtask": (jsloop, "set_immediate", jsloop.queue_microtask),
    "a new immediate joins the running batch": (Checkpoint, "run_batch", run_until_empty),
    "timers run between poll and check": node_with(turn=timers_before_immediates),
    "Node has the browser's timers": node_with(timers=browser_timers.BrowserTimers),
    "refresh does nothing": (Timeout, "refresh", ignore),
    "unref does nothing": (Timeout, "unref", ignore),
    "the clamp starts a level early": (browser_timers, "UNCLAMPED_DEPTH", 5),
    "overdue timers never give way": (tasks, "LONGEST_DELAYED_STREAK", 1000),
    "set_priority moves no task": (tasks.TaskQueues, "move", ignore),
    "the newest observer goes first": (mutations, "_next_age", itertools.count(0, -1).__next__),
    "a frame is an ordinary task": (jsloop, "request_animation_frame", jsloop.set_timeout),
    "idle time is an ordinary task": (
        jsloop, "request_idle_callback", lambda fn, timeout: jsloop.set_timeout(fn),
    ),
}  # fmt: skip


@pytest.mark.parametrize("breakage", BREAKAGES)
def test_a_recorded_program_catches(breakage, monkeypatch):
    target = BREAKAGES[breakage][0]
    if IS_COMPILED and target in (Checkpoint, Timeout, tasks.TaskQueues):
        pytest.skip("only the pure build's classes can be changed")
    monkeypatch.setattr(*BREAKAGES[breakage])
    caught_by = next((case for case in RECORDED if order_of(case.program) != case.order), None)
    assert caught_by is not None
    monkeypatch.undo()
    assert order_of(caught_by.program) == caught_by.order
