import functools

import pytest

import jsloop


@pytest.fixture
def clock():
    return jsloop.VirtualClock()


@pytest.fixture
def page(run, clock):
    """Runs a program in browser mode, on virtual time."""
    return functools.partial(run, mode="browser", clock=clock)


@pytest.fixture
def block(clock):
    """Lets milliseconds pass inside a callback, as blocking work does."""

    def block(milliseconds):
        clock._time += round(milliseconds * 1_000_000)

    return block


@pytest.fixture
def stamp(log):
    """Logs the time."""
    return lambda: log(round(jsloop.performance.now(), 1))
