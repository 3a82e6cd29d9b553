"""Aborts, and what a fetch keeps open or alive."""

import asyncio
import gc
import socket
import threading
import weakref

import psutil
import pytest
from aiohttp import web

import jsloop
from jsloop import AbortController, AbortError, AbortSignal, Promise, Response, fetch
from jsloop.platform.fetching import pool

from support import python, write_script


def connections_to(site):
    port = int(site.url.rpartition(":")[2])
    return [each for each in psutil.Process().net_connections() if each.raddr[1:] == (port,)]


def test_an_aborted_signal_rejects_without_a_request(run, site):
    async def main():
        with pytest.raises(AbortError):
            await fetch(f"{site.url}/silent", signal=AbortSignal.abort())
        assert jsloop.active_resources() == []

    run(main)
    assert site.arrivals.empty()


def test_an_abort_straight_after_the_call_rejects_in_a_microtask(run, site, log):
    def main():
        controller = AbortController()
        fetch(f"{site.url}/silent", signal=controller.signal).catch(log)
        controller.abort("no need")
        jsloop.queue_microtask(log, "microtask")

    run(main)
    assert log == ["no need", "microtask"]


@pytest.mark.parametrize("from_thread", [False, True])
def test_an_abort_before_the_headers_hangs_up(run, site, from_thread):
    async def main():
        controller = AbortController()
        outcome = fetch(f"{site.url}/silent", signal=controller.signal).catch(lambda error: error)
        await site.arrival()
        await asyncio.to_thread(controller.abort) if from_thread else controller.abort()
        assert await outcome is controller.signal.reason
        assert await site.hang_up() == "/silent"

    run(main)


@pytest.mark.parametrize("is_reading", [False, True])
def test_an_abort_during_the_body_hangs_up(run, site, is_reading):
    async def main():
        controller = AbortController()
        response = await fetch(f"{site.url}/endless", signal=controller.signal)
        text = response.text() if is_reading else None
        controller.abort()
        with pytest.raises(AbortError):
            await (text or response.text())
        assert await site.hang_up() == "/endless"

    run(main)


def test_an_abort_during_an_upload_stops_the_stream(run, site):
    async def main():
        controller, stopped = AbortController(), asyncio.Event()

        async def parts():
            try:
                yield b"first"
                await asyncio.Event().wait()
            finally:
                stopped.set()

        pending = fetch(f"{site.url}/silent", "POST", body=parts(), signal=controller.signal)
        await site.arrival()
        controller.abort()
        with pytest.raises(AbortError):
            await pending
        await stopped.wait()
        assert await site.hang_up() == "/silent"

    run(main)


def test_a_timeout_parts_failures_from_successes(run, site):
    def main():
        slow = fetch(f"{site.url}/silent", signal=AbortSignal.timeout(20))
        return Promise.all_settled([fetch(f"{site.url}/echo"), slow])

    quick, slow = run(main)
    assert (quick.value.ok, type(slow.reason)) == (True, TimeoutError)


def test_leaving_a_stream_early_hangs_up(run, site):
    async def main():
        response = await fetch(f"{site.url}/endless")
        async for chunk in response.body:
            assert chunk == b"first"
            break
        assert await site.hang_up() == "/endless"

    run(main)


def test_cancelling_a_body_ends_a_waiting_read(run, site):
    async def main():
        reader = (await fetch(f"{site.url}/endless")).body.get_reader()
        assert await reader.read() == (False, b"first")
        waiting = reader.read()
        await reader.cancel()
        assert (await waiting).done
        assert await site.hang_up() == "/endless"

    run(main)


def test_a_dropped_response_hangs_up_although_its_signal_lives(run, site):
    async def main():
        signal = AbortController().signal
        await fetch(f"{site.url}/endless", signal=signal)
        await site.arrival()
        gc.collect()
        assert await site.hang_up() == "/endless"

    run(main)


def test_a_long_lived_signal_keeps_no_finished_fetch(run, site):
    async def main():
        signal = AbortController().signal
        transfer = weakref.ref(
            (await fetch(f"{site.url}/echo", signal=signal)).body._stream.source.transfer
        )
        await jsloop.sleep(1)
        gc.collect()
        assert transfer() is None

    run(main)


def test_a_pooled_connection_is_reused_and_keeps_nothing_alive(run, site):
    async def main():
        ports = {(await (await fetch(f"{site.url}/echo")).json())["port"] for _ in range(3)}
        await jsloop.sleep(1)
        return len(ports), len(connections_to(site)), jsloop.active_resources()

    assert run(main) == (1, 1, [])
    assert connections_to(site) == []


def test_an_unread_body_keeps_nothing_alive(run, site):
    response = run(fetch, f"{site.url}/endless")
    assert (response.ok, site.hang_ups.get(timeout=20)) == (True, "/endless")


def test_a_fetch_in_flight_is_listed_with_its_line(run, site):
    def main():
        fetch(f"{site.url}/echo")
        return [each for each in jsloop.active_resources() if each.kind == "fetch"]

    [resource] = run(main)
    assert (resource.name, resource.place.function) == (f"GET {site.url}/echo", "main")


def test_the_end_of_the_program_hangs_up_and_runs_no_handler(run, site, log):
    async def main():
        fetch(f"{site.url}/silent").finally_(lambda: log("settled"))
        await site.arrival()
        jsloop.process.exit(3)

    with pytest.raises(SystemExit):
        run(main)
    assert (log, site.hang_ups.get(timeout=20)) == ([], "/silent")


def test_cancelling_every_task_rejects_a_fetch_and_hangs_up(run, site):
    async def main():
        outcome = fetch(f"{site.url}/silent").catch(type)
        await site.arrival()
        for task in asyncio.all_tasks() - {asyncio.current_task()}:
            task.cancel()
        return await outcome, await site.hang_up()

    assert run(main) == (asyncio.CancelledError, "/silent")


def test_requests_past_the_limit_wait_and_unread_bodies_do_not_count(run, site, monkeypatch):
    monkeypatch.setattr(pool, "MOST_UNANSWERED", 2)

    async def main():
        unread = await Promise.all([fetch(f"{site.url}/endless") for _ in range(3)])
        responses = await Promise.all([fetch(f"{site.url}/echo") for _ in range(20)])
        ports = {seen["port"] for seen in await Promise.all(map(Response.json, responses))}
        return len(unread), len(ports)

    assert run(main) == (3, 2)


def test_virtual_time_stands_still_for_a_fetch(run, site, log):
    async def main():
        jsloop.set_timeout(log, 1, "timer")
        response = await fetch(f"{site.url}/raw", "POST", body=bytes(3_000_000))
        log((len(await response.bytes()), jsloop.performance.now()))

    run(main, clock=jsloop.VirtualClock(patience=60_000))
    assert log == [(3_000_000, 0), "timer"]


def test_spinning_a_manual_clock_times_a_fetch_out(run, site):
    clock = jsloop.VirtualClock(auto=False)

    async def main():
        request = fetch(f"{site.url}/silent", signal=jsloop.AbortSignal.timeout(100))
        clock.spin(100)
        await request

    with pytest.raises(TimeoutError):
        run(main, clock=clock)


@pytest.mark.parametrize("has_runner", [True, False])
@pytest.mark.parametrize("is_guest", [True, False])
def test_connections_close_with_any_loop(site, backend, is_guest, has_runner):
    async def main():
        secure = await fetch(f"{site.secure_url}/echo", ssl=site.trust)
        return (await fetch(f"{site.url}/echo")).ok and secure.ok

    loop = pytest.importorskip(backend).new_event_loop() if is_guest else None
    loop = loop or jsloop.new_event_loop(backend=backend)
    if has_runner:
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            assert runner.run(main())
    else:
        assert loop.run_until_complete(main())
        loop.close()
    assert connections_to(site) == []
    gc.collect()  # anything left open would warn


def test_a_loop_that_is_never_closed_leaves_no_noise(site, tmp_path):
    source = f"""
        import asyncio, jsloop
        async def main():
            print((await jsloop.fetch("{site.url}/echo")).status)
        loop = asyncio.new_event_loop()
        loop.run_until_complete(main())
    """
    result = python("-W", "ignore::ResourceWarning", write_script(tmp_path, source))
    assert (result.stdout, result.stderr) == ("200\n", "")


def test_a_server_that_hangs_up_without_answering_rejects(run):
    with socket.create_server(("127.0.0.1", 0)) as server:
        closer = threading.Thread(target=lambda: server.accept()[0].close())
        closer.start()
        with pytest.raises(ConnectionError, match="fetch failed"):
            run(fetch, f"http://127.0.0.1:{server.getsockname()[1]}", "POST")
        closer.join()


@pytest.mark.parametrize("seed", [None, 0, 1])
def test_a_server_on_the_same_loop_runs_on_virtual_time(run, site, seed):
    async def slow(request):
        await asyncio.to_thread(bool)
        return web.Response(body=await jsloop.sleep(3_600_000, bytes(3_000_000)))

    async def proxy(request):
        return web.Response(body=await (await fetch(f"{request.url.origin()}/slow")).bytes())

    async def away(request):
        raise web.HTTPFound(f"{site.url}/echo")

    async def main():
        app = web.Application()
        app.add_routes(web.get(f"/{each.__name__}", each) for each in (slow, proxy, away))
        await (runner := web.AppRunner(app)).setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        url = f"http://127.0.0.1:{runner.addresses[0][1]}"
        async with asyncio.timeout(3700):
            size = len(await (await fetch(f"{url}/proxy")).bytes())
            is_ok = (await fetch(f"{url}/away")).ok
        await runner.cleanup()
        return size, is_ok, jsloop.performance.now() // 60_000

    clock = jsloop.VirtualClock(patience=1e9, seed=seed)
    assert run(main, clock=clock) == (3_000_000, True, 60)
