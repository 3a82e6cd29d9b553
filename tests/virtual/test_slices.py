"""Running batch after batch without the host changes nothing but the speed."""

import asyncio
import random

import jsloop
from jsloop import VirtualClock, performance, set_immediate, set_timeout

from support import in_both_modes


def tangle(seed, log):
    """Callbacks of every kind that schedule more of them. One changed order changes the rest."""
    chooser, loop, budget = random.Random(seed), asyncio.get_running_loop(), iter(range(150))

    async def task(step):
        await asyncio.sleep(chooser.choice([0, 0.001, 0.003]))
        step()

    ways = [
        *[lambda step: set_timeout(step, chooser.randrange(6))] * 4,
        *[lambda step: loop.call_later(chooser.randrange(6) / 1000, step)] * 3,
        *[loop.call_soon, lambda step: jsloop.Promise.resolve(task(step))] * 2,
        set_immediate,
        lambda step: set_immediate(step).unref(),
        lambda step: set_timeout(step, 2).unref(),
        loop.call_soon_threadsafe,
        jsloop.queue_microtask,
    ]
    if seed % 3 == 0:
        ways += [jsloop.request_animation_frame, jsloop.request_idle_callback]

    def spawn(count):
        for _, number in zip(range(count), budget, strict=False):

            def step(*, number=number):
                log.append((number, performance.now()))
                spawn(chooser.choice([1, 1, 2, 0]))

            chooser.choice(ways)(step)

    spawn(4)


@in_both_modes
def test_the_order_is_the_same_without(run_virtual, monkeypatch, mode):
    def orders():
        logs = [[] for _ in range(60)]
        for seed, log in enumerate(logs):
            run_virtual(tangle, seed, log, mode=mode)
        return logs

    monkeypatch.setattr("jsloop.host.pump.LONGEST_SLICE", 10**12)
    in_one_go = orders()
    monkeypatch.setattr("jsloop.host.pump.LONGEST_SLICE", -1)
    assert in_one_go == orders()
    assert sum(map(len, in_one_go)) > 3000


def test_a_move_that_starts_in_a_timer_counts_from_there(run, log):
    clock = VirtualClock()

    def main():
        set_timeout(lambda: clock.tick(5).then(log), 10)
        set_timeout(log, 100, "later")

    run(main, clock=clock)
    assert log == [15, "later"]


def test_a_long_simulation_does_not_run_out_of_stack(run_virtual):
    async def main():
        for _ in range(3000):
            await asyncio.sleep(1)
        return performance.now()

    assert run_virtual(main) == 3_000_000
