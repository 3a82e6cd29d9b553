"""Runs somebody else's unittest cases on our loop, and each that fails on the bare host too."""

import argparse
import asyncio
import collections
import faulthandler
import fnmatch
import functools
import gc
import inspect
import multiprocessing
import multiprocessing.connection
import os
import re
import signal
import tempfile
import unittest
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import uvloop

import jsloop
from jsloop.host import loop_class

TIME_LIMIT = 30  # seconds for one test
NO_ANSWER = f"crashed, or did not end within {TIME_LIMIT} s"
# Some of the tests assert on real time, and fail now and then on any loop.
ATTEMPTS = 8
ATTEMPTS_ON_BARE_HOST = 2

# A test whose source matches resolves an outside name, or uses an address that is not its own.
LEAVES_LOOPBACK = re.compile(
    r"0\.0\.0\.0|'::'|host=None|local_addr=None|Protocol,\s+None,|\(b'', 0\)"
    r"|'example\.com'|<broadcast>|, 80\)|multiple_hosts"
)
BARE = {"asyncio": asyncio.SelectorEventLoop, "uvloop": uvloop.Loop}


class Contender(NamedTuple):
    backend: str
    mode: str | None  # None for the bare host

    def new_loop(self) -> asyncio.AbstractEventLoop:
        if self.mode is None:
            return BARE[self.backend]()
        return jsloop.new_event_loop(self.mode, self.backend)

    @property
    def source(self) -> str:
        """An expression for the same loop, for tests that start another interpreter."""
        if self.mode is None:
            return f"{self.backend}.new_event_loop()"
        return f"__import__('jsloop').new_event_loop({self.mode!r}, {self.backend!r})"


# Makes a test use the contender's loops, which it has to get from the factory.
Adapter = Callable[[unittest.TestCase, Contender, Callable[[], asyncio.AbstractEventLoop]], None]


class Case(NamedTuple):
    test: unittest.TestCase
    backend: str

    def __str__(self) -> str:
        return f"{self.backend}:{'.'.join(self.test.id().split('.')[-3:])}"


def tests_in(modules: Iterable[str]) -> Iterator[unittest.TestCase]:
    pending = collections.deque(
        unittest.defaultTestLoader.loadTestsFromModule(__import__(name, fromlist="*"))
        for name in modules
    )
    while pending:
        item = pending.popleft()
        if isinstance(item, unittest.TestSuite):
            pending.extend(item)
        else:
            yield item


def compare(title: str, cases: Iterable[Case], adapt: Adapter, explained: dict[str, str]) -> int:
    """Print the counts and each difference, and give the exit code."""
    parser = argparse.ArgumentParser(description=f"Run {title} on jsloop.")
    parser.add_argument("-k", default="", metavar="REGEX", help="only the tests that match")
    parser.add_argument("--mode", choices=["node", "browser"], default="node")
    parser.add_argument("--jobs", type=int, default=4, help="tests at a time; most of them wait")
    parser.add_argument("-v", action="store_true", help="list every test that did not pass")
    options = parser.parse_args()
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    for backend in BARE:
        loop_class(backend)  # before an adapter replaces the classes that ours derive from

    counts = collections.defaultdict(collections.Counter)
    jobs = {
        case: functools.partial(_judge, case, options.mode, adapt, _reason(case, explained))
        for case in cases
        if re.search(options.k, str(case))
    }
    gc.freeze()  # or each fork that collects garbage would copy all the loaded tests
    for case, (verdict, detail) in _in_parallel(jobs, options.jobs):
        counts[case.backend][verdict] += 1
        if verdict in ("explained", "FAILED") or (options.v and verdict != "passed"):
            print(f"{verdict} {case}: {detail}", flush=True)
    for backend, verdicts in counts.items():
        summary = ", ".join(f"{count} {verdict}" for verdict, count in verdicts.most_common())
        print(f"{title}, {options.mode} mode on {backend}: {summary}")
    total = sum(counts.values(), collections.Counter())
    return int(total["FAILED"] > 0 or total["passed"] == 0)


def _reason(case: Case, explained: dict[str, str]) -> str | None:
    return next((why for name, why in explained.items() if fnmatch.fnmatch(str(case), name)), None)


def _judge(case: Case, mode: str, adapt: Adapter, reason: str | None) -> tuple[str, str]:
    test = case.test
    if LEAVES_LOOPBACK.search(inspect.getsource(getattr(test, test._testMethodName))):
        return "left out (not on loopback)", ""

    def attempt(mode: str | None) -> tuple[str, str]:
        job = functools.partial(_run, test, Contender(case.backend, mode), adapt)
        return dict(_in_parallel({case: job}, 1))[case]

    passes_on_bare_host = False
    for count in range(1, ATTEMPTS + 1):
        verdict, detail = attempt(mode)
        if verdict != "FAILED":
            break
        passes_on_bare_host = passes_on_bare_host or attempt(None)[0] != "FAILED"
        if passes_on_bare_host and reason is not None:
            return "explained", reason
        if not passes_on_bare_host and (count == ATTEMPTS_ON_BARE_HOST or detail == NO_ANSWER):
            return "fail on the bare host too", detail.strip().rpartition("\n")[2]
    return verdict, detail


def _run(test: unittest.TestCase, contender: Contender, adapt: Adapter) -> tuple[str, str]:
    loops_made = 0

    def new_loop(*ignored: object) -> asyncio.AbstractEventLoop:
        nonlocal loops_made
        loops_made += 1
        return contender.new_loop()

    faulthandler.dump_traceback_later(TIME_LIMIT, exit=True)
    adapt(test, contender, new_loop)
    result = unittest.TestResult()
    with tempfile.TemporaryDirectory() as folder, open(os.devnull, "w") as nowhere:
        os.chdir(folder)
        for descriptor in (1, 2):
            os.dup2(nowhere.fileno(), descriptor)
        unittest.TestSuite([test]).run(result)
    if not result.wasSuccessful():
        return "FAILED", "".join(f"\n{text}" for _, text in result.failures + result.errors)
    if result.skipped:
        return "skipped by the suite", ""
    return "passed" if loops_made or hasattr(test, "NEW_LOOP") else "use no real loop", ""


def _in_parallel(jobs: dict[Case, Callable], width: int) -> Iterator[tuple[Case, tuple[str, str]]]:
    """Each job gets a fork to itself, as the tests change signal handlers, policies and limits."""
    context = multiprocessing.get_context("fork")
    waiting, running = collections.deque(jobs.items()), {}
    while waiting or running:
        while waiting and len(running) < width:
            case, job = waiting.popleft()
            reader, writer = context.Pipe(duplex=False)
            process = context.Process(target=_answer, args=(job, writer))
            process.start()
            writer.close()
            running[reader] = case, process
        # The pipe alone would not do: a process that a test left behind may hold it open.
        multiprocessing.connection.wait(running, timeout=1)
        for reader, (case, process) in list(running.items()):
            if not process.is_alive() or reader.poll():
                del running[reader]
                yield case, _outcome(reader)
                process.kill()
                process.join()


def _answer(job: Callable, writer: multiprocessing.connection.Connection) -> None:
    writer.send(job())


def _outcome(reader: multiprocessing.connection.Connection) -> tuple[str, str]:
    with reader:
        try:
            if reader.poll():
                return reader.recv()
        except EOFError:
            pass
    return "FAILED", NO_ANSWER
