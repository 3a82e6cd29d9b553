import asyncio

import pytest

import jsloop
from jsloop import cancel_animation_frame, display, queue_microtask, set_timeout, sleep
from jsloop import request_animation_frame as request_frame

from support import block, in_both_modes

FRAME = 1000 / 60


def animate(log, frames, work=lambda: None):
    def step(timestamp):
        log(timestamp)
        if len(log) < frames:
            request_frame(step)
        work()

    request_frame(step)


@in_both_modes
def test_an_animation_takes_one_step_per_frame_and_never_drifts(page, log, mode):
    page(animate, log, 3600, lambda: block(3.3), mode=mode)
    assert log == pytest.approx([FRAME * n for n in range(1, 3601)], abs=1e-5)


def test_a_frame_is_one_batch_with_microtasks_between_and_tasks_after(page, log):
    def first(timestamp):
        log(round(timestamp))
        set_timeout(log, 0, "task")
        queue_microtask(log, "microtask")
        block(5)

    page(lambda: (request_frame(first), request_frame(lambda timestamp: log(round(timestamp)))))
    assert log == [17, "microtask", 17, "task"]


def test_a_callback_can_cancel_a_later_one_and_an_error_stops_nothing(page, log):
    def main():
        jsloop.process.on("uncaught_exception", lambda: log("error"))
        request_frame(lambda: (cancel_animation_frame(later), 1 / 0))
        later = request_frame(log)
        request_frame(lambda: log("last"))

    page(main)
    assert log == ["error", "last"]


def test_missed_frames_are_dropped_and_counted(page, log):
    async def main():
        animate(log, 4, lambda: len(log) == 2 and block(55))
        await sleep(1000)
        return display.frame_count, display.dropped_frames

    assert page(main) == (4, 2)
    assert [round(timestamp / FRAME) for timestamp in log] == [1, 2, 5, 6]


def test_a_blocking_click_holds_up_later_clicks_and_frames(page, log, stamp):
    def main():
        button = jsloop.EventTarget()
        button.add_event_listener("click", lambda: (stamp(), block(100)))
        request_frame(lambda: log(("frame", display.dropped_frames)))
        for _ in range(2):
            button.post_event(jsloop.Event("click"))

    page(main)
    assert log == [0, ("frame", 5), 100]


def test_without_a_request_there_is_no_frame_and_none_is_dropped(page, log):
    async def main():
        display.on_paint(log.append)
        cancel_animation_frame(request_frame(log))
        assert jsloop.active_resources() == []
        await sleep(500)
        block(500)
        return display.frame_count, display.dropped_frames

    assert (page(main), log) == ((0, 0), [])


@pytest.mark.parametrize("rate", [1, 30, 59.94, 144])
def test_the_rate_can_be_set(page, log, rate):
    def main():
        animate(log, 100)
        display.refresh_rate = rate

    page(main)
    assert log == pytest.approx([1000 / rate * n for n in range(1, 101)], abs=1e-5)


@pytest.mark.parametrize("rate", [0, -1, float("nan"), "60"])
def test_an_impossible_rate_is_refused(page, rate):
    with pytest.raises(ValueError, match="refresh rate"):
        page(setattr, display, "refresh_rate", rate)


def test_painting_follows_the_callbacks_and_their_microtasks(page, log):
    def main():
        display.on_paint(lambda timestamp: (log(round(timestamp)), display.off_paint(removed)))
        removed = display.on_paint(lambda: log("removed"))
        request_frame(lambda: (queue_microtask(log, "microtask"), set_timeout(log, 0, "task")))

    page(main)
    assert log == ["microtask", 17, "task"]


def test_frames_get_through_a_stream_of_tasks(page, log):
    def work():
        block(1)
        if len(log) < 3:
            jsloop.set_immediate(work)

    page(lambda: (animate(log, 3), work()))
    assert log == pytest.approx([FRAME, 2 * FRAME, 3 * FRAME])


@in_both_modes
def test_a_slow_animation_lets_the_tasks_that_it_held_up_go_first(page, log, mode):
    def step():
        log("F")
        if log.count("F") < 3:
            request_frame(step)
        for _ in range(3):
            set_timeout(log, 5, "t")
        block(40)

    page(request_frame, step, mode=mode)
    assert "".join(log) == "FtttFtttFttt"


def test_an_endless_chain_of_tasks_does_not_stop_a_slow_animation(page, log):
    def chain():
        if len(log) < 5:
            jsloop.set_immediate(chain)
            block(1)

    page(lambda: (animate(log, 5, lambda: block(40)), chain()))
    assert log[-1] < FRAME + 4 * 45


def test_a_frame_cut_short_by_ctrl_c_loses_no_callback(backend, log):
    def interrupt():
        raise KeyboardInterrupt

    loop = jsloop.new_event_loop("browser", backend, jsloop.VirtualClock())
    loop.call_soon(lambda: (request_frame(interrupt), request_frame(lambda: log("kept"))))
    with pytest.raises(KeyboardInterrupt):
        loop.run_forever()
    loop.run_until_complete(asyncio.sleep(1))
    loop.close()
    assert log == ["kept"]


def test_frames_never_come_early_in_real_time_even_as_a_guest(backend):
    async def main():
        for _ in range(3):
            timestamp = await jsloop.Promise(lambda resolve: request_frame(resolve))
            assert jsloop.performance.now() >= timestamp
            assert timestamp / FRAME == pytest.approx(round(timestamp / FRAME))

    with asyncio.Runner(loop_factory=pytest.importorskip(backend).new_event_loop) as runner:
        runner.run(main())
