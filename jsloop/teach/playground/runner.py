"""What the page asks of Python: to record a program, or to find all its orders."""

from __future__ import annotations

import importlib
import json
import linecache
import os
import re
import shutil
import sys
import time
import traceback
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import Any, NotRequired, TypedDict

from jsloop.kernel import ModeName, hide_our_frames
from jsloop.teach.trace import Recording, trace_script
from jsloop.virtual import VirtualClock
from jsloop.virtual.exploring import RUNS, explore_script

FOLDER = Path("/playground")
SCRIPT = "main.py"
EXPLORING_TIME = 3  # seconds; a slow program gets fewer runs


class Request(TypedDict):
    action: str
    files: dict[str, str]
    mode: ModeName
    virtualTime: bool
    mostSteps: int
    mostLines: int
    seconds: int  # after which python.js interrupts the program
    seed: NotRequired[int]


def warm_up() -> None:
    """Import all that a run needs, so that this does not count against the first one's time."""
    with _folder_of({SCRIPT: "import jsloop\njsloop.set_timeout(print)"}):
        trace_script(SCRIPT, clock=VirtualClock(), echo=False).html()


def answer(request_text: str) -> str:
    request: Request = json.loads(request_text)
    try:
        with _folder_of(request["files"]):
            return json.dumps(
                _explore(request) if request["action"] == "explore" else _run(request)
            )
    except SyntaxError as error:
        return json.dumps({"problem": _describe(error.with_traceback(None))})
    except KeyboardInterrupt:
        text = f"Stopped after {request['seconds']} s. Does the program have an endless loop?"
        return json.dumps({"problem": {"text": text}})


def _run(request: Request) -> dict[str, object]:
    seed = request.get("seed")
    recording = trace_script(
        SCRIPT,
        mode=request["mode"],
        clock=VirtualClock(seed=seed) if request["virtualTime"] or seed is not None else None,
        max_steps=request["mostSteps"],
        echo=False,
    )
    if recording.ending == "interrupted":
        last = recording.steps[-1]
        last.sentence = last.sentence.replace("by Ctrl-C", f"after {request['seconds']} s")
    errors = "".join(each.text + each.end for each in recording.printed if each.stream == "stderr")
    return {
        "lines": _lines(recording.output, request),
        "errors": "\n".join(_lines(_without_folder(errors), request)),
        "problem": _problem(recording),
        "isCutShort": recording.ending in ("capped", "interrupted"),
        "viewer": recording.html(),
    }


def _explore(request: Request) -> dict[str, object]:
    began = time.perf_counter()
    explore_script(SCRIPT, runs=1, mode=request["mode"])
    runs = min(RUNS, max(1, int(EXPLORING_TIME / (time.perf_counter() - began + 1e-6))))
    exploration = explore_script(SCRIPT, runs=runs, mode=request["mode"])
    orders = [
        {
            "lines": _lines(each.output, request),
            "problem": None if each.error is None else _describe(each.error),
            "count": each.count,
            "seed": each.seed,
        }
        for each in exploration.outcomes
    ]
    return {"runs": exploration.runs, "usualRuns": RUNS, "orders": orders}


def _lines(output: str, request: Request) -> list[str]:
    """One more than the page shows, so that it can tell that some are left out."""
    return output.removesuffix("\n").split("\n")[: request["mostLines"] + 1] if output else []


def _problem(recording: Recording) -> dict[str, Any] | None:
    last = recording.steps[-1]
    if recording.ending == "finished":
        return None
    if recording.ending == "failed" and recording.error is not None:
        return _describe(recording.error)
    is_in_script = last.place is not None and last.place.file == str(FOLDER / SCRIPT)
    return {"text": last.sentence, "line": last.place.line if last.place and is_in_script else None}


def _describe(error: BaseException) -> dict[str, Any]:
    """The error as Python shows it, and the line of the script that it came from."""
    if isinstance(error, ModuleNotFoundError):  # Pyodide's own note tells how to install it
        error.__notes__ = ["The playground has only jsloop and Python's standard library."]
    text = _without_folder("".join(traceback.format_exception(hide_our_frames(error))))
    lines = re.findall(rf'^  File "{SCRIPT}", line (\d+)', text, re.MULTILINE)
    return {"traceback": text.rstrip(), "line": int(lines[-1]) if lines else None}


def _without_folder(text: str) -> str:
    return text.replace(f'File "{FOLDER}{os.sep}', 'File "')


@contextmanager
def _folder_of(files: dict[str, str]) -> Iterator[None]:
    """A fresh folder to work in. The next program finds neither its files nor its modules."""
    FOLDER.mkdir()
    try:
        for name, text in files.items():
            (FOLDER / name).write_text(text, "utf-8", "replace")
        linecache.clearcache()
        importlib.invalidate_caches()
        with chdir(FOLDER):
            yield
    finally:
        shutil.rmtree(FOLDER)
        for name, module in list(sys.modules.items()):
            if str(getattr(module, "__file__", "")).startswith(f"{FOLDER}{os.sep}"):
                del sys.modules[name]
