"""The reason that each callback is given, and which orders are called races."""

import pytest

import jsloop
from jsloop import Promise, next_tick, queue_microtask, set_immediate, set_timeout

from support import spin


def printed_by(main, **options):
    options.setdefault("clock", jsloop.VirtualClock())
    return {line.text: line for line in jsloop.trace(main, echo=False, **options).printed}


def test_a_timer_names_what_went_first():
    def main():
        set_timeout(print, 0, "timer")
        queue_microtask(print, "a")
        queue_microtask(print, "b")

    lines = printed_by(main)
    assert lines["timer"].why == (
        "The timer `print('timer')` had next to no delay, but it is a task, "
        "so the rest of `main` and two microtasks had to run first."
    )
    assert lines["a"].why == (
        "The microtask `print('a')` runs as soon as the call stack is empty; "
        "microtasks go before any task, so the timer `print('timer')` waits."
    )


def test_a_timer_is_not_held_up_by_what_ran_before_it_was_due():
    def main():
        set_timeout(print, 20, "timer")
        queue_microtask(print, "a")

    assert printed_by(main)["timer"].why == (
        "The timer `print('timer')` runs: its 20 ms are up, and nothing is ahead of it."
    )


def test_a_late_timer_blames_the_callback_that_blocked():
    def main():
        set_timeout(print, 20, "timer")
        spin(40)

    why = printed_by(main, clock=None)["timer"].why
    assert "was due after 20 ms, but the rest of `main` had to run first, which makes it" in why


def test_ticks_and_microtasks_explain_each_other():
    def main():
        queue_microtask(next_tick, print, "late tick")
        next_tick(print, "tick")

    lines = printed_by(main)
    assert "ticks go before microtasks" in lines["tick"].why
    assert "a tick waits for the microtask queue to empty" in lines["late tick"].why


def test_a_change_of_priority_is_a_step_and_a_reason():
    def main():
        controller = jsloop.TaskController("background")
        jsloop.scheduler.post_task(lambda: print("plain"))
        jsloop.scheduler.post_task(lambda: print("raised"), signal=controller.signal)
        controller.set_priority("user-blocking")

    recording = jsloop.trace(main, mode="browser", echo=False)
    assert "it is user-blocking, which outranks the user-visible task" in recording.printed[0].why
    assert sum("Its priority has changed" in step.sentence for step in recording.steps) == 1


def test_a_skipped_handler_and_an_unhandled_rejection_are_explained():
    def handler():
        pass

    def main():
        Promise.reject("no").then(handler)

    sentences = [step.sentence for step in jsloop.trace(main, echo=False).steps]
    assert any("`handler` is not called for a rejection" in each for each in sentences)
    assert sentences[-1] == (
        "Nothing handles a promise's rejection with `'no'`, and that ends the program."
    )


def test_a_process_listener_is_explained_by_its_event():
    def main():
        jsloop.process.on("unhandled_rejection", lambda reason: print(reason))
        jsloop.process.on("exit", lambda: print("bye"))
        Promise.reject("no")

    lines = printed_by(main)
    assert "a rejected promise still has no handler" in lines["no"].why
    assert lines["bye"].why.startswith("The program is ending")


def timer_and_immediate():
    set_timeout(print, 0, "timer")
    set_immediate(print, "immediate")


def timers(*delays):
    return lambda: [set_timeout(print, delay, delay) for delay in delays]


def timer_and_frame():
    set_timeout(print, 5, "timer")
    jsloop.request_animation_frame(lambda: print("frame"))


@pytest.mark.parametrize(
    ("main", "mode", "is_race"),
    [
        pytest.param(timer_and_immediate, "node", True, id="from the script"),
        pytest.param(lambda: set_immediate(timer_and_immediate), "node", True, id="from check"),
        pytest.param(lambda: set_timeout(timer_and_immediate), "node", False, id="from a timer"),
        pytest.param(
            lambda: jsloop.fs.read_file(__file__, timer_and_immediate), "node", False, id="from I/O"
        ),
        pytest.param(timer_and_immediate, "browser", False, id="one queue in the browser"),
        pytest.param(timers(2, 1), "node", True, id="a shorter timer set just after"),
        pytest.param(timers(1, 2), "node", False, id="a shorter timer set first"),
        pytest.param(timers(5, 5), "node", False, id="equal timers"),
        pytest.param(timers(1000, 0), "node", False, id="timers far apart"),
        pytest.param(timer_and_frame, "browser", True, id="a timer within a frame"),
    ],
)
def test_races_are_marked_and_certain_orders_are_not(main, mode, is_race):
    lines = printed_by(main, mode=mode).values()
    assert any("this is a race" in line.race for line in lines) == is_race
