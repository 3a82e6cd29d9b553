"""Where the outside suites are kept: fetched once by package name, and never in the checkout."""

import os
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "jsloop-conformance"


def fetched(name: str, command: Callable[[Path], list]) -> Path:
    """The folder `name`, which `command(folder)` fills unless an earlier run has."""
    folder = CACHE / name
    if not folder.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        # Renamed only when complete, so that an interrupted download is not taken for the suite.
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            partial = Path(scratch) / name
            partial.mkdir()
            subprocess.run(command(partial), check=True, stdout=subprocess.DEVNULL)
            partial.rename(folder)
    return folder
