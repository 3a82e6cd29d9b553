"""Node's `fs.readFile` and `fs.writeFile`: a thread does the work, the poll phase tells of it."""

from __future__ import annotations

import codecs
import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, overload

from jsloop.host import Promise, current
from jsloop.kernel import Callback, Hold, Job, Scheduler, arity, require_callable
from jsloop.platform.pointers import missing_attribute

__all__ = ["read_file", "write_file"]

type FilePath = str | os.PathLike[str]

# Node opens, measures, reads and closes a file in a turn each, so the callback of a read never
# overtakes the first few links of a chain of immediates. Programs come to rely on that.
TURNS_TO_READ = 4
TURNS_TO_WRITE = 3


@overload
def read_file(path: FilePath, callback: None = None, encoding: None = None) -> Promise[bytes]: ...
@overload
def read_file(path: FilePath, callback: None = None, *, encoding: str) -> Promise[str]: ...
@overload
def read_file(path: FilePath, callback: Callback, encoding: str | None = None) -> None: ...
def read_file(path: FilePath, callback: Any = None, encoding: str | None = None) -> Any:
    """Read a whole file: its bytes, or with an `encoding` its text, line ends as they are.

    Calls `callback(error, data)`, or gives a promise if there is no callback.
    """
    file = os.fspath(path)  # not a `Path`, which would turn "" into "." and drop a last slash
    if isinstance(callback, str):
        raise TypeError(f"the second argument is the callback; write encoding={callback!r}")
    if encoding is not None and codecs.lookup(encoding).name == "utf-8":
        encoding = "utf-8-sig"  # a BOM is no text

    def read() -> bytes | str:
        with open(file, "rb") as stream:
            content = stream.read()
        return content if encoding is None else content.decode(encoding, "replace")

    return _start("fs.read_file", file, read, callback, TURNS_TO_READ, gives_data=True)


@overload
def write_file(
    path: FilePath, data: str | bytes, callback: None = None, encoding: str = "utf-8"
) -> Promise[None]: ...
@overload
def write_file(
    path: FilePath, data: str | bytes, callback: Callback, encoding: str = "utf-8"
) -> None: ...
def write_file(
    path: FilePath, data: Any, callback: Any = None, encoding: str | None = "utf-8"
) -> Any:
    """Replace a file's content. Calls `callback(error)`, or gives a promise."""
    file = os.fspath(path)
    # Converted here, so that bad data fails before the file is emptied.
    try:
        content = (
            data.encode(encoding or "utf-8") if isinstance(data, str) else bytes(memoryview(data))
        )
    except TypeError:
        raise TypeError(
            f"fs.write_file() writes text or bytes, not {type(data).__name__}"
        ) from None

    def write() -> None:
        with open(file, "wb") as stream:
            stream.write(content)

    return _start("fs.write_file", file, write, callback, TURNS_TO_WRITE, gives_data=False)


def _start(
    api: str, file: str, work: Callable[[], Any], callback: Any, turns: int, gives_data: bool
) -> Any:
    promise = None
    if callback is None:
        promise, resolve, reject = Promise.with_resolvers()

        def callback(error: Exception | None, data: Any = None) -> None:
            resolve(data) if error is None else reject(error)

    require_callable(api, callback)
    scheduler = current()
    job = Job(api, callback, ())
    scheduler.schedule_task(job)
    hold = Hold(scheduler, api, file)

    def on_done(outcome: Any) -> None:
        hold.release()
        if not (outcome.cancelled() or (scheduler.is_closing and not is_clean_up)):
            error = outcome.exception()
            args = (error, None if error else outcome.result()) if gives_data else (error,)
            job.args = args[: arity(callback)]
            _deliver(scheduler, job, turns)

    is_clean_up = scheduler.is_closing
    scheduler.clock.after_a_while(
        lambda: scheduler.loop.run_in_executor(None, work).add_done_callback(on_done)
    )
    return promise


def _deliver(scheduler: Scheduler, job: Job, turns: int) -> None:
    if turns > 1:
        job = scheduler.own_job(job.api, _deliver, scheduler, job, turns - 1)
    scheduler.post(job)


if not TYPE_CHECKING:  # or type checkers would accept any name

    def __getattr__(name: str) -> Any:
        advice = {
            "promises": "with no callback, read_file and write_file give promises",
            "readFileSync": "use pathlib.Path's read_bytes() or read_text()",
            "writeFileSync": "use pathlib.Path's write_bytes() or write_text()",
        }
        raise missing_attribute("jsloop.fs", name, __all__, advice.get(name))
