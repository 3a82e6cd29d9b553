"""A recording of any generated program, against what the run itself had at each point."""

import itertools
import re

import pytest
from differential.generator import FAMILIES, generate
from teach.probes import is_in, probed, queue_at, record_unprobed

import jsloop

pytestmark = pytest.mark.slow

PROGRAMS = 3  # of each family; every third runs under a seed
CHECKPOINT = ("ticks", "microtasks")


def check_probes(recording, sightings):
    file = next(iter(recording.sources))
    writes = [write for write in recording.writes if write.stream == "stdout"]
    assert [write.text for write in writes] == [each.text for each in sightings]
    for write, seen in zip(writes, sightings, strict=True):
        step = recording.steps[write.step]
        assert [
            (place.line, re.split("[ :]", place.function)[0]) for place in step.stack
        ] == seen.stack
        for name, places in seen.queues.items():
            drawn = [stay.place and stay.place.line for stay in queue_at(recording, step, name)]
            real = [place.line for place in places if is_in(place, file)]
            if name in CHECKPOINT:
                pairs = zip(drawn, places, strict=True)
                assert all(line == each.line for line, each in pairs if is_in(each, file)), step
            elif name == "timers":  # they have no order until they are due
                drawn += (stay.place.line for stay in queue_at(recording, step, "due"))
                assert set(real) <= set(drawn), step
                assert len(drawn) <= len(places) + (recording.mode == "node"), step
            elif name == "close":  # a stack, which is turned over when its phase begins
                assert len(drawn) <= len(places), step
            else:  # of these, jsloop's own are left out
                assert [line for line in drawn if line in real] == real, (step, name)
                assert len(drawn) <= len(places), (step, name)
        for life, state in zip(recording.promises, seen.promises, strict=False):
            is_settled = life.settled is not None and life.settled <= step.index
            assert life.made <= step.index
            assert state in (None, life.state if is_settled else "pending"), (step, life)


def check_steps(recording):
    """Each step follows from the one before, and says nothing that the next belies."""
    moving_on = None
    for before, step in itertools.pairwise(recording.steps):
        assert not step.in_library, step  # every callback here is the program's own
        if step.kind == "call" and before.kind in ("print", "call", "return"):
            assert len(step.stack) <= len(before.stack) + 1, step
        if step.kind == "end":
            is_empty = not any(queue_at(recording, step, each) for each in CHECKPOINT)
            assert ("no microtask is queued" in step.sentence) == is_empty
            moving_on = step if "moves on" in step.sentence else None
        elif step.kind == "start" and step.queue:
            waiting = [stay.job for stay in queue_at(recording, before, step.queue)]
            if step.queue in ("timers", "due", "close"):
                assert step.job in waiting, step
            else:
                assert (waiting.index(step.job) > 0) == (" goes ahead of the " in step.sentence)
            assert not (moving_on and step.queue in CHECKPOINT), moving_on
            assert not (step.stack and "is not called" in step.sentence)
        if step.kind in ("start", "wait"):
            moving_on = None


@pytest.mark.parametrize("family", FAMILIES)
def test_each_step_shows_the_stack_the_queues_and_the_output_of_the_run(family, tmp_path):
    for number, program in enumerate(generate(family, PROGRAMS, "trace"), 1):
        seed = number if number % 3 == 0 else None
        path = tmp_path / f"program{number}.py"
        recording, sightings = probed(program, path, jsloop.VirtualClock(seed=seed))
        assert sightings
        check_probes(recording, sightings)
        check_steps(recording)
    check_steps(record_unprobed(program, tmp_path / "plain.py"))
