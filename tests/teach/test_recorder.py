"""What a recording holds, and that making it leaves the program as it was."""

import asyncio
import contextlib
import itertools
import socket
import sys
import threading
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jsloop
from jsloop import Promise, queue_microtask, set_immediate, set_timeout
from jsloop.teach.trace import trace_script
from jsloop.teach.trace.record.sources import Sources

from support import in_both_modes, spin, write_script


@pytest.fixture
def record(backend):
    def record(main, *args, **options):
        options = {"clock": jsloop.VirtualClock(), "echo": False, **options}
        return jsloop.trace(main, *args, backend=backend, **options)

    return record


def steps_of(recording, kind):
    return [step for step in recording.steps if step.kind == kind]


def queues_at(recording, step):
    queues = {}
    for stay in recording.stays:
        if stay.since <= step.index and (stay.until is None or step.index < stay.until):
            queues.setdefault(stay.queue, []).append(stay.callback)
    return queues


def after_await(awaitable):
    @jsloop.async_function
    async def resume(callback):
        await awaitable()
        callback()

    return resume


SCHEDULERS = [
    queue_microtask,
    jsloop.next_tick,
    set_immediate,
    set_timeout,
    jsloop.request_animation_frame,
    jsloop.request_idle_callback,
    lambda fn: set_timeout(fn, 5),
    lambda fn: set_timeout(fn, 3).refresh(),
    lambda fn: jsloop.clear_timeout(set_timeout(fn, 2)),
    lambda fn: jsloop.clear_immediate(set_immediate(fn)),
    lambda fn: Promise.resolve().then(fn),
    lambda fn: Promise.reject(1).then(fn).catch(fn),
    lambda fn: Promise.resolve().then(lambda: Promise.resolve()).finally_(fn),
    lambda fn: Promise.all([jsloop.sleep(2), 1]).then(fn),
    lambda fn: jsloop.scheduler.post_task(fn, priority="background"),
    lambda fn: jsloop.scheduler.post_task(fn, priority="user-blocking", delay=2),
    lambda fn: asyncio.get_running_loop().call_soon(fn),
    lambda fn: asyncio.get_running_loop().call_later(0.002, fn),
    after_await(Promise.resolve),
    after_await(lambda: asyncio.sleep(0)),
    after_await(lambda: jsloop.scheduler.yield_()),
]
programs = st.recursive(
    st.just([]),
    lambda body: st.lists(st.tuples(st.integers(0, len(SCHEDULERS) - 1), body), max_size=5),
    max_leaves=15,
)


def interpret(program, emit, path=()):
    emit(f"{path} at {jsloop.performance.now()}")
    for position, (choice, body) in enumerate(program):
        SCHEDULERS[choice](lambda *_, b=body, p=(*path, position): interpret(b, emit, p))


@pytest.mark.slow
@in_both_modes
@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(program=programs)
def test_any_program_is_recorded_in_its_own_order_and_as_its_queues_predict(mode, program):
    plain = []
    jsloop.run(interpret, program, plain.append, mode=mode, clock=jsloop.VirtualClock())
    recording = jsloop.trace(
        interpret, program, print, mode=mode, clock=jsloop.VirtualClock(), echo=False
    )
    assert recording.output.splitlines() == plain
    assert queues_at(recording, recording.steps[-1]) == {}
    assert all(step.sentence.endswith(".") for step in recording.steps)
    for step in steps_of(recording, "start")[1:]:
        before = queues_at(recording, recording.steps[step.index - 1])
        if step.queue in ("due", "timers"):
            assert step.callback in before[step.queue]
        else:
            assert step.callback == before[step.queue][0]
        if step.queue not in ("ticks", "microtasks"):
            assert not {"ticks", "microtasks"} & set(before)


@pytest.mark.slow
def test_a_slow_recorder_makes_no_timer_come_due(record, monkeypatch):
    stack = Sources.stack
    monkeypatch.setattr(Sources, "stack", lambda *args: time.sleep(0.02) or stack(*args))

    def main():
        set_timeout(print, 150, "timer")
        for _ in range(5):
            queue_microtask(lambda: None)
        set_immediate(print, "immediate")

    assert record(main, clock=None).output == "immediate\ntimer\n"


def spin_on_performance(milliseconds):
    end = jsloop.performance.now() + milliseconds
    while jsloop.performance.now() < end:
        pass


def spin_through_a_helper(milliseconds):
    def now():
        return time.monotonic() * 1000

    end = now() + milliseconds
    while now() < end:
        pass


@pytest.mark.slow
@pytest.mark.parametrize("block", [spin, spin_on_performance, spin_through_a_helper])
def test_a_busy_loop_is_one_step_and_its_time_counts(record, block):
    def main():
        set_timeout(print, 100, "timer")
        set_immediate(print, "immediate")
        block(100)

    recording = record(main, clock=None)
    assert recording.output == "timer\nimmediate\n"
    (busy,) = [step for step in steps_of(recording, "busy") if "This loop" in step.sentence]
    assert "while " in recording.sources[busy.place.file].splitlines()[busy.place.line - 1]
    assert busy.time >= 100
    assert len(recording.steps) < 25
    assert not any(step.race for step in recording.steps)


def test_a_short_wait_for_the_wall_clock_counts_although_the_recorder_took_most_of_it(record):
    def main():
        set_timeout(print, 2, "timer")
        set_immediate(print, "immediate")
        spin(2)

    assert record(main, clock=None).output == "timer\nimmediate\n"


def test_tracing_resumes_after_a_folded_loop(record):
    def double(number):
        return 2 * number

    def report(total):
        print(total)

    def main():
        total = 0
        for number in range(10_000):
            total += double(number)
        print("summed")
        report(total)

    kinds = [step.kind for step in record(main).steps]
    assert kinds == ["start", "busy", "print", "call", "print", "return", "end", "exit"]


def test_steps_have_the_users_call_stack_and_lines(record):
    def inner():
        print("deep")

    def outer():
        inner()

    recording = record(lambda: set_timeout(outer, 10))
    (line,) = recording.printed
    assert [(each.function, each.line) for each in line.step.stack] == [
        ("outer", outer.__code__.co_firstlineno + 1),
        ("inner", inner.__code__.co_firstlineno + 1),
    ]
    assert (line.step.phase, line.step.callback, line.step.time) == ("timers", "outer", 10)


def test_waiting_timers_are_kept_apart_from_runnable_callbacks(record):
    def main():
        set_timeout(print, 50, "late")
        set_timeout(print, 10, "a")
        set_timeout(print, 10, "b")

    recording = record(main)
    assert queues_at(recording, recording.printed[0].step) == {
        "timers": ["print('late')"],
        "due": ["print('b')"],
    }


@in_both_modes
@pytest.mark.parametrize("delay", [0, 10])
def test_an_interval_is_queued_again_until_it_is_cleared(record, mode, delay):
    def main():
        def beat():
            print("beat")
            if next(counts) == 3:
                jsloop.clear_interval(interval)

        counts = itertools.count(1)
        interval = jsloop.set_interval(beat, delay)

    recording = record(main, mode=mode)
    assert [bool(step.queue) for step in steps_of(recording, "start")[1:]] == [True] * 3
    assert queues_at(recording, recording.steps[-1]) == {}


def test_promises_are_seen_to_settle(record):
    def main():
        promise, resolve, _ = Promise.with_resolvers()
        promise.then(lambda value: 1 / value).catch(lambda: "saved")
        Promise(lambda resolve: None)
        set_timeout(resolve, 5, 0)

    assert [(each.label, each.state, each.value) for each in record(main).promises] == [
        ("Promise.with_resolvers()", "fulfilled", "0"),
        ("then(lambda value: 1 / value)", "rejected", "ZeroDivisionError('division by zero')"),
        ('catch(lambda: "saved")', "fulfilled", "'saved'"),
        ("Promise(lambda resolve: None)", "pending", ""),
    ]


def test_the_users_repr_is_never_called(record):
    class Touchy:
        def __repr__(self):
            raise AssertionError

    recording = record(lambda: queue_microtask(Promise.resolve, [Touchy()]))
    assert recording.ending == "finished"
    assert steps_of(recording, "start")[1].callback == "resolve([<Touchy>])"


def test_values_are_described_without_comparing_or_asking_them(record, log):
    class Key:
        def __lt__(self, other):
            log("compared")

    class OddError(Exception):
        args = None

    def main():
        Promise.resolve({Key(): 1, Key(): 2})
        Promise.reject(OddError("odd")).catch(bool)

    assert [each.value for each in record(main).promises][:2] == ["<dict>", "OddError('odd')"]
    assert log == []


def test_a_cancelled_asyncio_callback_leaves_its_queue(record):
    def never():
        pass

    def main():
        asyncio.get_running_loop().call_soon(never).cancel()
        print("cancelled")

    recording = record(main)
    (cancel,) = steps_of(recording, "cancel")
    assert cancel.sentence == "The asyncio callback `never` is cancelled, and will never run."
    assert queues_at(recording, recording.printed[0].step) == {}


def test_a_scripts_second_loop_starts_with_empty_queues(tmp_path):
    source = """\
        import asyncio, jsloop

        async def first():
            jsloop.set_timeout(print, 60_000, "dropped")

        async def second():
            print("second")

        asyncio.run(first())
        asyncio.run(second())
    """
    recording = trace_script(write_script(tmp_path, source), echo=False)
    assert queues_at(recording, recording.printed[0].step) == {}


def test_a_gathered_sleep_is_a_timer_and_nothing_from_outside(record):
    async def main():
        await asyncio.gather(asyncio.sleep(1))

    (wait,) = steps_of(record(main), "wait")
    assert wait.sentence.endswith("skips 1,000 ms, until the timer `asyncio.sleep` is due.")


def test_the_microtasks_of_an_aborted_sleep_have_no_name_from_its_insides(record):
    def main():
        controller = jsloop.AbortController()
        jsloop.sleep(10, signal=controller.signal).catch(bool)
        controller.abort()

    assert "<lambda>" not in record(main).timeline()


def test_an_async_callback_runs_its_first_part_in_its_own_step(record):
    async def callback():
        print("first")
        await Promise.resolve()
        print("second")

    first, second = record(lambda: set_timeout(callback, 5)).printed
    assert (first.step.queue, second.step.queue) == ("due", "microtasks")


def test_plain_asyncio_is_recorded_without_its_plumbing(record):
    async def child():
        await asyncio.sleep(1)

    async def main():
        asyncio.get_running_loop().call_soon(print, "soon")
        await asyncio.gather(child())
        return await asyncio.to_thread(int, "42")

    recording = record(main)
    names = [step.callback for step in steps_of(recording, "start")]
    assert names == ["main", "print('soon')", "child", "asyncio.sleep", "child", "main", "main"]
    assert recording.result == 42


def test_a_protocols_callbacks_are_steps(record):
    class Listener(asyncio.Protocol):
        def data_received(self, data):
            print(data.decode())

    async def main():
        near, far = socket.socketpair()
        await asyncio.get_running_loop().connect_accepted_socket(Listener, near)
        with far:
            far.send(b"hello")

    (line,) = record(main, clock=None).printed
    assert (line.step.callback, line.step.phase) == ("Listener.data_received", "poll")


@in_both_modes
def test_a_workers_message_is_a_callback_of_its_own(record, mode):
    def on_message(value):
        print(value)

    def main():
        jsloop.Worker(lambda scope: scope.post_message("hello")).on("message", on_message)

    (line,) = record(main, clock=None, mode=mode).printed
    assert (line.text, line.step.callback) == ("hello", "on_message")
    assert line.step.phase == ("poll" if mode == "node" else "task")


@in_both_modes
def test_a_ports_message_waits_in_a_queue_under_its_listeners_name(record, mode):
    def on_message(value):
        channel.port2.close()

    def main():
        nonlocal channel
        channel = jsloop.MessageChannel()
        channel.port2.on("message", on_message)
        channel.port1.post_message("hello")

    channel = None
    recording = record(main, mode=mode)
    queue = "poll" if mode == "node" else "user-visible"
    assert queues_at(recording, steps_of(recording, "end")[0]) == {queue: ["on_message"]}


def test_output_is_kept_by_line_from_both_streams_and_any_thread(record, capsys):
    async def main():
        print("one", end=" ")
        print("line\nand another")
        print("warning", file=sys.stderr)
        await asyncio.to_thread(print, "thread")
        sys.stdout.write("unfinished")

    recording = record(main, echo=True)
    assert [(line.text, line.stream) for line in recording.printed] == [
        ("one line", "stdout"),
        ("and another", "stdout"),
        ("warning", "stderr"),
        ("thread", "stdout"),
        ("unfinished", "stdout"),
    ]
    assert capsys.readouterr() == ("one line\nand another\nthread\nunfinished", "warning\n")


def test_an_error_out_of_a_generator_expression_is_not_one_out_of_a_function(record):
    def main():
        with contextlib.suppress(ZeroDivisionError):
            sum(1 / each for each in [0])
        jsloop.map_chunked(str, (1 / each for each in [0])).catch(print)

    recording = record(main)
    assert recording.output == "division by zero\n"
    assert steps_of(recording, "raise") == []


def test_a_failure_is_in_the_recording(record):
    def fail():
        raise ValueError("boom")

    def main():
        set_timeout(fail, 1)
        set_timeout(print, 5, "never")

    recording = record(main)
    assert (recording.ending, recording.exit_code) == ("failed", 1)
    assert "Scheduled by set_timeout" in recording.error.__notes__[0]
    assert recording.steps[-1].place.function == "fail"
    assert recording.steps[-1].sentence == (
        "The uncaught `ValueError('boom')` ends the program, "
        "so the timer `print('never')` never ran."
    )


@pytest.mark.parametrize("kind", ["microtask", "tick"])
def test_an_endless_chain_is_ended_and_its_victims_are_named(record, kind):
    def again():
        (queue_microtask if kind == "microtask" else jsloop.next_tick)(again)

    def main():
        set_timeout(print, 0, "starved")
        again()

    recording = record(main, max_steps=500)
    assert (recording.ending, recording.error) == ("capped", None)
    assert 400 < len(recording.steps) < 510
    assert recording.steps[-1].sentence == (
        f"Stopped at the limit of 500 steps: `again` keeps the {kind} queue from emptying, and "
        "the loop cannot move on until it is empty, which starves the timer `print('starved')`."
    )


def test_an_endless_task_is_ended_and_still_cleans_up(record, log):
    async def main():
        try:
            while True:
                await Promise.resolve()
        finally:
            log("cleaned up")

    assert record(main, max_steps=200).ending == "capped"
    assert log == ["cleaned up"]


def test_an_endless_loop_is_broken(record):
    def main():
        done = []
        set_timeout(done.append, 0, True)
        while not done:
            pass

    recording = record(main, max_block=0.1)
    assert recording.ending == "capped"
    assert recording.steps[-1].sentence == (
        "Stopped after 0.1 s in one loop: `main` does not give the loop back, "
        "which starves the timer `append(True)`."
    )


ENDLESS_LOOPS = {
    "one line": "while True: pass",
    "first line": "while True:\n    pass",
    "comprehension": "[0 for _ in iter(int, 1) if False]",
    "generator": "any(each for each in iter(int, 1))",
}


@pytest.mark.parametrize("source", ENDLESS_LOOPS.values(), ids=ENDLESS_LOOPS)
def test_an_endless_loop_of_any_form_is_broken(tmp_path, source):
    recording = trace_script(write_script(tmp_path, source), max_block=0.1)
    assert recording.steps[-1].sentence == (
        "Stopped after 0.1 s in one loop: the script does not give the loop back."
    )


def test_the_time_of_a_loop_that_sleeps_counts_from_its_start(record):
    def main():
        for _ in range(60):  # too few lines to be folded for their number
            time.sleep(0.1)

    recording = record(main, max_block=0.2)
    assert recording.ending == "capped"
    assert len(steps_of(recording, "busy")) == 1


def test_only_the_sleep_of_time_is_said_to_hold_the_thread(tmp_path):
    source = """\
        import time, types
        from time import sleep
        library = types.SimpleNamespace(sleep=sleep)  # as slow as a first call that has to import
        library.sleep(0.002)
        time.sleep(0.002)
        sleep(0.002)
    """
    recording = trace_script(write_script(tmp_path, source), clock=jsloop.VirtualClock())
    assert [step.place.line for step in steps_of(recording, "busy")] == [5, 6]


@pytest.mark.slow
def test_tracing_resumes_after_a_recursion_error(record):
    def deeper():
        print("deeper")
        deeper()

    def after():
        pass

    def main():
        with contextlib.suppress(RecursionError):
            deeper()
        set_timeout(lambda: after(), 5)

    assert steps_of(record(main), "call")[-1].place.function == "after"


def test_everything_is_put_back_afterwards(record):
    def state():
        return sys.stdout, sys.stderr, sys.gettrace(), threading.enumerate()

    before = state()
    record(spin, 5)
    assert state() == before


def test_it_works_inside_a_running_loop_which_then_goes_on(record, run):
    async def cell():
        recording = record(lambda: set_timeout(print, 5, "inner"))
        await jsloop.sleep(1)
        return recording.output

    assert asyncio.run(cell()) == run(cell) == "inner\n"


def test_bad_arguments_are_raised_and_not_recorded():
    with pytest.raises(ValueError, match="limits must be positive"):
        jsloop.trace(print, max_steps=0)
    with pytest.raises(ValueError, match="mode must be"):
        jsloop.trace(print, mode="deno")


def test_a_long_call_after_a_short_loop_is_not_taken_for_an_endless_loop(record):
    def main():
        for _ in range(1000):
            pass
        time.sleep(0.3)

    recording = record(main, max_block=0.05)
    assert recording.ending == "finished"
    (busy,) = steps_of(recording, "busy")
    assert busy.place.line == main.__code__.co_firstlineno + 3


def test_a_program_that_catches_everything_is_still_ended(record):
    def main():
        while True:
            try:
                print("again")
                print("and again")
            except BaseException:
                continue

    assert {record(main, max_steps=limit).ending for limit in (50, 51)} == {"capped"}


def test_each_callback_is_credited_with_its_part_of_a_line(record):
    def main():
        jsloop.set_timeout(lambda: print("C"))
        jsloop.queue_microtask(lambda: print("B", end=" "))
        print("A", end=" ")

    recording = record(main)
    parts = [(part.text, part.step.phase) for part in recording.printed]
    assert parts == [("A ", "script"), ("B ", "script"), ("C", "timers")]
    assert len({part.why for part in recording.printed}) == 3
    assert recording.output == "A B C\n"
