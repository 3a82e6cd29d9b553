"""Exploring, against the simulators for asyncio."""

import asyncio
import importlib
import time

import jsloop
from benchmarks.harness import Row

RUNS = 300


def twenty_callbacks():
    for number in range(5):
        jsloop.set_timeout(print, number, "timer", number)
        jsloop.set_immediate(print, "immediate", number)
        jsloop.queue_microtask(print, "microtask", number)
        jsloop.Promise.resolve(number).then(print)


def transfers(workers, rounds):
    async def test(*_):
        balance, lock = 0, asyncio.Lock()

        async def deposit(worker):
            nonlocal balance
            for _ in range(rounds):
                await asyncio.sleep(0.001 * (1 + worker % 3))
                async with lock:
                    before = balance
                    await asyncio.sleep(0)
                    balance = before + 1

        await asyncio.gather(*map(deposit, range(workers)))
        assert balance == workers * rounds

    return test


def ours(test, runs):
    found = jsloop.explore(test, runs=runs)
    assert found.runs == runs and not found.failures


def detangle(test, runs):
    return importlib.import_module("detangle").explore(test, runs=runs, strategy="random")


def seedloop(test, runs):
    return importlib.import_module("seedloop").check(test, seeds=runs)


def simloom(test, runs):
    return importlib.import_module("simloom").explore(test, runs=runs)


def simloop(test, runs):
    return importlib.import_module("simloop").explore(test, range(runs))


def per_run(explore, test, runs):
    def measure():
        began = time.perf_counter()
        explore(test, runs)
        return (time.perf_counter() - began) / runs * 1e6

    return measure


def row(title, test, runs=RUNS):
    rivals = (detangle, seedloop, simloom, simloop)
    peers = {each.__name__: per_run(each, test, runs) for each in rivals}
    return Row(title, "µs", per_run(ours, test, runs), peers, 2, rounds=5)


def rows():
    yield Row("A run of 20 callbacks", "µs", per_run(ours, twenty_callbacks, RUNS), {})
    yield row("A run of an asyncio test, 3 tasks", transfers(3, 3))
    yield row("A run of an asyncio test, 30 tasks", transfers(30, 10), runs=30)
