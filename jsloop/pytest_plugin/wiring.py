"""Getting pytest-asyncio to run one test on our loop, and no other test differently."""

import asyncio
import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import pytest

import jsloop
from jsloop.host import Backend, scheduler_of
from jsloop.kernel import ModeName
from jsloop.pytest_plugin.observer import LoopObserver
from jsloop.pytest_plugin.seeds import seed_of

# pytest-asyncio's fixtures.
FACTORY = "_asyncio_loop_factory"
OWN_RUNNER = "_function_scoped_runner"

OPTIONS = ("mode", "backend", "virtual_time", "patch_time", "explore")


class LoopFactory(NamedTuple):
    """A value, so that tests with the same settings can share a loop of a wider scope."""

    wants_clock: bool
    mode: ModeName = "node"
    backend: Backend | None = None
    virtual_time: bool = False
    patch_time: bool = False
    seed: int | None = None

    @classmethod
    def of(cls, node: Any) -> LoopFactory:
        options: dict[str, Any] = {}
        for mark in node.iter_markers("jsloop"):  # the closest first
            if mark.args or not mark.kwargs.keys() <= set(OPTIONS):
                given = ", ".join([*map(repr, mark.args), *mark.kwargs])
                problem = f"mark.jsloop takes the keywords {', '.join(OPTIONS)}, but got {given}"
                pytest.fail(f"{node.nodeid}: {problem}", pytrace=False)
            options = {**mark.kwargs, **options}
        runs = options.pop("explore", 0)
        if type(runs) is not int or runs < 0:
            problem = f"explore is a number of runs, such as 100, not {runs!r}"
            pytest.fail(f"{node.nodeid}: {problem}", pytrace=False)
        if runs and _loop_scope(node) != "function":
            problem = "explore needs a fresh loop for each run, so its loop_scope is 'function'"
            pytest.fail(f"{node.nodeid}: {problem}", pytrace=False)
        return cls("js_clock" in node.fixturenames, **options, seed=seed_of(node))

    def __call__(self) -> asyncio.AbstractEventLoop:
        clock = None
        if self.wants_clock or self.virtual_time or self.patch_time or self.seed is not None:
            is_automatic = bool(self.virtual_time) or not self.wants_clock
            clock = jsloop.VirtualClock(is_automatic, patch_time=self.patch_time, seed=self.seed)
        loop = jsloop.new_event_loop(self.mode, self.backend, clock)
        scheduler_of(loop).service(LoopObserver)
        return loop


def is_ours(node: Any) -> bool:
    """Whether this is an async test that has the marker or wants the clock."""
    if not isinstance(node, pytest.Function):
        return False
    if node.get_closest_marker("jsloop") is None and "js_clock" not in node.fixturenames:
        return False
    test = getattr(getattr(node.obj, "hypothesis", None), "inner_test", node.obj)
    return inspect.iscoroutinefunction(test)


def adopt(node: pytest.Function) -> bool:
    """Give a test of ours pytest-asyncio's marker. It shares a loop only if it asks to."""
    if not (is_ours(node) and _has_pytest_asyncio(node.config)):
        return False
    node.add_marker(pytest.mark.asyncio(loop_scope=_loop_scope(node)), append=False)
    return True


def runs_wanted(node: pytest.Item) -> int:
    """A wrong value counts as none here, and fails the test when its loop is made."""
    given = (mark.kwargs for mark in node.iter_markers("jsloop") if "explore" in mark.kwargs)
    runs = next(given, {}).get("explore")
    return runs if type(runs) is int and runs > 0 else 0


def runner_name(item: pytest.Item) -> str:
    return f"_{_loop_scope(item)}_scoped_runner"


@contextmanager
def offering_our_loop(definition: pytest.Function) -> Iterator[None]:
    """Implement the hook just while one test is collected.

    If anyone implements it, every async test has to get a factory from it; and the first
    answer wins, so a lasting one would either hide the project's own or be hidden by it.
    """

    class Offer:
        @pytest.hookimpl(tryfirst=True)
        def pytest_asyncio_loop_factories(self) -> dict[str, LoopFactory]:
            return {"jsloop": factory}

    # A test's own loop is set up from its own marks, where a wrong one fails that test alone.
    is_shared = _loop_scope(definition) != "function"
    factory = LoopFactory.of(definition) if is_shared else LoopFactory(wants_clock=False)
    offer, plugins = Offer(), definition.config.pluginmanager
    plugins.register(offer, "jsloop-loop-factory")
    try:
        yield
    finally:
        plugins.unregister(offer)


def prepare(item: Any) -> None:
    if not _has_pytest_asyncio(item.config):
        pytest.fail(
            "jsloop's async tests need pytest-asyncio 1.4 or newer: "
            "pip install 'pytest-asyncio>=1.4'",
            pytrace=False,
        )
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    if runner_name(item) == OWN_RUNNER and isinstance(parameters.get(FACTORY), LoopFactory):
        # The factory is one fixture for the whole session. A new value for it would close the
        # loops that other tests share, and their fixtures. So `on_our_loop` passes it instead.
        del parameters[FACTORY]


@contextmanager
def on_our_loop(runner_fixture: pytest.FixtureDef[Any], item: pytest.Item) -> Iterator[None]:
    make_runner: Any = runner_fixture.func

    def make_our_runner(**arguments: Any) -> Iterator[asyncio.Runner]:
        yield from make_runner(**{**arguments, FACTORY: LoopFactory.of(item)})

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(runner_fixture, "func", make_our_runner)
        yield


def _loop_scope(node: pytest.Item) -> str:
    scopes = (mark.kwargs.get("loop_scope") for mark in node.iter_markers("asyncio"))
    return next(filter(None, scopes), "function")


def _has_pytest_asyncio(config: pytest.Config) -> bool:
    hook = getattr(config.hook, "pytest_asyncio_loop_factories", None)
    return hook is not None and hook.has_spec()
