"""What a seed varies, and what holds under every seed."""

import asyncio
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from differential import corpus
from differential.ours import order_of

import jsloop
from jsloop import AbortSignal, Promise, VirtualClock, fs, set_immediate, set_timeout, sleep

from support import in_both_modes

RECORDED = corpus.load(corpus.RECORDED)


@pytest.fixture
def orders(run):
    """The different logs of `main(log)`. Each seed has to give its own again."""

    def order(main, seed, **options):
        log = []
        run(main, log.append, clock=VirtualClock(seed=seed), **options)
        return " ".join(map(str, log))

    def orders(main, seeds=60, **options):
        found = {order(main, seed, **options): seed for seed in range(seeds)}
        assert [order(main, seed, **options) for seed in found.values()] == [*found]
        return set(found)

    return orders


def test_seed_zero_is_the_run_with_no_seed():
    for case in RECORDED[::3]:
        assert order_of(case.program, clock=VirtualClock(seed=0)) == case.order


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["microtasks", "immediates", "events", "phases", "tasks"])
def test_an_order_that_the_engines_guarantee_holds_under_every_seed(kind):
    cases = [case for case in RECORDED if case.program.family.endswith(f"-{kind}")][:6]
    assert cases
    for case in cases:
        found = {order_of(case.program, clock=VirtualClock(seed=seed)) for seed in range(1, 15)}
        assert found == {case.order}, case.name


def timer_and_immediate(log):
    set_timeout(log, 0, "timer")
    set_immediate(log, "immediate")


def test_a_timer_races_an_immediate_from_the_script_but_not_after_io(orders):
    assert orders(timer_and_immediate) == {"timer immediate", "immediate timer"}
    after_io = orders(lambda log: fs.read_file(__file__, lambda: timer_and_immediate(log)))
    assert after_io == {"immediate timer"}


@in_both_modes
@pytest.mark.parametrize(
    ("delays", "expected"),
    [((1, 2), {"1 2"}), ((2, 1), {"1 2", "2 1"}), ((20, 10), {"10 20"}), ((5, 5.5), {"5 5.5"})],
)
def test_only_timers_that_are_close_change_places(orders, mode, delays, expected):
    assert orders(lambda log: [set_timeout(log, ms, ms) for ms in delays], mode=mode) == expected


@in_both_modes
def test_a_timer_may_be_late_but_never_early(orders, mode):
    async def main(log):
        began = jsloop.performance.now()
        await sleep(10)
        log(round(jsloop.performance.now() - began, 6))

    waits = sorted(map(float, orders(main, mode=mode)))
    assert waits[0] == 10 < waits[-1] < 50


def test_a_frame_may_come_between_any_two_tasks(orders):
    def main(log):
        jsloop.request_animation_frame(lambda: log("frame"))
        set_timeout(log, 0, "a")
        set_timeout(log, 0, "b")

    assert orders(main, mode="browser") == {"frame a b", "a frame b", "a b frame"}


def test_a_ready_callback_goes_before_a_new_timer_as_on_asyncio(orders):
    async def main(log):
        loop = asyncio.get_running_loop()
        loop.call_later(0.0005, int)
        await asyncio.sleep(0)
        await asyncio.sleep(0)
        loop.call_later(0.001, log, "later")
        for number in range(3):
            loop.call_soon(log, number)

    assert orders(main, 150) == {"0 1 2 later"}


def test_threads_finish_in_any_order_and_may_lose_to_a_timer(orders):
    async def work(log, name):
        log(await asyncio.to_thread(str, name))

    async def main(log):
        set_timeout(log, 100, "timer")
        await asyncio.gather(work(log, "a"), work(log, "b"))

    assert orders(main) >= {"a b timer", "b a timer", "a timer b", "b timer a"}


def test_a_result_may_come_in_the_midst_of_a_busy_loop(orders):
    async def main(log):
        result = asyncio.get_running_loop().run_in_executor(None, int)
        for _ in range(10):
            await asyncio.sleep(0)
        log(result.done())

    assert orders(main) == {"True", "False"}


@pytest.mark.parametrize("way", ["given", "default", "adopted"])
def test_one_thread_keeps_its_jobs_in_order(orders, way):
    def main(log):
        loop, executor = asyncio.get_running_loop(), ThreadPoolExecutor(1)
        loop.set_default_executor(executor)
        for number in range(3):
            if way == "adopted":
                job = executor.submit(int, number)
            else:
                job = loop.run_in_executor(executor if way == "given" else None, int, number)
            Promise.resolve(job).then(log)

    assert orders(main, 25) == {"0 1 2"}


def test_a_read_may_overtake_a_write_that_nobody_awaited(orders, tmp_path):
    async def main(log):
        await fs.write_file(tmp_path / "file", "old")
        fs.write_file(tmp_path / "file", "new")
        log(await fs.read_file(tmp_path / "file", encoding="utf-8"))

    assert orders(main, 30) == {"old", "new"}


@pytest.mark.slow
def test_pool_calls_race_but_obey_aborts_and_close(orders):
    async def main(log):
        with ThreadPoolExecutor(2) as threads:
            async with jsloop.WorkerPool(executor=threads) as pool:
                signal = AbortSignal.timeout(50)
                pool.run(str, "a", signal=signal).then(
                    lambda: log(f"a:{signal.aborted}"), lambda: log("aborted")
                )
                pool.run(str, "b").then(log)
            log("closed")

    found = orders(main, 40)
    assert found >= {"a:False b closed", "b a:False closed", "b aborted closed"}
    assert all(each.endswith("closed") and "True" not in each for each in found)


@pytest.mark.slow
def test_messages_of_two_workers_mix_but_each_keeps_its_order(orders):
    def work(scope):
        for number in (1, 2):
            scope.post_message(f"{scope.worker_data}{number}")

    def main(log):
        for name in "ab":
            jsloop.Worker(work, name).on("message", log)

    found = orders(main, 12)
    assert {each[0] for each in found} == {"a", "b"}
    assert all(it.index("a1") < it.index("a2") and it.index("b1") < it.index("b2") for it in found)


class Echo(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response_only(200)
        self.end_headers()
        self.wfile.write(self.path[1:].encode())


@pytest.mark.slow
def test_requests_are_answered_in_any_order_or_too_late(orders):
    def main(log):
        for name in "ab":
            url = f"http://127.0.0.1:{server.server_port}/{name}"
            reply = jsloop.fetch(url, signal=AbortSignal.timeout(100))
            reply.then(lambda response: response.text()).then(log, lambda: log("late"))

    with ThreadingHTTPServer(("127.0.0.1", 0), Echo) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            assert orders(main, 30) >= {"a b", "b a", "a late"}
        finally:
            server.shutdown()


def test_a_manual_clock_stays_exact_and_only_results_change_places(run):
    async def main(clock):
        log = []
        for name in "ab":
            Promise.resolve(asyncio.to_thread(str, name)).then(log.append)
        set_timeout(log.append, 10, "timer").unref()
        await clock.tick(9)
        return "".join(log), jsloop.performance.now()

    clocks = [VirtualClock(auto=False, seed=seed) for seed in range(20)]
    assert {run(main, clock, clock=clock) for clock in clocks} == {("ab", 9), ("ba", 9)}


def test_the_random_module_follows_the_seed_for_the_length_of_the_run(run):
    before = random.getstate()
    first, again, other = (run(random.random, clock=VirtualClock(seed=n)) for n in (1, 1, 2))
    assert first == again != other
    assert random.getstate() == before


@pytest.mark.slow
def test_a_long_run_has_few_disturbances(run):
    async def main():
        for _ in range(2000):
            await asyncio.sleep(0.001)

    for clock in (VirtualClock(seed=seed) for seed in range(1, 6)):
        run(main, clock=clock)
        assert 0 < len(clock.disturbances) < 100


@pytest.mark.parametrize("seed", [-1, 1.5, "7", True])
def test_a_seed_is_a_whole_number(seed):
    with pytest.raises(ValueError, match="a seed must be a whole number"):
        VirtualClock(seed=seed)
