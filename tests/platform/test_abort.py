import asyncio
import concurrent.futures
import gc
import threading
import weakref

import pytest

import jsloop
from jsloop import AbortController, AbortError, AbortSignal, interval, performance, sleep

from support import in_both_modes


def test_the_first_abort_counts(log):
    controller = AbortController()
    signal = controller.signal
    signal.onabort = lambda event: log((event.type, signal.aborted, signal.reason))
    signal.throw_if_aborted()
    controller.abort("first")
    controller.abort("second")
    assert log == [("abort", True, "first")]
    with pytest.raises(jsloop.RejectionError, match="first"):
        signal.throw_if_aborted()
    with pytest.raises(AbortError):
        AbortSignal.abort().throw_if_aborted()


@in_both_modes
def test_a_timeout_is_never_synchronous_and_gives_a_timeout_error(run_virtual, mode):
    async def main():
        signal = AbortSignal.timeout(0)
        assert not signal.aborted
        await sleep(2)
        return signal.reason

    reason = run_virtual(main, mode=mode)
    assert (type(reason), reason.name) == (TimeoutError, "TimeoutError")


@in_both_modes
def test_a_timeout_keeps_nothing_alive(run_virtual, log, mode):
    def main():
        AbortSignal.timeout(50).onabort = log
        AbortSignal.any([AbortSignal.timeout(50)]).onabort = log

    run_virtual(main, mode=mode)
    assert log == []


@pytest.mark.parametrize(
    ("mode", "order"), [("node", ["b", "microtask"]), ("browser", ["microtask", "b"])]
)
def test_the_browser_has_a_checkpoint_between_a_timeouts_listeners(run_virtual, log, mode, order):
    def main():
        signal = AbortSignal.timeout(1)
        signal.add_event_listener("abort", lambda: jsloop.queue_microtask(log, "microtask"))
        signal.add_event_listener("abort", lambda: log("b"))
        return sleep(5)

    run_virtual(main, mode=mode)
    assert log == order


def test_any_reads_aborted_in_the_sources_listeners_which_run_first(log):
    controller, reason = AbortController(), object()
    inner = AbortSignal.any([AbortController().signal, controller.signal])
    outer = AbortSignal.any([inner, controller.signal])
    outer.onabort = lambda: log("outer")
    inner.onabort = lambda: log("inner")
    controller.signal.onabort = lambda: log(("source", outer.aborted))
    controller.abort(reason)
    assert (log, outer.reason) == ([("source", True), "inner", "outer"], reason)


def test_any_takes_the_first_aborted_input_and_may_be_empty():
    signals = [AbortController().signal, AbortSignal.abort("a"), AbortSignal.abort("b")]
    assert (AbortSignal.any(signals).reason, AbortSignal.any([]).aborted) == ("a", False)
    with pytest.raises(TypeError, match=r"controller\.signal"):
        AbortSignal.any([AbortController()])


def test_a_long_lived_source_keeps_only_combinations_that_are_listened_to(log):
    controller = AbortController()
    unheard = weakref.ref(AbortSignal.any([controller.signal]))
    AbortSignal.any([controller.signal]).onabort = lambda: log("heard")
    gc.collect()
    assert unheard() is None
    controller.abort()
    assert log == ["heard"]


@in_both_modes
def test_sleep_gives_its_value_on_time(run_virtual, mode):
    async def main():
        return await sleep(30, "value"), performance.now()

    assert run_virtual(main, mode=mode) == ("value", 30)


@pytest.mark.parametrize("when", ["before", "during", "from a thread"])
def test_an_abort_rejects_a_sleep_and_frees_the_loop(run, when):
    async def main():
        controller = AbortController()
        if when == "before":
            controller.abort()
        outcome = sleep(10**9, signal=controller.signal).catch(lambda error: error)
        await asyncio.to_thread(controller.abort) if when == "from a thread" else controller.abort()
        error = await outcome
        assert (error.code, error.cause) == ("ABORT_ERR", controller.signal.reason)

    run(main)


@pytest.mark.parametrize(("mode", "place"), [("node", 5), ("browser", 0)])
def test_node_takes_five_more_ticks_to_settle_a_sleep_with_a_signal(run, log, mode, place):
    async def main():
        controller = AbortController()
        sleep(30, signal=controller.signal).catch(lambda: log("caught"))
        controller.abort()
        for _ in range(9):
            log(await jsloop.Promise.resolve("tick"))

    run(main, mode=mode)
    assert log.index("caught") == place


def test_a_finished_sleep_leaves_its_signal(run_virtual):
    class Value:
        pass

    async def main():
        signal = AbortController().signal
        value = weakref.ref(await sleep(1, Value(), signal))
        await sleep(1)
        assert value() is None

    run_virtual(main)


def test_an_unreferenced_sleep_keeps_nothing_alive(run_virtual, log):
    def main():
        sleep(5, "in time", ref=False).then(log)
        sleep(50, "too late", ref=False).then(log)
        sleep(10)

    run_virtual(main)
    assert log == ["in time"]


def test_a_sleep_of_text_rejects(run):
    error = run(lambda: sleep("5").catch(lambda error: error))
    assert isinstance(error, TypeError)


@in_both_modes
def test_an_interval_gives_missed_beats_in_a_burst_and_ends_with_its_loop(run_virtual, log, mode):
    async def main():
        async for value in interval(10, "beat"):
            log((value, performance.now()))
            if len(log) == 1:
                await sleep(25)
            if len(log) == 4:
                break

    run_virtual(main, mode=mode)
    assert log == [("beat", 10), ("beat", 35), ("beat", 35), ("beat", 40)]


def test_an_abort_ends_an_interval(run_virtual, log):
    async def main():
        async for _ in interval(10, signal=AbortSignal.timeout(25)):
            log(performance.now())

    with pytest.raises(AbortError):
        run_virtual(main)
    assert log == [10, 20]


def test_an_interval_starts_at_its_first_read(run_virtual):
    async def main():
        beats, never_read = interval(20), interval(20)
        await sleep(110)
        await never_read.aclose()
        assert await anext(never_read, "closed") == "closed"
        await anext(beats)
        return performance.now()

    assert run_virtual(main) == 130


@pytest.mark.parametrize("way_out", ["break", "raise", "cancel"])
def test_leaving_the_loop_stops_an_interval_that_is_still_held(run_virtual, way_out):
    async def read(beats):
        async for _ in beats:
            if way_out == "break":
                break
            if way_out == "raise":
                raise KeyError

    async def main():
        beats = interval(10)
        [_kept_error] = await asyncio.gather(
            asyncio.wait_for(read(beats), 0.025), return_exceptions=True
        )
        return await anext(beats, "stopped")

    assert run_virtual(main) == "stopped"


def test_two_threads_that_abort_at_once_abort_each_dependent_once():
    for _ in range(50):
        controllers, heard = [AbortController(), AbortController()], []
        signals = [AbortSignal.any(each.signal for each in controllers) for _ in range(200)]
        for signal in signals:
            signal.subscribe(heard.append)
        together = threading.Barrier(2)

        def abort(controller, together=together):
            together.wait()
            controller.abort()

        with concurrent.futures.ThreadPoolExecutor(2) as pool:
            list(pool.map(abort, controllers))
        assert heard == [signal.reason for signal in signals]
