"""Helpers that tests in every folder may import."""

import subprocess
import sys
import textwrap
import time

import pytest

from jsloop.core.scheduler import current

BACKENDS = ["asyncio"] if sys.platform == "win32" else ["uvloop", "asyncio"]

in_both_modes = pytest.mark.parametrize("mode", ["node", "browser"])


def spin(milliseconds):
    """Block the loop for at least this long, in real time."""
    end = time.perf_counter() + milliseconds / 1000
    while time.perf_counter() < end:
        pass


def block(milliseconds):
    """What `spin` does, in virtual time."""
    current().clock.spin(milliseconds)


def write_script(folder, source, name="script.py"):
    path = folder / name
    path.write_text(textwrap.dedent(source), encoding="utf-8")
    return path


def python(*args, **options):
    """Run a fresh interpreter, with warnings as errors, and return how it ended."""
    command = [sys.executable, "-W", "error", *map(str, args)]
    return subprocess.run(command, capture_output=True, encoding="utf-8", timeout=100, **options)


def cli(*args, **options):
    return python("-m", "jsloop", *args, **options)
