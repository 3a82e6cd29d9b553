"""Whatever goes wrong around a pool, each call gets its own answer, once, and runs at most once."""

import contextlib
import io
import os
import random
import sys
import threading
import time

import pytest

import jsloop
from jsloop import AbortController, AbortError, DataCloneError, Promise, WorkerError

from support import crash

pytestmark = pytest.mark.slow

CALLS = 600


class Unbuildable:
    def __reduce__(self):
        return int, ("x",)


async def later(number):
    return await jsloop.sleep(1, number)


def fail(number):
    raise KeyError(number)


# What a call does, what it should give, and how often it is chosen.
KINDS = {
    "plain": (lambda number: number, int, 200),
    "async": (later, int, 10),
    "slow": (lambda number: time.sleep(0.03) or number, int, 2),
    "print": (lambda number: print("\u2713" * 50) or number, int, 20),
    "large": (lambda number: (number, bytes(300_000)), tuple, 5),
    "raise": (fail, KeyError, 10),
    "unbuildable": (lambda _: Unbuildable(), DataCloneError, 5),
    "unpicklable": (lambda _: threading.Lock(), DataCloneError, 5),
    "exit": (lambda _: os._exit(1), WorkerError, 1),
    "crash": (lambda _: crash(), WorkerError, 1),
}


def counted(runs, number, work):
    runs.buffer[number] += 1
    return work(number)


async def run_calls(chance, runs):
    jsloop.process.on("unhandled_rejection", lambda: None)
    kinds = chance.choices(list(KINDS), [weight for *_, weight in KINDS.values()], k=CALLS)
    calls, aborted = [], set()
    async with jsloop.WorkerPool(chance.randint(1, 3)) as pool:
        for number, kind in enumerate(kinds):
            # Quick calls in between, so that the pool sends calls ahead and takes them back.
            padding = [pool.run(abs, -number) for _ in range(chance.choice([0, 0, 30]))]
            controller = AbortController()
            call = pool.run(counted, runs, number, KINDS[kind][0], signal=controller.signal)
            calls.append(Promise.all_settled([call, *padding]))
            if (fault := chance.random()) < 0.02:
                aborted.add(number)
                jsloop.set_timeout(controller.abort, chance.randrange(20))
            elif fault < 0.04:
                call.then(lambda: time.sleep(0.01))
            elif fault < 0.08:
                call.then(lambda: 1 / 0)
            elif fault < 0.1:
                sys.stdout.close()
            elif fault < 0.15:
                await calls[-1]
        return kinds, aborted, await Promise.all(calls)


@pytest.mark.parametrize("seed", range(int(os.environ.get("JSLOOP_POOL_SEEDS", 3))))
def test_no_answer_is_wrong_lost_or_doubled(run, seed):
    chance, runs = random.Random(seed), jsloop.SharedArrayBuffer(CALLS)
    with contextlib.redirect_stdout(io.TextIOWrapper(io.BytesIO(), "cp1252")):
        kinds, aborted, outcomes = run(run_calls, chance, runs, mode=["node", "browser"][seed % 2])
    for number, (kind, (outcome, *padding)) in enumerate(zip(kinds, outcomes, strict=True)):
        assert [each.value for each in padding] == [number] * len(padding)
        got = outcome.reason or outcome.value
        if number in aborted and type(got) is AbortError:
            assert runs.buffer[number] <= 1
            continue
        assert (type(got), runs.buffer[number]) == (KINDS[kind][1], 1)
        if type(got) in (tuple, KeyError):
            got = got[0] if type(got) is tuple else got.args[0]
        assert got == number or type(got) in (DataCloneError, WorkerError)
