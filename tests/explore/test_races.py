"""The tracer's race marks agree with exploring the program itself."""

import asyncio
import runpy
import threading

import pytest
from differential.exploring import explored_orders
from differential.generator import generate

import jsloop
from jsloop import VirtualClock, set_timeout

FAMILIES = "node-timers node-phases node-delays node-io browser-delays browser-rendering"


def marks_of(program, folder):
    file, clock = folder / f"program{len([*folder.iterdir()])}.py", VirtualClock(seed=0)
    file.write_text(program.py, "utf-8")
    namespace = runpy.run_path(str(file))

    def main():
        namespace["main"](lambda number, value=None: print(number), clock.spin)

    recording = jsloop.trace(main, mode=program.mode, clock=clock, echo=False)
    return [step.race for step in recording.steps if step.race]


@pytest.mark.slow
@pytest.mark.parametrize("family", FAMILIES.split())
def test_a_generated_program_has_a_mark_if_and_only_if_its_order_varies(family, tmp_path):
    for program in generate(family, 3, "races"):
        assert bool(marks_of(program, tmp_path)) == (len(explored_orders(program)) > 1), program.py


async def two_threads():
    async def work(name):
        print(await asyncio.to_thread(str, name))

    await asyncio.gather(work("a"), work("b"))


async def one_thread_after_another():
    for name in "ab":
        print(await asyncio.to_thread(str, name))


async def reply_against_a_timeout(delay):
    try:
        await asyncio.wait_for(asyncio.sleep(delay), 0.1)
        print("reply")
    except TimeoutError:
        print("timeout")


def file_against_a_timer():
    jsloop.fs.read_file(__file__, lambda: print("file"))
    set_timeout(print, 50, "timer")


def file_against_an_immediate():
    jsloop.fs.read_file(__file__, lambda: print("file"))
    jsloop.set_immediate(print, "immediate")


def timer_that_clears_another():
    later = set_timeout(print, 3, "later")
    set_timeout(lambda: (print("sooner"), later.cancel()), 2)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("program", "reason"),
    [
        ((two_threads,), "the work outside the loop"),
        ((one_thread_after_another,), ""),
        ((reply_against_a_timeout, 0.099), "whether a timer is due"),
        ((file_against_a_timer,), "the work outside the loop"),
        ((file_against_an_immediate,), ""),
        ((timer_that_clears_another,), "whether a timer is due"),
    ],
)
def test_a_mark_gives_the_cause_of_its_race(program, reason):
    clock = VirtualClock()
    marks = [step.race for step in jsloop.trace(*program, clock=clock, echo=False).steps]
    assert any(marks) == bool(reason) == (len(jsloop.explore(*program, runs=60)) > 1)
    assert any(reason in mark for mark in marks)


@pytest.mark.slow
def test_a_race_of_threads_is_marked_on_the_real_clock_too():
    async def main():
        gate = threading.Event()  # or a job might end before its task has paused

        async def work(name):
            await asyncio.to_thread(gate.wait)
            print(name)

        async def open_gate():
            gate.set()

        await asyncio.gather(work("a"), work("b"), open_gate())

    steps = jsloop.trace(main, echo=False).steps
    assert any("the work outside the loop" in step.race for step in steps)


def test_a_stall_is_a_step_and_leaves_the_other_steps_as_they_are():
    async def main():
        await asyncio.gather(*(asyncio.sleep(delay) for delay in (1, 2)), nap())

    async def nap():
        await asyncio.sleep(3)

    def steps_under(seed):
        steps = jsloop.trace(main, clock=VirtualClock(seed=seed)).steps
        return [(step.kind, step.callback, step.place) for step in steps]

    runs = [*map(steps_under, range(8))]
    assert any(kind == "stall" for run in runs for kind, _, _ in run)
    assert all([step for step in run if step[0] != "stall"] == runs[0] for run in runs)
