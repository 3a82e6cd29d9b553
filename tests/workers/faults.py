"""Messages under injected faults: `python tests/workers/faults.py [MESSAGES] [SEED]`.

Workers post numbered messages of mixed sizes, directly or through a transferred port, while their
parent stalls and stops them. Each ends in one of several ways. Whatever arrives must be the first
so many messages, once each and in order; and unless the worker was killed at random, all of them.
"""

import collections
import contextlib
import itertools
import random
import sys
import time

import psutil

import jsloop

ENDINGS = ["return", "raise", "exit", "terminate", "crash", "kill at random"]


def filler(number):
    size = 300_000 if number % 4999 == 0 else 9000 if number % 101 == 0 else number % 40
    return bytes([number % 256]) * size


async def speak(scope):
    count, ending, port, finished = scope.worker_data
    outlet = port or scope
    for number in itertools.count() if ending == "kill at random" else range(count):
        outlet.post_message((number, filler(number)))
        if ending == "kill at random" and number % 500 == 0:
            await outlet.drain()
    if ending == "crash":
        psutil.Process().kill()
    elif ending == "raise":
        raise RuntimeError("injected")
    elif ending == "exit":
        sys.exit(3)
    finished.buffer[0] = 1
    while ending != "return":
        pass


async def disturb(worker, ending, finished, chance):
    while worker.exit_code is None:
        await jsloop.sleep(chance.uniform(1, 20))
        if ending == "terminate" and finished.buffer[0]:
            await worker.terminate()
        elif worker.pid is not None and worker.exit_code is None:
            with contextlib.suppress(psutil.NoSuchProcess):
                if chance.random() < 0.3:
                    psutil.Process(worker.pid).suspend()
                    time.sleep(chance.uniform(0, 0.005))
                    psutil.Process(worker.pid).resume()


async def episode(count, ending, uses_port, chance):
    """The number of messages that arrived."""
    channel, finished = jsloop.MessageChannel(), jsloop.SharedArrayBuffer(1)
    port = channel.port2 if uses_port else None
    worker = jsloop.Worker(speak, (count, ending, port, finished), transfer=[channel.port2])
    arrived = []
    fatal = chance.randrange(count) if ending == "kill at random" else -1

    async def kill():
        while worker.pid is None:
            await jsloop.sleep(1)
        psutil.Process(worker.pid).kill()

    def on_message(message):
        number, data = message
        arrived.append(number if data == filler(number) else "damaged")
        if number == fatal:
            jsloop.next_tick(kill)
        if chance.random() < 0.0003:
            time.sleep(0.005)

    closed = jsloop.Promise(lambda resolve: channel.port1.on("close", resolve))
    (channel.port1 if uses_port else worker).on("message", on_message)
    worker.on("error", lambda: None)
    await disturb(worker, ending, finished, chance)
    await closed
    expected = len(arrived) if ending == "kill at random" else count
    if arrived != list(range(expected)):
        raise AssertionError(f"{ending}: of {count} messages, {len(arrived)} came, or out of order")
    return len(arrived)


async def run_episodes(total=1_000_000, seed=1):
    chance = random.Random(seed)
    arrived = collections.Counter()
    plans = [(ending, uses_port) for ending in ENDINGS for uses_port in (False, True)]
    while arrived.total() < total:
        for plan in plans:
            count = chance.randint(1, min(20_000, total // 6))
            arrived[plan[0]] += await episode(count, *plan, chance)
    return arrived


if __name__ == "__main__":
    arrived = jsloop.run(run_episodes, *map(int, sys.argv[1:]))
    for ending, count in arrived.items():
        print(f"{count:>10,}  {ending}")
    print(f"{arrived.total():>10,}  arrived once and in order; none that had to arrive was lost")
