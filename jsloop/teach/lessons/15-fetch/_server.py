"""Runs in threads, to stay out of the recording."""

from http.server import (
    BaseHTTPRequestHandler,
    ThreadingHTTPServer,
)
from threading import Thread

from jsloop import async_function


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path == "/slow":
            self.rfile.read()  # until the client leaves
            return
        status = 200 if self.path == "/user" else 404
        self.send_response_only(status)
        self.send_header("Content-Length", "0")
        self.end_headers()


@async_function
async def serve(main):
    address = ("127.0.0.1", 0)
    with ThreadingHTTPServer(address, Handler) as http:
        Thread(
            target=http.serve_forever, args=(0.01,)
        ).start()
        try:
            port = http.server_port
            await main(f"http://127.0.0.1:{port}")
        finally:
            http.shutdown()
