"""The pytest plugin: `@pytest.mark.jsloop` and the `js_clock` fixture, on pytest-asyncio.

Every pytest run in the environment loads this, so each hook leaves other tests alone.
"""

from collections.abc import Generator, Iterator
from typing import Any

import pytest

import jsloop
from jsloop.host import scheduler_of
from jsloop.pytest_plugin import seeds, traces, wiring
from jsloop.pytest_plugin.observer import LoopObserver

LEFTOVERS = "jsloop timers left running"
_observer = pytest.StashKey[LoopObserver]()


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini(
        "jsloop_fail_on_leftovers",
        "fail a jsloop test that leaves timers running, instead of only naming them",
        type="bool",
    )
    group = parser.getgroup("jsloop")
    group.addoption(
        "--jsloop-seed", type=int, metavar="N", help="run jsloop's tests under this seed alone"
    )
    group.addoption(
        "--jsloop-trace", metavar="DIR", help="write the viewer's page for each test that fails"
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "jsloop(mode='node', backend=None, virtual_time=False, patch_time=False, explore=0): "
        "run an async test on JavaScript's event loop",
    )


@pytest.fixture
def js_clock(request: pytest.FixtureRequest) -> jsloop.VirtualClock:
    """The virtual clock of the test's loop. It is manual, unless the marker has `virtual_time`."""
    if wiring.is_ours(request.node):
        runner = request.getfixturevalue(wiring.runner_name(request.node))
        clock = scheduler_of(runner.get_loop()).clock
        if isinstance(clock, jsloop.VirtualClock):
            return clock
    pytest.fail("js_clock has to be an argument of an async test or of its fixtures", False)


@pytest.hookimpl(wrapper=True)
def pytest_generate_tests(metafunc: pytest.Metafunc) -> Generator[None, Any, Any]:
    if not wiring.adopt(metafunc.definition):
        return (yield)
    with wiring.offering_our_loop(metafunc.definition):
        return (yield)


@pytest.hookimpl(wrapper=True, trylast=True)  # innermost, so that pytest-asyncio sees the marks
def pytest_pycollect_makeitem() -> Generator[None, Any, Any]:
    made = yield
    for item in made if isinstance(made, list) else [made]:
        if isinstance(item, pytest.Function):
            wiring.adopt(item)
    return made


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_protocol(item: pytest.Item) -> None:
    if wiring.is_ours(item):
        seeds.choose_seed(item, wiring.runs_wanted(item))


@pytest.hookimpl(optionalhook=True, tryfirst=True)
def pytest_timeout_set_timer(item: pytest.Item, settings: object) -> None:
    if wiring.is_ours(item):
        item.stash[seeds.time_limit] = settings


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, Any, Any]:
    report = yield
    seeds.note_phase(item, call, report)
    traces.note_phase(item, report)
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup(item: pytest.Item) -> Generator[None, Any, Any]:
    __tracebackhide__ = True
    if wiring.is_ours(item):
        wiring.prepare(item)
    return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_fixture_setup(
    fixturedef: pytest.FixtureDef[Any], request: pytest.FixtureRequest
) -> Generator[None, Any, Any]:
    __tracebackhide__ = True
    if fixturedef.argname != wiring.OWN_RUNNER or not wiring.is_ours(request.node):
        return (yield)
    with wiring.on_our_loop(fixturedef, request.node):
        return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Function) -> Generator[None, Any, Any]:
    __tracebackhide__ = True
    if not wiring.is_ours(item):
        return (yield)
    runner: Any = item.funcargs[wiring.runner_name(item)]
    scheduler = scheduler_of(runner.get_loop())
    observer = item.stash[_observer] = scheduler.service(LoopObserver)
    with traces.recording(item, scheduler):
        return (yield from observer.watch_test(runner))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_teardown(item: pytest.Item) -> Generator[None, Any, Any]:
    __tracebackhide__ = True
    if _observer not in item.stash:
        return (yield)
    observer = item.stash[_observer]
    del item.stash[_observer]  # pytest keeps its items to the end, and need not keep their loops
    with observer.watching_a_teardown():
        result = yield
    if leftovers := "\n".join(observer.take_leftovers()):
        if item.config.getini("jsloop_fail_on_leftovers"):
            pytest.fail(f"the test left timers running:\n{leftovers}", pytrace=False)
        item.add_report_section("teardown", LEFTOVERS, leftovers)  # reports also cross xdist
    return result


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter) -> None:
    lines = list(_leftover_lines(terminalreporter))
    if lines:
        terminalreporter.section(LEFTOVERS, yellow=True)
        terminalreporter.line("\n".join(lines))


def _leftover_lines(reporter: pytest.TerminalReporter) -> Iterator[str]:
    for report in reporter.stats.get("", ()):  # where teardowns that pass are filed
        for _, text in report.get_sections(f"Captured {LEFTOVERS}"):
            yield report.nodeid
            yield from (f"  {line}" for line in text.splitlines())
