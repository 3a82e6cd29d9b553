"""`--jsloop-trace DIR`: the viewer's page for each test that fails."""

import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pytest

from jsloop.kernel import Scheduler
from jsloop.pytest_plugin.seeds import add_advice, is_searching

LONGEST_NAME = 100

_trace = pytest.StashKey[Any]()


@contextmanager
def recording(item: pytest.Item, scheduler: Scheduler) -> Iterator[None]:
    """Record the test's own run, if pages are wanted."""
    __tracebackhide__ = True
    if item.config.getoption("jsloop_trace") is None or is_searching(item):
        yield
        return
    from jsloop.teach.trace import trace_loop

    with trace_loop(scheduler, item.nodeid) as item.stash[_trace]:
        yield


def note_phase(item: pytest.Item, report: pytest.TestReport) -> None:
    if _trace not in item.stash:
        return
    if report.failed:
        page = item.config.invocation_params.dir / item.config.getoption("jsloop_trace")
        page /= _file_name(item.nodeid)
        add_advice(report, _save(item.stash[_trace], page))
    if report.failed or report.when == "teardown":
        del item.stash[_trace]


def _save(trace: Any, page: Path) -> str:
    try:
        page.parent.mkdir(parents=True, exist_ok=True)
        trace.recording.save_html(page)
    except OSError as error:  # the test's own failure matters more
        return f"Its trace cannot be written: {error}"
    return f"Its trace is in {page}"


def _file_name(test: str) -> str:
    """The checksum keeps apart the tests whose names are cut to the same text."""
    name = re.sub(r"[^\w.-]+", "-", test, flags=re.ASCII)[-LONGEST_NAME:].strip("-.")
    return f"{name}-{zlib.crc32(test.encode(errors='replace')):08x}.html"
