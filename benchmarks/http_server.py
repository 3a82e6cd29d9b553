"""An aiohttp or uvicorn server in a process of its own, on loopback, and a load to put on it."""

import asyncio
import contextlib
import socket
import subprocess
import sys
import time
import urllib.parse
from pathlib import Path

from aiohttp import web

import jsloop
from benchmarks.workloads import PEER_LOOPS

BODIES = {"/small": b'{"hello": "world"}', "/large": bytes(4 << 20)}


@contextlib.contextmanager
def server_on(loop, framework="aiohttp"):
    """The address of a server on a peer's loop, or under `jsloop.run` in the named mode."""
    command = [sys.executable, "-m", __spec__.name, loop, framework]
    root = Path(__file__).parent.parent
    with subprocess.Popen(command, cwd=root, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield f"http://127.0.0.1:{int(process.stdout.readline())}"
        finally:
            process.terminate()


def cpu_per_request(url, connections, requests, keep_alive=True):
    """Microseconds of the server's processor time, with a request open on each connection."""
    address = ("127.0.0.1", urllib.parse.urlsplit(url).port)

    def connect(count):
        return [stack.enter_context(socket.create_connection(address)) for _ in range(count)]

    def ask(clients, path):
        for client in clients:
            client.sendall(b"GET %s HTTP/1.1\r\nHost: here\r\n\r\n" % path)
        return list(map(receive, clients))

    def receive(client):
        answer = client.recv(4096)
        return answer + client.recv(4096) if answer.endswith(b"\r\n\r\n") else answer

    def cpu_so_far():
        return float(ask(connect(1), b"/cpu")[0].rpartition(b"\n")[2])

    with contextlib.ExitStack() as stack:
        clients, began = connect(connections), cpu_so_far()
        for _ in range(requests // connections):
            assert all(answer.endswith(BODIES["/small"]) for answer in ask(clients, b"/small"))
            if not keep_alive:
                stack.close()
                clients = connect(connections)
        return (cpu_so_far() - began) * 1e6 / requests


def body_of(path):
    return str(time.process_time()).encode() if path == "/cpu" else BODIES[path]


async def on_aiohttp():
    async def answer(request):
        return web.Response(body=body_of(request.path))

    app = web.Application()
    app.router.add_get("/{name}", answer)
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    print(runner.addresses[0][1], flush=True)
    await asyncio.Event().wait()


async def on_uvicorn():
    import uvicorn

    async def app(scope, receive, send):
        body = body_of(scope["path"])
        headers = [(b"content-length", b"%d" % len(body))]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        await send({"type": "http.response.body", "body": body})

    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    print(listener.getsockname()[1], flush=True)
    await uvicorn.Server(uvicorn.Config(app, lifespan="off", log_level="error")).serve([listener])


if __name__ == "__main__":
    serve = {"aiohttp": on_aiohttp, "uvicorn": on_uvicorn}[sys.argv[2]]
    if sys.argv[1] in PEER_LOOPS:
        PEER_LOOPS[sys.argv[1]]().run_until_complete(serve())
    else:
        jsloop.run(serve, mode=sys.argv[1])
