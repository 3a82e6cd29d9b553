"""Helpers that tests in every folder may import."""

import os
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import psutil
import pytest

from jsloop.host import current

ON_WINDOWS = sys.platform == "win32"
BACKENDS = ["asyncio"] if ON_WINDOWS else ["uvloop", "asyncio"]
CRASHED = 0xC0000005 - 2**32 if ON_WINDOWS else -9  # an access violation, or SIGKILL

unix_only = pytest.mark.skipif(ON_WINDOWS, reason="it is about what only Unix has")
in_both_modes = pytest.mark.parametrize("mode", ["node", "browser"])


def spin(milliseconds):
    """Block the loop for at least this long, in real time."""
    end = time.perf_counter() + milliseconds / 1000
    while time.perf_counter() < end:
        pass


def block(milliseconds):
    """What `spin` does, in virtual time."""
    current().clock.spin(milliseconds)


def crash(pid=None):
    """End a process on the spot. Its exit code is then `CRASHED`."""
    os.kill(pid or os.getpid(), CRASHED if ON_WINDOWS else -CRASHED)


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def survivors_of(pids):
    deadline = time.monotonic() + 30
    while any(map(is_running, pids)) and time.monotonic() < deadline:
        time.sleep(0.01)
    return list(filter(is_running, pids))


def open_files():
    return psutil.Process().num_handles() if ON_WINDOWS else len(os.listdir("/dev/fd"))


def write_script(folder, source, name="script.py"):
    path = folder / name
    path.write_text(textwrap.dedent(source), encoding="utf-8")
    return path


def python(*args, **options):
    """Run a fresh interpreter, with warnings as errors, and return how it ended."""
    command = [sys.executable, "-W", "error", *map(str, args)]
    options.setdefault("cwd", Path(__file__).parent)  # not the checkout, whose source would win
    return subprocess.run(command, capture_output=True, encoding="utf-8", timeout=100, **options)


def cli(*args, **options):
    return python("-m", "jsloop", *args, **options)
