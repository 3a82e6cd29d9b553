import functools
import os
import signal
import threading

import pytest
from engines import find_node, require

import jsloop
from jsloop.program.threads import accounted_for

from support import BACKENDS

pytest_plugins = ["pytester"]

# A shell's background job ignores Ctrl-C, as would its children, and some tests send one.
signal.signal(signal.SIGINT, signal.default_int_handler)
os.environ["PYTHONIOENCODING"] = "utf-8"  # which the tests read their children's output as


@pytest.fixture(autouse=True)
def no_other_threads():
    """Any thread might settle a promise, but not the test runner's or an earlier test's."""
    accounted_for.update(set(threading.enumerate()) - {threading.main_thread()})


@pytest.fixture(params=BACKENDS)
def backend(request):
    return request.param


@pytest.fixture
def run(backend):
    """`jsloop.run` on each backend."""
    return functools.partial(jsloop.run, backend=backend)


@pytest.fixture
def run_virtual(run):
    """`jsloop.run` on each backend, on a fresh automatic virtual clock."""
    return lambda main, *args, **options: run(main, *args, clock=jsloop.VirtualClock(), **options)


@pytest.fixture
def node():
    return require(find_node(), "Node")


@pytest.fixture
def log():
    """A list that is its own `append`, so that it can be passed as a callback."""
    return Log()


class Log(list):
    def __call__(self, entry):
        self.append(entry)
