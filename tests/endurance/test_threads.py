"""Many threads at once lose no wake-up. A lost one would hang, since nothing else is pending."""

import asyncio
import sys
import threading

import pytest

import jsloop
from jsloop import Promise

pytestmark = pytest.mark.slow

THREADS = 16


@pytest.fixture(autouse=True)
def frequent_switches():
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    yield
    sys.setswitchinterval(usual)


@pytest.fixture(params=["node", "browser", "guest"])
def run_anywhere(request, run, backend):
    def as_guest(main):
        with asyncio.Runner(loop_factory=pytest.importorskip(backend).new_event_loop) as runner:
            return runner.run(main())

    return as_guest if request.param == "guest" else lambda main: run(main, mode=request.param)


@pytest.fixture
def start_threads():
    """Calls `work(number)` on each of many threads, which set off together."""
    threads, gate = [], threading.Barrier(THREADS)

    def start(work):
        for number in range(THREADS):
            threads.append(threading.Thread(target=lambda n=number: (gate.wait(), work(n))))
            threads[-1].daemon = True
            threads[-1].start()

    yield start
    for thread in threads:
        thread.join(30)


def test_each_promise_that_a_thread_resolves_is_heard(run_anywhere, start_threads):
    async def main():
        pending = [Promise.with_resolvers() for _ in range(THREADS * 300)]
        start_threads(lambda k: [pending[n].resolve(n) for n in range(k, len(pending), THREADS)])
        return await Promise.all([each.promise for each in pending])

    assert run_anywhere(main) == list(range(THREADS * 300))


def test_of_threads_that_race_for_one_promise_one_wins(run_anywhere, start_threads, log):
    async def main():
        pending = [Promise.with_resolvers() for _ in range(300)]
        heard = [each.promise.then(log, log) for each in pending]
        start_threads(lambda k: [(each.reject if k % 2 else each.resolve)(k) for each in pending])
        await Promise.all(heard)

    run_anywhere(main)
    assert len(log) == 300


def test_the_loop_wakes_each_time_it_has_gone_back_to_sleep(run_anywhere, start_threads):
    async def main():
        turns = [[Promise.with_resolvers() for _ in range(60)] for _ in range(THREADS)]
        heard = [threading.Semaphore(0) for _ in range(THREADS)]

        def speak(k):
            for turn in turns[k]:
                turn.resolve(1)
                heard[k].acquire()

        async def listen(k):
            count = 0
            for turn in turns[k]:
                count += await turn.promise
                heard[k].release()
            return count

        start_threads(speak)
        return await Promise.all(map(listen, range(THREADS)))

    assert run_anywhere(main) == [60] * THREADS


def test_events_from_many_threads_keep_each_threads_order(run_anywhere, start_threads):
    async def main():
        target, seen = jsloop.EventTarget(), [[] for _ in range(THREADS)]
        last = [Promise.with_resolvers() for _ in range(THREADS)]

        def on_event(event):
            k, n = event.detail
            seen[k].append(n)
            if n == 99:
                last[k].resolve()

        target.add_event_listener("x", on_event)
        start_threads(
            lambda k: [target.post_event(jsloop.CustomEvent("x", (k, n))) for n in range(100)]
        )
        await Promise.all([each.promise for each in last])
        return seen

    assert run_anywhere(main) == [list(range(100))] * THREADS


def test_an_abort_that_races_with_new_sleeps_reaches_them_all(run_anywhere, start_threads):
    async def main():
        controllers = [jsloop.AbortController() for _ in range(THREADS * 50)]
        start_threads(lambda k: [each.abort() for each in controllers[k::THREADS]])
        sleeps = [jsloop.sleep(10**9, signal=each.signal) for each in controllers]
        return {type(result.reason) for result in await Promise.all_settled(sleeps)}

    assert run_anywhere(main) == {jsloop.AbortError}
