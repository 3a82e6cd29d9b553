"""Calling a function in a process of its own, so that no run of a script affects the next."""

import multiprocessing
import os
import signal
import sys
from collections.abc import Callable, Iterable
from multiprocessing.connection import Connection
from typing import Any

TIME_TO_EXIT = 1  # seconds, for a child that has sent its answer


class AbruptEndError(Exception):
    """The process ended without an answer."""


def call_afresh[T](
    function: Callable[..., T], *args: Any, timeout: float, preload: Iterable[str] = ()
) -> T:
    """Raises `TimeoutError` after `timeout` seconds. What the process writes itself is dropped.

    The modules that the first call names in `preload` are imported only once, where `fork` exists.
    """
    context: Any = multiprocessing.get_context("spawn")
    if preload and sys.platform != "win32":
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(list(preload))
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=_answer, args=(sender, function, args))
    with receiver:
        with sender:
            child.start()
        try:
            if not receiver.poll(timeout):
                raise TimeoutError(f"it had not ended after {timeout:g} s")
            answer: T = receiver.recv()
            return answer
        except EOFError, BrokenPipeError:
            child.join(TIME_TO_EXIT)
            raise AbruptEndError(
                f"its process ended abruptly, with code {child.exitcode}"
            ) from None
        except BaseException:
            child.kill()
            raise
        finally:
            child.join(TIME_TO_EXIT)
            child.kill()
            child.join()


def _answer(sender: Connection, function: Callable[..., Any], args: tuple[Any, ...]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to deal with
    multiprocessing.set_start_method(None, force=True)  # as in any new program
    with open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), 1)
        os.dup2(nowhere.fileno(), 2)
    sender.send(function(*args))
