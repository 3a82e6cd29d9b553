"""aiohttp, httpx, uvicorn and Starlette on our loop."""

import asyncio
import contextlib
import os
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import aiohttp
import httpx
import pytest
import uvicorn
from aiohttp import web
from starlette.applications import Starlette
from starlette.responses import PlainTextResponse, StreamingResponse
from starlette.routing import Route

import jsloop
from jsloop import Promise, async_function, sleep

from support import write_script


@contextlib.asynccontextmanager
async def serving(handler, context=None):
    runner = web.ServerRunner(web.Server(handler))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=context).start()
    try:
        yield f"http{'s' if context else ''}://127.0.0.1:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()


@pytest.fixture
def shout(probe):
    async def shout(request):
        probe("handler")
        body = await sleep(1, await request.read())
        return web.Response(body=body.upper())

    return shout


@pytest.mark.parametrize("is_secure", [False, True])
def test_aiohttp_client_and_server(run, probe, shout, tls, is_secure):
    @async_function
    async def post(session, url, word):
        async with session.post(url, data=word, ssl=tls[1]) as response:
            probe("client")
            return await response.text()

    async def main():
        server = serving(shout, tls[0] if is_secure else None)
        async with server as url, aiohttp.ClientSession() as session:
            return await Promise.all([post(session, url, f"word {n}") for n in range(10)])

    assert run(main) == [f"WORD {n}" for n in range(10)]
    assert probe.checkpoints == {"handler", "client"}


def test_aiohttp_timeouts_work_in_an_async_function(run):
    @async_function
    async def main():
        answer = asyncio.Event()

        async def late(request):
            await answer.wait()
            return web.Response()

        async with serving(late) as url, aiohttp.ClientSession() as session:
            with pytest.raises(TimeoutError):
                await session.get(url, timeout=aiohttp.ClientTimeout(0.02))
            answer.set()

    run(main)


def test_aiohttp_websocket_fed_by_an_interval(run, probe):
    async def ticker(request):
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        word = await socket.receive_str()
        probe("server")
        beats = iter(range(3))

        async def beat():
            n = next(beats)
            if n == 2:
                jsloop.clear_interval(timer)
            await socket.send_str(f"{word} {n}")

        timer = jsloop.set_interval(beat, 1)
        await socket.receive()
        return socket

    async def main():
        async with serving(ticker) as url, aiohttp.ClientSession() as session:
            socket = await session.ws_connect(url)
            await socket.send_str("beat")
            heard = [await socket.receive_str() for _ in range(3)]
            probe("client")
            await socket.close()
            return heard

    assert run(main) == ["beat 0", "beat 1", "beat 2"]
    assert probe.checkpoints == {"server", "client"}


@pytest.mark.parametrize("is_secure", [False, True])
def test_httpx(run, probe, shout, tls, is_secure):
    async def main():
        client = httpx.AsyncClient(verify=tls[1], trust_env=False)
        async with serving(shout, tls[0] if is_secure else None) as url, client:
            responses = await Promise.all([client.post(url, content=word) for word in "abc"])
            probe("client")
            return [response.text for response in responses]

    assert run(main) == ["A", "B", "C"]
    assert probe.checkpoints == {"handler", "client"}


def test_fetch_reaches_a_server_on_its_own_loop(run, shout):
    async def main():
        async with serving(shout) as url:
            return await (await jsloop.fetch(url, "POST", body="word")).text()

    assert run(main) == "WORD"


def test_uvicorn_with_starlette(loop_factory, probe):
    async def promised(request):
        probe("endpoint")
        return PlainTextResponse(await sleep(1, "promised"))

    def threaded(request):
        return PlainTextResponse("threaded")

    async def streamed(request):
        async def words():
            for word in ("stre", "amed"):
                probe("stream")
                yield await sleep(1, word)

        return StreamingResponse(words())

    app = Starlette(routes=[Route(f"/{f.__name__}", f) for f in (promised, threaded, streamed)])
    server = uvicorn.Server(uvicorn.Config(app, loop=loop_factory, log_config=None))
    names, answers = ["promised", "threaded", "streamed"], []

    def ask():
        try:
            with httpx.Client(base_url=url, trust_env=False, timeout=60) as client:
                answers.extend(client.get(name).text for name in names)
        finally:
            server.should_exit = True

    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor() as thread:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread.submit(ask)
        server.run(sockets=[listener])
    assert (answers, probe.checkpoints) == (names, {"endpoint", "stream"})


SERVERS = {
    "uvicorn": """
        import uvicorn

        async def app(scope, receive, send):
            await send({"type": "http.response.start", "status": 200})
            await send({"type": "http.response.body", "body": await jsloop.sleep(1, b"hello")})

        def factory():
            return jsloop.new_event_loop(backend=sys.argv[1])

        uvicorn.run(app, fd=int(sys.argv[2]), loop="__main__:factory", lifespan="off",
                    log_level="warning")
    """,
    "aiohttp": """
        from aiohttp import web

        async def hello(request):
            return web.Response(body=await jsloop.sleep(1, b"hello"))

        app = web.Application()
        app.router.add_get("/", hello)
        web.run_app(app, sock=socket.socket(fileno=int(sys.argv[2])), print=None,
                    loop=jsloop.new_event_loop(backend=sys.argv[1]))
    """,
}


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="passes a descriptor and sends a signal")
@pytest.mark.parametrize("name", SERVERS)
def test_a_servers_own_runner_serves_and_stops_on_ctrl_c(backend, tmp_path, name):
    script = write_script(tmp_path, "        import socket, sys, jsloop" + SERVERS[name])
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port, descriptor = listener.getsockname()[1], listener.fileno()
        command = [sys.executable, script, backend, str(descriptor)]
        server = subprocess.Popen(command, pass_fds=[descriptor], stderr=subprocess.PIPE, text=True)
    with server:
        try:
            answer = httpx.get(f"http://127.0.0.1:{port}/", trust_env=False, timeout=60).text
            server.send_signal(signal.SIGINT)
            errors = server.communicate(timeout=60)[1]
        finally:
            server.kill()
    assert (answer, errors, server.returncode) == ("hello", "", 0)
