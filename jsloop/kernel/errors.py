"""The errors that jsloop itself raises."""

import asyncio
import reprlib
from typing import Any

# These end the program, so no callback's error handling may keep them.
STOPS = (KeyboardInterrupt, SystemExit)


class NoRunningLoopError(RuntimeError):
    """A jsloop function was called while no event loop runs in this thread."""

    def __init__(self, *args: object) -> None:
        super().__init__(
            "jsloop needs a running event loop, and this thread has none. In a server, call it "
            "from an `async def` handler, as a plain `def` one runs on another thread. At a "
            "module's top level, move the call into a function that the loop runs. In a script, "
            "start a loop with jsloop.run(main), or run the file with `jsloop run script.py`."
        )


class UnsettledError(RuntimeError):
    """The main function awaits a promise that nothing is left to settle."""


class RejectionError(Exception):
    """Carries a rejection whose `reason` is no exception, where Python needs one."""

    def __init__(self, reason: Any) -> None:
        super().__init__(reason)
        self.reason = reason

    def __str__(self) -> str:
        return f"a promise was rejected with {reprlib.repr(self.reason)}"


class Halt(SystemExit):
    """Takes a fatal error out through asyncio, which lets only `SystemExit` and Ctrl-C pass."""

    def __init__(self, error: BaseException, code: int = 1) -> None:
        super().__init__(code)
        self.error = error


class UnexpectedCancellation(asyncio.CancelledError):
    """An async function died of a cancellation that was meant for something which it awaited."""


def reason_of(error: BaseException) -> Any:
    """What a promise is rejected with when `error` is raised, unless that ends the program."""
    if isinstance(error, STOPS):
        raise error
    return error.reason if type(error) is RejectionError else error


def as_exception(reason: object) -> BaseException:
    return reason if isinstance(reason, BaseException) else RejectionError(reason)
