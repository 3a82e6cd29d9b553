"""Run JavaScript on a real Node or in a real Chromium, and return the lines that it logs.

    def test_order(node):
        assert run_on_node(node, "console.log(1)") == ["1"]

    with Chromium() as chromium:
        assert chromium.run("console.log(1)", lines=1) == ["1"]

A missing engine skips the test, or fails it when the environment has CI=true.
"""

import asyncio
import os
import shutil
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest

PATIENCE = 60  # seconds; only a program that hangs takes this long
AFTERMATH = 0.1  # seconds for which a page may go on to log more than was expected


def require(found, engine):
    if not found:
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up(f"{engine} is not installed")
    return found


def find_node():
    return shutil.which("node")


def node_version(node):
    result = subprocess.run([node, "--version"], capture_output=True, text=True, check=True)
    return result.stdout.strip().removeprefix("v")


def run_on_node(node, source, files=None, name="main.js", exit_code=0):
    """Run `source` as the file `name`, in a fresh folder that also holds `files` (name: text)."""
    command = [node, name]
    with tempfile.TemporaryDirectory() as folder:
        for file, text in {**(files or {}), name: source}.items():
            Path(folder, file).write_text(text, "utf-8")
        result = subprocess.run(
            command, cwd=folder, capture_output=True, encoding="utf-8", timeout=PATIENCE
        )
    assert result.returncode == exit_code, result.stdout + result.stderr
    return result.stdout.splitlines()


class Chromium:
    """One headless browser, as a context manager.

    Playwright's loop runs only during a call, so `jsloop.run` works between calls.
    """

    ORIGIN = "http://localhost/"  # answered by a route, so nothing listens and nothing is sent
    FLAGS = ("--disable-gpu", "--disable-quic", "--disable-background-networking")

    def __enter__(self):
        executable = require(shutil.which("chromium"), "Chromium")
        try:
            from playwright.async_api import async_playwright
        except ImportError:
            require(None, "Playwright")
        self._runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
        self._playwright = self.wait(async_playwright().start())
        launch = self._playwright.chromium.launch(executable_path=executable, args=self.FLAGS)
        self._browser = self.wait(launch)
        self.version = self._browser.version
        return self

    def __exit__(self, *_):
        with self._runner:
            self.wait(self._browser.close())
            self.wait(self._playwright.stop())

    def wait(self, call):
        """The result of a call to Playwright's async API."""
        return self._runner.run(asyncio.wait_for(call, PATIENCE))

    def open(self, source, files=None, body="", on_line=None):
        """A Playwright page that has run `source` after `body`, with `files` as its siblings."""
        page = f'<!doctype html><meta charset="utf-8">{body}<script src="main.js"></script>'
        site = {**(files or {}), "main.js": source, "index.html": page}
        return self.wait(self._open(site, on_line))

    def run(self, source, *, lines, files=None, body="<button>Click</button>", clicks=0):
        """What a page and its workers log, once that is `lines` lines or the wait has run out.

        After loading, the page's button gets `clicks` real clicks.
        """
        logged = []
        page = self.open(source, files, body, logged.append)
        try:
            for _ in range(clicks):
                self.wait(page.click("button"))
            with suppress(TimeoutError):
                self.wait(_until(lambda: len(logged) >= lines))
            self.wait(asyncio.sleep(AFTERMATH))
        finally:
            self.wait(page.close())
        return logged

    async def _open(self, site, on_line):
        async def serve(route):
            name = route.request.url.removeprefix(self.ORIGIN)
            kind = "text/html" if name.endswith(".html") else "text/javascript"
            status = 200 if name in site else 404
            await route.fulfill(status=status, body=site.get(name, ""), content_type=kind)

        page = await self._browser.new_page()
        await page.context.route("**/*", serve)
        if on_line is not None:
            page.on("console", lambda message: message.type == "log" and on_line(message.text))
        await page.goto(self.ORIGIN + "index.html")
        return page


async def _until(condition):
    while not condition():
        await asyncio.sleep(0.01)
