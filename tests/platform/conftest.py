import asyncio
import gzip
import json
import queue
import ssl
import threading

import pytest
import trustme
from aiohttp import web


class Site:
    """An aiohttp server on loopback, with a thread and a plain asyncio loop of its own."""

    def __init__(self):
        self.arrivals, self.hang_ups = queue.SimpleQueue(), queue.SimpleQueue()
        authority = trustme.CA()
        self.trust = ssl.create_default_context()
        authority.configure_trust(self.trust)
        self._identity = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        authority.issue_cert("127.0.0.1").configure_cert(self._identity)
        self._loop = asyncio.new_event_loop()
        self._loop.run_until_complete(self._start())
        self._thread = threading.Thread(target=self._loop.run_forever, name="jsloop-test-site")
        self._thread.start()

    async def _start(self):
        app = web.Application(client_max_size=1 << 26)
        for name in (
            "echo",
            "status",
            "redirect",
            "loop",
            "raw",
            "silent",
            "endless",
            "cut",
            "last",
        ):
            app.router.add_route("*", f"/{name}{{rest:.*}}", getattr(self, name))
        self._runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.1)
        await self._runner.setup()
        for context in (None, None, self._identity):
            await web.TCPSite(
                self._runner, "127.0.0.1", 0, ssl_context=context, backlog=999
            ).start()
        ports = [port for _, port in self._runner.addresses]
        self.url, self.other_url = (f"http://127.0.0.1:{port}" for port in ports[:2])
        self.secure_url = f"https://127.0.0.1:{ports[2]}"

    def stop(self):
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.run_until_complete(self._runner.cleanup())
        self._loop.close()

    def arrival(self):
        return asyncio.to_thread(self.arrivals.get, timeout=20)

    def hang_up(self):
        return asyncio.to_thread(self.hang_ups.get, timeout=20)

    async def echo(self, request):
        body = await request.read()
        return web.json_response(
            {
                "method": request.method,
                "target": request.raw_path,
                "headers": {name.lower(): value for name, value in request.headers.items()},
                "body": body[:1000].decode("utf-8", "replace"),
                "size": len(body),
                "port": request.transport.get_extra_info("peername")[1],
            }
        )

    async def status(self, request):
        return web.Response(status=int(request.query["code"]))

    async def redirect(self, request):
        await request.read()
        status = int(request.query.get("code", 302))
        return web.Response(status=status, headers={"Location": request.query["to"]})

    async def loop(self, request):
        raise web.HTTPFound("/loop")

    async def raw(self, request):
        """Sends the request's body back, under the headers that the query names."""
        body, headers = await request.read(), json.loads(request.query.get("headers", "[]"))
        if ["Content-Encoding", "gzip"] in headers:
            body = gzip.compress(body)
        return web.Response(body=body, headers=[tuple(pair) for pair in headers])

    async def silent(self, request):
        hang_ups = self.hang_ups  # of this test, even if the next has begun
        self.arrivals.put(request.path)
        try:
            await asyncio.Event().wait()
        finally:
            hang_ups.put(request.path)

    async def endless(self, request):
        response = web.StreamResponse()
        await response.prepare(request)
        await response.write(b"first")
        await self.silent(request)

    async def cut(self, request):
        response = web.StreamResponse(headers={"Content-Length": "100"})
        await response.prepare(request)
        await response.write(b"half")
        request.transport.close()
        return response

    async def last(self, request):
        """Sends many bytes in chunks, and hangs up straight after."""
        response = web.StreamResponse()
        response.force_close()
        response.enable_chunked_encoding()
        if "gzip" in request.query:
            response.enable_compression(web.ContentCoding.gzip)
        await response.prepare(request)
        await response.write(bytes(int(request.query["size"])))
        return response


@pytest.fixture(scope="module")
def running_site():
    site = Site()
    yield site
    site.stop()


@pytest.fixture
def site(running_site):
    running_site.arrivals, running_site.hang_ups = queue.SimpleQueue(), queue.SimpleQueue()
    return running_site
