"""Errors that cross from a worker to its parent."""

from __future__ import annotations

import signal
import traceback
from typing import NamedTuple, Self

from jsloop.core.origins import hide_our_frames
from jsloop.workers.clone import pack
from jsloop.workers.parcels import DataCloneError, Packed, unpack


class WorkerError(RuntimeError):
    """A worker died, or raised an error that cannot be rebuilt in its parent."""

    def __init__(self, message: str, exit_code: int | None = None) -> None:
        super().__init__(message)
        self.exit_code = exit_code


class WorkerTraceback(Exception):  # noqa: N818 - it is only ever a `__cause__`
    """The traceback that an error had in its worker."""


class Failure(NamedTuple):
    """An error on its way, with its text in case the error itself does not make it."""

    packed: Packed | None
    summary: str
    traceback: str

    @classmethod
    def of(cls, error: BaseException) -> Self:
        report = traceback.TracebackException.from_exception(hide_our_frames(error))
        try:
            packed = pack(error, is_leaving=True, takes_closures=True)
        except DataCloneError:
            packed = None
        summary = "".join(report.format_exception_only()).strip()
        return cls(packed, summary, "".join(report.format()).rstrip())

    def rebuild(self) -> BaseException:
        try:
            error = None if self.packed is None else unpack(self.packed)
        except Exception:
            error = None
        # These two would stop or break the coroutine that awaits the error.
        if not isinstance(error, Exception) or isinstance(error, StopIteration):
            error = WorkerError(self.summary)
        error.__cause__ = WorkerTraceback(f"\n{self.traceback}")
        return error


def death(exit_code: int, was_killed: bool, when: str = "") -> WorkerError:
    if was_killed:
        how = f"was ended by signal {-exit_code} ({signal.strsignal(-exit_code)})"
    else:
        how = f"exited with code {exit_code}"
    return WorkerError(f"the worker {how} {when}".rstrip(), exit_code)
