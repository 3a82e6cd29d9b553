"""Errors that cross from a worker to its parent."""

import traceback
from contextlib import suppress
from typing import NamedTuple, Self

from jsloop.kernel import hide_our_frames
from jsloop.workers.clone import pack
from jsloop.workers.parcels import DataCloneError, Packed, rebuild


class WorkerError(RuntimeError):
    """A worker died, or raised an error that cannot be rebuilt in its parent."""

    def __init__(self, message: str, exit_code: int | None = None) -> None:
        super().__init__(message)
        self.exit_code = exit_code


class WorkerTraceback(Exception):  # noqa: N818 - it is only ever a `__cause__`
    """The traceback that an error had in its worker."""


class Failure(NamedTuple):
    """An error on its way, with its text in case the error itself does not make it."""

    copies: list[Packed]  # with its causes and then with their text, as one may not be rebuilt
    summary: str
    traceback: str

    @classmethod
    def of(cls, error: BaseException) -> Self:
        report = traceback.TracebackException.from_exception(hide_our_frames(error))
        copies = []
        with suppress(DataCloneError):
            copies.append(pack(error, is_leaving=True, takes_closures=True))
            if error.__cause__ is not None:
                copies.append(pack(error, is_leaving=True, takes_closures=True, keeps_causes=False))
        summary = "".join(report.format_exception_only()).strip()
        return cls(copies, summary, "".join(report.format()).rstrip())

    def rebuild(self) -> BaseException:
        error = None
        for packed in self.copies:
            with suppress(DataCloneError):
                error = rebuild(packed)
                break
        # These two would stop or break the coroutine that awaits the error.
        if not isinstance(error, Exception) or isinstance(error, StopIteration):
            error = WorkerError(self.summary)
        # Not by assignment, which a frozen dataclass refuses.
        object.__setattr__(_root_cause(error), "__cause__", WorkerTraceback(f"\n{self.traceback}"))
        return error


def _root_cause(error: BaseException) -> BaseException:
    """The end of the chain of causes, short of a cycle or an inner worker's traceback."""
    seen = {id(error)}
    while (cause := error.__cause__) is not None:
        if id(cause) in seen or isinstance(cause, WorkerTraceback):
            break
        seen.add(id(error := cause))
    return error


def death(exit_code: int, how_killed: str, when: str = "") -> WorkerError:
    how = f"was ended by {how_killed}" if how_killed else f"exited with code {exit_code}"
    return WorkerError(f"the worker {how} {when}".rstrip(), exit_code)
