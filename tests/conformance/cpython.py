"""CPython's `test_asyncio`, from the running interpreter's `test` package, on both backends."""

import asyncio
import importlib.util
import re
import sys

from conformance.comparison import BARE, Case, compare, tests_in

# The other modules test CPython's own classes on mocks, or Windows, and make no real loop.
MODULES = """
    buffered_proto context events futures2 locks queues runners sendfile server sock_lowlevel ssl
    sslproto streams subprocess taskgroups tasks threads timeouts unix_events waitfor
""".split()  # noqa: SIM905
# These mock the host, or repeat their neighbours with another selector or mix of task classes.
NOT_FOR_US = re.compile(
    r"\.(Select|Poll)EventLoopTests|\.(Unix\w+PipeTransport|\w+ChildWatcher|\w*Policy|Handle)Tests"
    r"|\.(\w*Subclass\w*|CTask_PyFuture_|PyTask_CFuture_)Tests"
)

EXPLAINED = {
    "asyncio:*.SelectorEventLoopSignalTests.test_add_signal_handler": (
        "the loop's private table holds the handler inside the wrapper that runs its checkpoint"
    ),
    "asyncio:*.PyFutureTests.test_task_exc_handler_correct_context": (
        "a failed task of asyncio's pure-Python class is freed only by the next collection"
    ),
}


def adapt(test, contender, new_loop):
    from test.test_asyncio import utils

    asyncio.SelectorEventLoop = new_loop
    asyncio.unix_events._UnixDefaultEventLoopPolicy._loop_factory = staticmethod(new_loop)
    if ".test_runners." in test.id():
        test.new_loop = lambda: _noting_shutdown(new_loop())
    if contender.backend == "uvloop":  # the suite's own looks at fields that uvloop does not have
        utils.TestCase.close_loop = staticmethod(_close)


def _noting_shutdown(loop):
    """The runners' tests expect this of a loop, which they would otherwise mock."""
    shutdown_asyncgens = loop.shutdown_asyncgens

    async def noted():
        loop.shutdown_ag_run = True
        await shutdown_asyncgens()

    loop.shutdown_ag_run, loop.shutdown_asyncgens = False, noted
    return loop


def _close(loop):
    if not loop.is_closed():
        loop.run_until_complete(loop.shutdown_default_executor())
    loop.close()


def main() -> int:
    if not (importlib.util.find_spec("test") and importlib.util.find_spec("test.test_asyncio")):
        sys.exit(
            "This Python was built without test.test_asyncio. Use one from pyenv or python.org, "
            "or install your distribution's package, such as Debian's libpython3.15-testsuite."
        )
    tests = tests_in(f"test.test_asyncio.test_{name}" for name in MODULES)
    wanted = [test for test in tests if not NOT_FOR_US.search(test.id())]
    cases = [Case(test, backend) for backend in BARE for test in wanted]
    return compare("CPython's test_asyncio", cases, adapt, EXPLAINED)


if __name__ == "__main__":
    sys.exit(main())
