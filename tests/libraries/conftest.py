import asyncio
import functools
import ssl

import pytest
import trustme

import jsloop


@pytest.fixture(params=["node", "browser"])
def mode(request):
    return request.param


@pytest.fixture
def loop_factory(mode, backend):
    return functools.partial(jsloop.new_event_loop, mode, backend)


@pytest.fixture
def run(mode, backend, caplog):
    """`jsloop.run` in each mode on each backend. Whatever a library logs as an error fails."""
    yield functools.partial(jsloop.run, mode=mode, backend=backend)
    assert [each.getMessage() for each in caplog.get_records("call") if each.levelno >= 40] == []


@pytest.fixture
def probe():
    return Probe()


class Probe:
    """Call it from a callback, to see what runs first when that callback is over."""

    IN_ORDER = ("microtask", "asyncio")

    def __init__(self):
        self._orders = {}

    def __call__(self, name):
        order = []
        self._orders.setdefault(name, []).append(order)
        asyncio.get_running_loop().call_soon(order.append, "asyncio")
        jsloop.queue_microtask(order.append, "microtask")

    @property
    def checkpoints(self):
        """The names after whose every call a checkpoint came first."""
        orders = self._orders.items()
        return {name for name, seen in orders if set(map(tuple, seen)) == {self.IN_ORDER}}


@pytest.fixture(scope="session")
def tls():
    """A server's context and a client's that trusts it."""
    authority = trustme.CA()
    server = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(server)
    client = ssl.create_default_context()
    authority.configure_trust(client)
    return server, client
