"""Checked by mypy and pyright, and never run. Both fail on an `ignore` that is not needed."""

# pyright: reportUnnecessaryTypeIgnoreComment=error

import asyncio
import concurrent.futures
from collections import UserList
from collections.abc import Awaitable
from typing import Any, assert_type

import jsloop
from jsloop import Promise, WorkerPool, async_function, set_interval, set_timeout


def repeat(text: str, times: int = 2) -> str:
    return text * times


async def measure(text: str) -> int:
    return len(text)


@async_function
async def count(text: str) -> int:
    return len(text)


async def combinators(
    number: Promise[int], anything: Awaitable[bytes], future: concurrent.futures.Future[str]
) -> None:
    assert_type(await Promise.all((number, future)), tuple[int, str])
    assert_type(await Promise.all((measure("a"), anything, future)), tuple[int, bytes, str])
    assert_type(await Promise.all([number, number]), list[int])
    assert_type(await Promise.all(count(each) for each in "ab"), list[int])
    assert_type(await Promise.race([anything]), bytes)
    assert_type(await Promise.any([number]), int)
    assert_type((await Promise.all_settled([number]))[0].value, int | None)


async def unwrapping(text: Promise[str], anything: Awaitable[bytes]) -> None:
    assert_type(Promise.resolve(text), Promise[str])
    assert_type(Promise.resolve(anything), Promise[bytes])
    assert_type(Promise.resolve(asyncio.create_task(measure("a"))), Promise[int])
    assert_type(text.then(len), Promise[int])
    assert_type(text.then(count), Promise[int])
    assert_type(text.then(measure), Promise[int])
    assert_type(await text.then(lambda value: len(value)), int)
    assert_type(text.catch(lambda: count("a")), Promise[str | int])
    assert_type(await Promise.try_(measure, "a"), int)
    assert_type(await jsloop.sleep(1, repeat("a")), str)
    assert_type(await jsloop.map_chunked(measure, ["a"]), list[int])


def timers() -> None:
    set_timeout(print)
    set_timeout(lambda: None, 10)
    set_timeout(repeat, 10, "a")
    set_timeout(repeat, 10, "a", 3)
    set_timeout(repeat, 10, 3)  # type: ignore
    set_timeout(repeat, 10)  # type: ignore
    set_interval(measure, 10, "a", "b")  # type: ignore
    jsloop.set_immediate(repeat, 3)  # type: ignore


async def pools(pool: WorkerPool, signal: jsloop.AbortSignal) -> None:
    assert_type(await pool.run(repeat, "a", times=3), str)
    assert_type(await pool.run(repeat, "a", times=3, signal=signal), str)
    assert_type(await pool.run(measure, "a"), int)
    assert_type(await pool.run(measure, "a", signal=signal), int)
    assert_type(await pool.map(measure, ["a"]), list[int])
    pool.run(repeat, 3)  # type: ignore
    pool.run(repeat, "a", time=3)  # type: ignore
    pool.run(repeat, 3, signal=signal)  # type: ignore


async def web(response: jsloop.Response) -> None:
    assert_type(jsloop.Response.json({"a": 1}, status=201), jsloop.Response)
    assert_type(response.clone().json(), Promise[Any])
    assert_type(await jsloop.fetch(jsloop.Request("data:,a").clone()), jsloop.Response)
    assert_type(jsloop.observable([1]), UserList[int])
    assert_type(jsloop.performance.measure("a").duration, float)
    jsloop.process.on("SIGTERM", print)
    jsloop.process.on("beforeExit", print)  # type: ignore
    jsloop.EventTarget().addEventListener("x", print)  # type: ignore
