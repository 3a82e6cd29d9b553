"""uvloop's own tests, from the source package of the installed version. It has both backends'."""

import socket
import sys
import tarfile

import uvloop
from uvloop import _testbase

from conformance.cache import fetched
from conformance.comparison import Case, compare, tests_in

# `dns` and `aiohttp` leave loopback. The others test uvloop's build, or choose their own loop.
MODULES = """
    base context executors fs_event pipes process regr1 signals sockets tcp udp unix
""".split()  # noqa: SIM905

EXPLAINED = {
    "*.test_debug_slow_timer_callbacks": "debug mode logs a slow timer as the turn that ran it",
}


def adapt(test, contender, new_loop):
    _testbase.find_free_port = _free_port
    test.new_loop = new_loop
    test.is_asyncio_loop = lambda: contender.backend == "asyncio"
    if hasattr(test, "NEW_LOOP"):
        test.NEW_LOOP = contender.source


def _free_port():
    """The suite's own counts up from 50000, so tests that run side by side would collide."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def main() -> int:
    name = f"uvloop-{uvloop.__version__}"
    download = [sys.executable, "-m", "pip", "download", "--no-deps", "--no-binary", "uvloop"]
    folder = fetched(name, lambda to: [*download, f"uvloop=={uvloop.__version__}", "--dest", to])
    with tarfile.open(folder / f"{name}.tar.gz") as archive:
        members = [member for member in archive if member.name.startswith(f"{name}/tests/")]
        archive.extractall(folder, members, filter="data")
    sys.path.insert(0, str(folder / name / "tests"))
    cases = [
        Case(test, test.implementation)
        for test in tests_in(f"test_{module}" for module in MODULES)
        if isinstance(test, _testbase.UVTestCase | _testbase.AIOTestCase)
    ]
    return compare("uvloop's tests", cases, adapt, EXPLAINED)


if __name__ == "__main__":
    sys.exit(main())
