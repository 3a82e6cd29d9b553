"""The same requests from Node and from jsloop, to one loopback server."""

import gzip
import json
import socketserver
import threading
import time
import zlib

import brotlicffi as brotli
import pytest
from engines import run_on_node

import jsloop
from jsloop import FetchError, fetch

from support import python, unix_only

pytestmark = pytest.mark.slow

TEXT = b"hello " * 100_000
BODIES = {
    "x-gzip": ("x-gzip", gzip.compress(TEXT)),
    "members": ("GZip", gzip.compress(TEXT) * 2),
    "zeros": ("gzip", gzip.compress(TEXT) + bytes(9)),
    "no-trailer": ("gzip", gzip.compress(TEXT)[:-8]),
    "corrupt": ("gzip", b"this is no gzip"),
    "empty": ("gzip", b""),
    "zlib": ("deflate", zlib.compress(TEXT)),
    "raw": ("deflate", zlib.compress(TEXT, wbits=-15)),
    "br": ("br", brotli.compress(TEXT, quality=1)),
    "stacked": ("gzip, br", brotli.compress(gzip.compress(TEXT))),
    "two-lines": ("deflate\r\nContent-Encoding: gzip", gzip.compress(zlib.compress(TEXT))),
    "unknown": ("gzip, rot13", b"as it is"),
    "nan": ("identity", b"[NaN]"),
}
LOCATIONS = {"utf-8": "/grün?q=ö".encode(), "latin-1": b"/gr\xfcn", "slashes": b"\\a\\..\\b//c"}
SPELLINGS = ["/a b/é?q=é '\"<", "/a/%2e%2E/b/./c#part", "/a\\b\t/{x}`?{x}`|^", "/%zz%2f?%7e+"]
CASES = [
    *([f"/body/{name}", {}] for name in BODIES),
    *([f"/redirect/{name}", {}] for name in LOCATIONS),
    *([path, {}] for path in SPELLINGS),
    ["/headers", {"headers": {"x-a": "1", "X-A": "2"}}],
    ["/headers", {"headers": [["cookie", "a=1"], ["Cookie", "b=2"]]}],
    *(["/hang-up", {"method": method}] for method in ("GET", "PUT", "DELETE", "POST")),
]


class Handler(socketserver.StreamRequestHandler):
    def handle(self):
        while lines := list(iter(lambda: self.rfile.readline().strip(), b"")):
            path = lines[0].split()[1]
            kind, _, name = path.decode()[1:].partition("/")
            self.server.seen.append(path.decode())
            if kind == "hang-up":
                return
            if kind == "body":
                self.reply(BODIES[name][1], f"Content-Encoding: {BODIES[name][0]}".encode())
            elif kind == "redirect":
                self.reply(b"", b"Location: " + LOCATIONS[name], 302)
            elif kind == "large":
                self.reply(TEXT)
            else:
                ours = [line for line in lines if line.lower().startswith((b"x-", b"cookie"))]
                self.reply(b" ".join([path, *ours]))
            if kind == "last":
                self.server.may_close.wait()
                return

    def reply(self, body, header=b"Server: test", status=200):
        head = b"HTTP/1.1 %d OK\r\nContent-Length: %d\r\n%b\r\n\r\n" % (status, len(body), header)
        self.wfile.write(head + body)


class Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 512

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.seen, self.may_close, self.has_closed = [], threading.Event(), threading.Event()

    def shutdown_request(self, request):
        super().shutdown_request(request)
        self.has_closed.set()

    def handle_error(self, *_):
        """Clients hang up on corrupt bodies."""


@pytest.fixture
def server():
    with Server() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_what_is_sent_and_what_comes_back_is_as_in_node(run, server, node):
    source = f"""
        for (const [path, options] of {json.dumps(CASES)}) {{
          const text = fetch("{server.url}" + path, options)
            .then(response => path == "/body/nan" ? response.json() : response.text());
          console.log(await text.then(it => `${{it.length}} ${{it.slice(-60)}}`, () => "failed"));
        }}
    """

    async def outcome(path, options):
        try:
            response = await fetch(server.url + path, **options)
            text = await (response.json() if path == "/body/nan" else response.text())
        except FetchError, json.JSONDecodeError:
            return "failed"
        return f"{len(text)} {text[-60:]}"

    async def main():
        return [await outcome(*case) for case in CASES]

    expected = run_on_node(node, source, name="main.mjs")
    seen_from_node, server.seen = server.seen, []
    assert run(main) == expected
    assert server.seen == seen_from_node


def test_zstd_is_decoded_frame_by_frame(run, server, monkeypatch):
    from aiohttp.compression_utils import HAS_ZSTD

    frame = bytes.fromhex("28b52ffd2002110000") + b"hi"
    monkeypatch.setitem(BODIES, "zstd", ("zstd", frame * 2))
    assert HAS_ZSTD  # so it is also asked for
    assert run(lambda: fetch(f"{server.url}/body/zstd").then(jsloop.Response.text)) == "hihi"


def test_a_post_survives_a_connection_that_closed_while_the_loop_was_busy(run, server):
    async def main():
        await (await fetch(f"{server.url}/last")).text()
        await jsloop.sleep(1)
        server.may_close.set()
        server.has_closed.wait()
        time.sleep(0.01)
        return await (await fetch(f"{server.url}/next", method="POST")).text()

    assert run(main) == "/next"
    assert server.seen == ["/last", "/next"]


@unix_only
@pytest.mark.parametrize(("path", "size"), [("/small", 6), ("/large", len(TEXT))])
def test_300_requests_at_once_fit_into_256_descriptors(server, backend, path, size):
    source = f"""if True:
        import jsloop, resource
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
        async def main():
            responses = await jsloop.Promise.all(
                [jsloop.fetch("{server.url}{path}") for _ in range(300)]
            )
            print(sum([len(await each.bytes()) for each in responses]))
        jsloop.run(main, backend="{backend}")
    """
    result = python("-c", source)
    assert (result.stdout, result.stderr) == (f"{300 * size}\n", "")
