"""What the page asks of Python: to record a program, or to find all its orders.

files/python.js puts the interpreter's memory back after each answer, so that whatever a program
has changed in Python is gone before the next one.
"""

import gc
import importlib
import json
import random
import re
import shutil
import sys
import time
import traceback
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import Any, NotRequired, TypedDict

from jsloop.kernel import ModeName, UnsettledError, hide_our_frames
from jsloop.program import exit_code_of
from jsloop.teach.course.accidents import logged_errors
from jsloop.teach.playground.browser import NotInBrowserError
from jsloop.teach.trace import Recording, trace_script
from jsloop.teach.trace.record import calls
from jsloop.virtual import VirtualClock, clock
from jsloop.virtual.errors import EndlessError
from jsloop.virtual.exploring import RUNS, run_script, seeds_for
from jsloop.virtual.outcomes import Exploration

FOLDER = Path("/playground")
SCRIPT = "main.py"
EXPLORING_TIME = 3  # seconds; a slow program gets fewer runs
MOST_ORDERS = 24
ENDLESS = "Is there an endless loop, or a long wait?"

# Python is several times slower here, so it gives up sooner on what only costs time.
LINES_BEFORE_FOLDING = 60  # following a loop line by line
SPINS_BEFORE_CREEP = 10_000  # holding virtual time still for a loop that waits for it

_USUAL_PROGRAM = """\
from jsloop import Promise, EventTarget, fs, scheduler, set_timeout, sleep

set_timeout(print)
Promise.reject(ValueError())
"""


class Request(TypedDict):
    action: str
    files: dict[str, str]
    mode: ModeName
    virtualTime: bool
    mostSteps: int
    mostLines: int
    seed: NotRequired[int]
    wanted: NotRequired[list[str]]  # the lines of an order at which exploring may stop


def warm_up() -> None:
    """Import all that a usual run needs, so that no run has to. Call this once."""
    calls.LINES_BEFORE_FOLDING, clock.SPINS_BEFORE_CREEP = LINES_BEFORE_FOLDING, SPINS_BEFORE_CREEP
    with _folder_of({SCRIPT: _USUAL_PROGRAM}):
        trace_script(SCRIPT, clock=VirtualClock(), echo=False).html()
    sys.dont_write_bytecode = False  # a module that a run imports is compiled only once
    gc.collect()
    gc.freeze()


def answer(request_text: str) -> str:
    request: Request = json.loads(request_text)
    began = time.monotonic()
    random.seed()  # or every run would draw the same numbers
    try:
        return json.dumps(_explore(request) if request["action"] == "explore" else _run(request))
    except SyntaxError as error:
        return json.dumps({"problem": _describe(error.with_traceback(None))})
    except KeyboardInterrupt:  # from python.js, when the time is up
        return json.dumps({"problem": {"text": f"Stopped {_after(began)}. {ENDLESS}"}})


def _run(request: Request) -> dict[str, object]:
    seed, began = request.get("seed"), time.monotonic()
    with _folder_of(request["files"]), logged_errors() as survived:
        recording = trace_script(
            SCRIPT,
            mode=request["mode"],
            clock=VirtualClock(seed=seed) if request["virtualTime"] or seed is not None else None,
            max_steps=request["mostSteps"],
            echo=False,
        )
        if recording.ending == "interrupted":
            last = recording.steps[-1]
            last.sentence = last.sentence.replace("by Ctrl-C", _after(began))
        problem = _problem(recording, survived)
    errors = "".join(each.text for each in recording.writes if each.stream == "stderr")
    return {
        "lines": _lines(recording.output, request),
        "errors": "\n".join(_lines(_without_folder(errors), request)),
        "problem": problem,
        "isCutShort": recording.ending in ("capped", "interrupted"),
        "viewer": recording.html(),
    }


def _explore(request: Request) -> dict[str, object]:
    """As `explore_script`, but within a time, and with fresh files and modules for each run."""
    found, end = Exploration(), time.monotonic() + EXPLORING_TIME
    for seed in seeds_for(RUNS, None):
        with _folder_of(request["files"]):
            found.add(outcome := run_script(SCRIPT, (), request["mode"], None, seed))
        if isinstance(outcome.error, NotInBrowserError):  # so these are not the program's orders
            return {"problem": _describe(outcome.error)}
        if _lines(outcome.output, request) == request.get("wanted"):
            return {"isFound": True}
        if isinstance(outcome.error, EndlessError) or time.monotonic() > end:
            break
    # The first, and then those that fail, are the ones most worth showing.
    first, *others = found.outcomes
    shown = [first, *sorted(others, key=lambda each: each.error is None)][:MOST_ORDERS]
    with _folder_of(request["files"]):  # a traceback reads its lines from the files
        orders = [
            {
                "lines": _lines(each.output, request),
                "problem": None if each.error is None else _describe(each.error),
                "count": each.count,
                "seed": each.seed,
            }
            for each in shown
        ]
    return {"runs": found.runs, "usualRuns": RUNS, "count": len(found), "orders": orders}


def _after(began: float) -> str:
    return f"after {time.monotonic() - began:.0f} s"


def _lines(output: str, request: Request) -> list[str]:
    """One more than the page shows, so that it can tell that some are left out."""
    return output.removesuffix("\n").split("\n")[: request["mostLines"] + 1] if output else []


def _problem(recording: Recording, survived: list[BaseException]) -> dict[str, Any] | None:
    if recording.ending == "failed" and recording.error is not None:
        return _describe(recording.error)
    if recording.ending == "finished":
        return _describe(survived[0]) if survived else None
    last = recording.steps[-1]
    is_in_script = last.place is not None and last.place.file == str(FOLDER / SCRIPT)
    line = last.place.line if last.place and is_in_script else None
    if recording.error is not None and (stopped_at := _describe(recording.error)["line"]):
        return {
            "text": f"{last.sentence} It was on line {stopped_at}. {ENDLESS}",
            "line": stopped_at,
        }
    return {"text": last.sentence, "line": line}


def _describe(error: BaseException) -> dict[str, Any]:
    """The error as Python shows it, and the line of the script that it came from."""
    if isinstance(error, ModuleNotFoundError):  # Pyodide's own note tells how to install it
        error.__notes__ = ["The playground has only jsloop and Python's standard library."]
    text = _without_folder("".join(traceback.format_exception(hide_our_frames(error))))
    lines = re.findall(rf'^  File "{SCRIPT}", line (\d+)', text, re.MULTILINE)
    line = int(lines[-1]) if lines else None
    if isinstance(error, NotInBrowserError):
        return {"text": str(error), "line": line, "isUnsupported": True}
    if isinstance(error, SystemExit):
        return {"text": f"The program exits with code {exit_code_of(error)}.", "line": line}
    if isinstance(error, UnsettledError | EndlessError):
        return {"text": _without_folder(f"Stopped: {error}."), "line": line}
    return {"traceback": text.rstrip(), "line": line}


def _without_folder(text: str) -> str:
    return text.replace(f"{FOLDER}/", "")


@contextmanager
def _folder_of(files: dict[str, str]) -> Iterator[None]:
    """A fresh folder to work in. The next run finds neither its files nor its modules."""
    shutil.rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir()
    for name, text in files.items():
        (FOLDER / name).write_text(text, "utf-8", "replace")
        sys.modules.pop(name.removesuffix(".py"), None)
    importlib.invalidate_caches()
    with chdir(FOLDER):
        yield
