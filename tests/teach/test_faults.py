"""Runs that are easy to tell wrongly, and how a recording leads to what went wrong."""

import asyncio
import sys

import pytest
from teach.pages import record, record_shop

import jsloop
from jsloop import Promise, scheduler, set_interval, set_timeout

from support import cli, in_both_modes, write_script


def trace(main, **options):
    return jsloop.trace(main, clock=jsloop.VirtualClock(), echo=False, **options)


def frames(step):
    return [place.function for place in step.stack]


@in_both_modes
def test_the_loop_does_not_move_on_while_a_posted_task_has_its_promise_to_settle(mode):
    recording = trace(lambda: scheduler.post_task(int).then(print) and None, mode=mode)
    end = next(step for step in recording.steps if step.sentence.startswith("`int` leaves"))
    assert end.sentence.endswith("one microtask must run before any task can.")


def test_calls_are_seen_after_a_long_import_whose_generated_code_is_not_the_users(tmp_path):
    source = """\
        import linecache, dataclasses
        for name in "abcdefgh": dataclasses.make_dataclass(name, list("abcdefgh"), order=True)
        text = "def generated(): pass\\ngenerated()"
        linecache.cache["<made by a library>"] = (0, None, text.splitlines(True), "")
        exec(compile(text, "<made by a library>", "exec"), {"__name__": "library"})
        from jsloop import async_function

        @async_function
        async def main(): pass
        main()
    """
    recording = record(tmp_path, source)
    calls = [frames(step) for step in recording.steps if step.kind == "call"]
    assert calls == [["script.py", "main"]]
    assert [promise.label for promise in recording.promises] == ["main()"]


def test_a_promise_is_not_settled_during_the_calls_before_that():
    def main():
        def helper():
            pass

        resolve = Promise.with_resolvers().resolve
        helper()
        resolve(1)

    recording = trace(main)
    assert recording.steps[recording.promises[0].settled - 1].kind == "return"


@in_both_modes
def test_an_interval_that_clears_itself_has_a_step_for_that(mode):
    def main():
        def beat():
            interval.cancel()

        interval = set_interval(beat, 5)

    (step,) = [step for step in trace(main, mode=mode).steps if step.kind == "cancel"]
    assert step.sentence == "The interval `beat` is cleared, and will not run again."


def test_an_observer_whose_records_were_taken_is_not_said_to_run():
    def main():
        state, observer = jsloop.observable({}), jsloop.MutationObserver(lambda: None)
        observer.observe(state)
        state["a"] = 1
        observer.take_records()

    (step,) = [s for s in trace(main).steps if (s.kind, s.queue) == ("start", "microtasks")]
    assert "no callback is called" in step.sentence
    assert not (step.stack or step.in_library)


def test_the_lambdas_of_a_loop_are_told_apart():
    def main():
        for n in "ab":
            set_timeout(lambda n=n: n)

    names = [stay.callback for stay in trace(main).stays if stay.queue == "timers"]
    assert names == ["lambda n=n: n with n='a'", "lambda n=n: n with n='b'"]


def test_each_task_has_one_name_in_every_form():
    async def pay():
        await asyncio.sleep(0.001)

    async def main():
        await asyncio.gather(asyncio.create_task(pay(), name="rent".upper()), pay(), pay())

    recording = trace(main)
    names = ["RENT", "pay #1", "pay #2"]
    starts = [step.callback for step in recording.steps if frames(step) == ["pay"]]
    assert starts[0] == "RENT"
    assert sorted(set(starts)) == names
    for form in (recording.timeline(), recording.html(), recording.perfetto()):
        assert all(name in form for name in names)


def test_a_task_group_leads_to_the_task_that_failed_and_shows_nothing_of_jsloops():
    async def fail():
        await asyncio.sleep(0.001)
        raise KeyError

    async def main():
        async with asyncio.TaskGroup() as group:
            group.create_task(fail())

    recording = trace(main)
    assert frames(recording.steps[-1]) == ["fail"]
    starts = [step for step in recording.steps if step.kind == "start" and step.task]
    assert all(frames(step) == [step.task] for step in starts)
    assert not any(step.in_library for step in recording.steps)


def test_every_form_has_the_line_of_a_rejection_and_all_that_never_ran(tmp_path):
    recording = record_shop(tmp_path)
    *_, end, last = recording.steps
    assert (end.sentence, last.callback) == ("That microtask is done; no microtask is queued.", "")
    assert recording.where(last.place) == "store.py:5"
    assert len(recording.never_ran) == 16
    for form in (recording.timeline(), recording.perfetto()):
        assert "store.py:5" in form
        assert "print('l')" in form.partition("ends the program")[2]


def test_a_browsers_report_of_a_rejection_points_to_its_line(tmp_path):
    source = "from jsloop import *\nprocess.on('unhandled_rejection', print)\nPromise.reject(1)"
    recording = record(tmp_path, source, mode="browser")
    report = next(step for step in recording.steps if "reports a rejection" in step.sentence)
    assert report.place.line == 3


def test_what_has_run_in_part_is_not_said_never_to_have_run():
    async def main():
        set_interval(int, 2)
        set_timeout(sys.exit, 3, 1)
        await jsloop.sleep(9)

    names = {stay.callback for stay in trace(main).never_ran}
    assert names == {"the next run of int", "sleep", "the rest of main"}


@pytest.mark.slow
def test_a_module_is_traced_by_its_name_and_javascript_is_explained(tmp_path):
    (tmp_path / "tool").mkdir()
    write_script(tmp_path / "tool", "import sys; print(__package__, sys.argv[1:])", "__main__.py")
    assert "> tool ['a']" in cli("trace", "-m", "tool", "a", cwd=tmp_path).stdout
    result = cli("trace", write_script(tmp_path, "console.log(1)", "main.js"))
    assert result.returncode == 2
    assert "is not Python" in result.stderr
