"""Recording a generated program that has a probe after every statement.

The probe reads the real frames, the scheduler's real queues and the real promises, and then
prints. So the step of that print has to agree with what the probe saw.
"""

import ast
import os
import sys
import traceback
from typing import NamedTuple

import pytest

import jsloop
from jsloop.host import current
from jsloop.kernel import outcome_of, owner_of_code
from jsloop.teach.trace import trace_script
from jsloop.teach.trace.explain import replay
from jsloop.teach.trace.record import sources
from jsloop.teach.trace.record.promises import Promises

DRIVER = """
import builtins, jsloop
jsloop.set_timeout(lambda: None, 500)
main(builtins.probe.log, builtins.probe.spin)
"""


class AddProbes(ast.NodeTransformer):
    def visit_FunctionDef(self, node):
        self.generic_visit(node)
        probe = ast.parse("log(0)").body[0]
        node.body = [each for statement in node.body for each in (statement, probe)]
        return node

    visit_AsyncFunctionDef = visit_FunctionDef  # noqa: N815


class Sighting(NamedTuple):
    stack: list  # the line and the function of each frame
    queues: dict  # the place that scheduled each job
    promises: list  # the state of each that the program was given
    text: str


class Probe:
    def __init__(self, file, clock):
        self.file, self.spin = file, clock.spin
        self.sightings = []
        self.promises = []

    def log(self, number, value=None):
        stack = [
            (line, self.name_of(frame.f_code))
            for frame, line in traceback.walk_stack(sys._getframe())
            if frame.f_code.co_filename == self.file
        ]
        states = [each and outcome_of(each)[0] for each in self.promises]
        text = f"{number}" + ("\n" if len(self.sightings) % 3 else " ")
        self.sightings.append(Sighting(stack[::-1], self.queues(), states, text))
        sys.stdout.write(text)

    def name_of(self, code):
        names = {"<module>": os.path.basename(self.file), "<lambda>": "lambda"}
        return names.get(code.co_name, code.co_name)

    def queues(self):
        loop = current()
        tasks = (*loop.tasks.continuations.values(), *loop.tasks.posted.values())
        queues = {
            each.name: [*each] for each in (loop.ticks, loop.microtasks, *loop.phases, *tasks)
        }
        for name, delayed in loop.tasks.delayed.items():
            queues[name] = sorted([*queues[name], *delayed], key=lambda job: job.order)
        queues["timers"] = [*loop.timers]
        queues["frame"] = [*loop.frames.batch, *loop.frames.requests]
        queues["idle"] = [*loop.idle.requests]
        return {
            name: [job.subject().place for job in jobs if not job.subject().is_cancelled]
            for name, jobs in queues.items()
        }


def probed(program, path, clock):
    """The recording, and all that the probes saw."""
    return _record(ast.unparse(AddProbes().visit(ast.parse(program.py))), program.mode, path, clock)


def record_unprobed(program, path):
    return _record(program.py, program.mode, path, jsloop.VirtualClock())[0]


def _record(source, mode, path, clock):
    path.write_text(source + DRIVER, "utf-8")
    probe, add = Probe(str(path), clock), Promises.add

    def keep_promise(self, promise, api, call):
        facts = add(self, promise, api, call)
        if facts:  # a library's function may hand out another promise than the first that it makes
            probe.promises.append(None if call.library else promise)
        return facts

    def owner(code, namespace):  # so that the probe is on no stack
        return "library" if namespace is globals() else owner_of_code(code, namespace)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("builtins.probe", probe, raising=False)
        patch.setattr(Promises, "add", keep_promise)
        patch.setattr(replay, "find_races", lambda *_: {})  # slow, and tested on its own
        patch.setattr(sources, "owner_of_code", owner)
        return trace_script(path, mode=mode, clock=clock, echo=False), probe.sightings


def queue_at(recording, step, name):
    return [
        stay
        for stay in recording.stays
        if stay.queue == name and stay.since <= step.index < (stay.until or sys.maxsize)
    ]


def is_in(place, file):
    return place is not None and place.file == file
