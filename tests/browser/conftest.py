import functools

import pytest

import jsloop


@pytest.fixture
def page(run_virtual):
    """Runs a program in browser mode, on virtual time."""
    return functools.partial(run_virtual, mode="browser")


@pytest.fixture
def stamp(log):
    """Logs the time."""
    return lambda: log(round(jsloop.performance.now(), 1))
