"""`explore=N`: trying a test under one seed after another, and saying how to replay a failure.

All runs but one are quiet. pytest itself makes the last, under the seed that failed if one did, so
that its report, the debugger and other plugins see one ordinary test.
"""

import shlex
from dataclasses import dataclass
from typing import Any

import pytest
from _pytest.runner import runtestprotocol

_search = pytest.StashKey["_Search"]()
time_limit = pytest.StashKey[Any]()  # pytest-timeout's settings for the test


@dataclass
class _Search:
    seed: int
    runs: int = 1
    is_quiet: bool = False
    has_failed: bool = False
    report: pytest.TestReport | None = None  # of the quiet run that failed


def seed_of(item: pytest.Item) -> int | None:
    search = item.stash.get(_search, None)
    return None if search is None else search.seed


def is_searching(item: pytest.Item) -> bool:
    return _search in item.stash and item.stash[_search].is_quiet


def choose_seed(item: Any, runs: int) -> None:
    given = item.config.getoption("jsloop_seed")
    if given is not None or runs:
        search = item.stash[_search] = _Search(given or 0)
        while given is None and search.runs < runs:
            # With its own parent next, only the test's own fixtures are torn down.
            search.is_quiet = True
            reports = runtestprotocol(item, log=False, nextitem=item.parent)
            search.is_quiet = False
            _make_fresh(item)
            _restart_time_limit(item)
            if search.has_failed or any(report.skipped for report in reports):
                search.report = next((report for report in reports if report.failed), None)
                search.has_failed = False
                return
            search.seed, search.runs = search.seed + 1, search.runs + 1


def note_phase(item: pytest.Item, call: pytest.CallInfo[None], report: pytest.TestReport) -> None:
    search = item.stash.get(_search, None)
    if search is None:
        return
    if call.excinfo is not None and not call.excinfo.errisinstance(pytest.skip.Exception):
        search.has_failed = True
        add_advice(report, f"It fails under seed {search.seed}. Replay it:\n{_command(item)}")
    elif search.report is not None and search.report.when == call.when and not search.has_failed:
        report.outcome, report.longrepr = "failed", search.report.longrepr
        add_advice(report, "A second run under that seed passed, so something else varies too.")


def add_advice(report: pytest.TestReport, text: str) -> None:
    if hasattr(report.longrepr, "addsection"):
        report.longrepr.addsection("jsloop", text)  # type: ignore[union-attr]


def _command(item: Any) -> str:
    test = item.config.cwd_relative_nodeid(item.nodeid)
    return shlex.join(["pytest", test, "--jsloop-seed", str(seed_of(item))])


def _restart_time_limit(item: Any) -> None:
    """A limit is meant for one run, and not for all of them together."""
    settings = item.stash.get(time_limit, None)
    if settings is not None and not settings.func_only:
        item.ihook.pytest_timeout_cancel_timer(item=item)
        item.ihook.pytest_timeout_set_timer(item=item, settings=settings)


def _make_fresh(item: Any) -> None:
    """Forget a run's output, and its instance of the test's class."""
    item._report_sections.clear()
    if item.cls is not None:
        del item._instance
        item._obj = None
