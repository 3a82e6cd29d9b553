"""What a learner is told about a wrong pick, and which orders are right, from real runs."""

import functools
import textwrap

import pytest

from jsloop.teach.course.catalogue import read_course
from jsloop.teach.course.lesson import read_lesson
from jsloop.teach.course.quiz import Quiz
from jsloop.teach.course.runs import run_lesson

pytestmark = pytest.mark.slow


@functools.cache
def run_of(name):
    return run_lesson(read_course().called(name))


def why_not(name, right, guessed):
    [line] = (line for line in run_of(name).lines if line.text == right)
    return line.why_not[guessed]


@pytest.mark.parametrize(
    ("name", "right", "guessed", "reason"),
    [
        ("timers", "start", "0 ms timer", "on line 5 is not scheduled yet"),
        ("timers", "end", "0 ms timer", "nothing can interrupt the code that is running"),
        ("timers", "0 ms timer", "2 s timer", "is not due for another 1,999 ms"),
        ("promises", "first then", "second then", "a promise that is still pending"),
        ("promises", "first then", "timer", "only when the microtask queue is empty"),
        ("after-io", "immediate", "timer", "gets to its check phase first"),
        ("animation", "shadow", "frame 2: box at 20", "never runs what it requests itself"),
        ("listeners", "user microtask 1", "user listener 2", "until the microtask queue is empty"),
        ("ticks", "tick's microtask", "microtask's tick", "a tick has to wait until"),
        ("yielding", "urgent", "job after yield", "user-blocking tasks go before user-visible"),
        ("yielding", "job after yield", "ordinary", "a task that has yielded goes ahead"),
    ],
)
def test_a_wrong_pick_is_told_what_holds_it_back_at_that_moment(name, right, guessed, reason):
    assert reason in why_not(name, right, guessed)


@pytest.mark.parametrize("name", ["node-queues", "blocking-click", "parallel-workers"])
def test_both_orders_of_a_lessons_race_are_found(name):
    first, second = (order.texts for order in run_of(name).orders)
    assert second == [*first[:-2], first[-1], first[-2]]


def right_orders(folder, source, settings=""):
    (folder / "lesson.md").write_text(f"+++\n{settings}\n+++\n# A race\n")
    (folder / "main.js").write_text("")
    (folder / "main.py").write_text("from jsloop import *\n" + textwrap.dedent(source))
    lesson = read_lesson(folder)
    run = run_lesson(lesson)
    assert Quiz(lesson, run.orders).choices
    return {" ".join(order.texts) for order in run.orders}


@pytest.mark.parametrize("settings", ["", 'race = ["timer", "immediate"]'])
def test_a_racer_takes_its_microtask_along(tmp_path, settings):
    source = """
        def timer():
            print("timer")
            queue_microtask(lambda: print("microtask"))

        set_timeout(timer)
        set_immediate(print, "immediate")
    """
    orders = {"immediate timer microtask", "timer microtask immediate"}
    assert right_orders(tmp_path, source, settings) == orders


def test_a_race_that_cannot_happen_is_not_accepted(tmp_path):
    source = "set_timeout(print, 0, 'a')\nset_timeout(print, 0, 'b')"
    assert right_orders(tmp_path, source, 'race = ["a", "b"]') == {"a b"}


def test_each_run_imports_the_lessons_own_modules_afresh(tmp_path):
    (tmp_path / "_names.py").write_text("names = ['a', 'b']")
    source = """
        from _names import names

        print(names[0])
        print(names[1])
        names.reverse()
        set_timeout(int)
        set_immediate(int)
    """
    assert right_orders(tmp_path, source, 'race = ["a", "b"]') == {"a b"}
