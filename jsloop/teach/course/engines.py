"""Running a lesson's JavaScript on the engines that are installed."""

from __future__ import annotations

import asyncio
import html
import importlib.util
import os
import shutil
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import unquote, urlsplit

from jsloop.kernel import ModeName
from jsloop.teach.course.lesson import Lesson
from jsloop.teach.playground.bundle import FILES

if TYPE_CHECKING:
    from playwright.async_api import Browser, Page, Route

ORIGIN = "http://localhost/"  # answered from the lesson's folder, so nothing listens there
CHROMIUMS = ("chromium", "chromium-browser", "google-chrome", "microsoft-edge")
CHANNELS = ("chrome", "msedge")  # which Playwright finds where macOS and Windows keep them
POLL = 0.05  # seconds
LONGEST_LINE = 2**24


@dataclass
class Output:
    """Filled in as a program runs."""

    lines: list[str] = field(default_factory=list)
    error: str = ""  # the first that nothing caught

    def add(self, text: str) -> None:
        self.lines += [line for line in text.splitlines() if line.strip()]  # as in a quiz

    def fail(self, error: str) -> None:
        self.error = self.error or error


class Engine(NamedTuple):
    name: str
    mode: ModeName
    run: Callable[[Lesson, Output], Awaitable[None]]  # to the program's end, unless cancelled


@asynccontextmanager
async def installed_engines(modes: set[ModeName]) -> AsyncIterator[list[Engine]]:
    async with AsyncExitStack() as stack:
        engines = await _nodes() if "node" in modes else []
        if "browser" in modes and importlib.util.find_spec("playwright"):
            engines += await _browsers(stack)
        yield engines


async def _nodes() -> list[Engine]:
    found = filter(None, (shutil.which("node", path=folder) for folder in os.get_exec_path()))
    engines = []
    for node in dict.fromkeys(map(os.path.realpath, found)):
        pipe = asyncio.subprocess.PIPE
        process = await asyncio.create_subprocess_exec(node, "--version", stdout=pipe)
        version = (await process.communicate())[0].decode().strip().removeprefix("v")
        engines.append(Engine(f"Node {version}", "node", partial(_run_on_node, node)))
    return engines


async def _run_on_node(node: str, lesson: Lesson, output: Output) -> None:
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(
        node, "main.js", cwd=lesson.folder, env=os.environ | {"FORCE_COLOR": "0"},
        stdin=asyncio.subprocess.DEVNULL, stdout=pipe, stderr=pipe, limit=LONGEST_LINE,
    )  # fmt: skip
    assert process.stdout is not None and process.stderr is not None
    errors = asyncio.ensure_future(process.stderr.read())
    try:
        async for line in process.stdout:
            output.add(line.decode(errors="replace"))
        if code := await process.wait():
            lines = (await errors).decode(errors="replace").splitlines()
            output.fail(next((each for each in lines if "Error: " in each), f"exit code {code}"))
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await asyncio.gather(process.stdout.read(), errors, process.wait())


async def _browsers(stack: AsyncExitStack) -> list[Engine]:
    """The first Chromium that is found, and any other browser that Playwright has installed."""
    from playwright.async_api import Error, async_playwright

    playwright = await stack.enter_async_context(async_playwright())
    chromiums: list[dict[str, Any]] = [
        *({"executable_path": path} for path in map(shutil.which, CHROMIUMS) if path),
        *({"channel": channel} for channel in CHANNELS),
    ]
    engines = []
    for name, kind, ways in (
        ("Chromium", playwright.chromium, [*chromiums, {}]),
        ("Firefox", playwright.firefox, [{}]),
        ("WebKit", playwright.webkit, [{}]),
    ):
        for way in ways:
            with suppress(Error):  # it is not installed
                browser = await stack.enter_async_context(await kind.launch(**way))
                run = partial(_run_in_browser, browser)
                engines.append(Engine(f"{name} {browser.version}", "browser", run))
                break
    return engines


async def _run_in_browser(browser: Browser, lesson: Lesson, output: Output) -> None:
    from playwright.async_api import Error

    async with await browser.new_context() as context:
        await context.route(f"{ORIGIN}**", partial(_serve, lesson))
        page = await context.new_page()
        page.on(
            "console", lambda said: output.add(said.text) if said.type in ("log", "info") else None
        )
        page.on("pageerror", lambda error: output.fail(f"{error.name}: {error.message}"))
        try:
            await _play(page, lesson.settings.clicks)
        except Error as error:
            output.fail(error.message.partition("\n")[0])


async def _play(page: Page, clicks: list[str]) -> None:
    await page.goto(ORIGIN)
    centres = await page.evaluate(_CENTRES, clicks)
    counter = (FILES / "pending.js").read_text("utf-8")
    pending = await page.evaluate_handle(f"() => {{ {counter}; return countPending(); }}")
    # Added to a page that has loaded, since one whose script never ends would never load.
    await page.add_script_tag(url="main.js")
    # All at once, so that a click arrives while an earlier one's handler is still running.
    await asyncio.gather(*(page.mouse.click(x, y) for x, y in centres))
    quiet_polls = 0
    while quiet_polls < 2:
        await asyncio.sleep(POLL)
        quiet_polls = 0 if await pending.evaluate("count => count()") else quiet_polls + 1


_CENTRES = """ids => ids.map(id => {
    const { x, y, width, height } = document.getElementById(id).getBoundingClientRect();
    return [x + width / 2, y + height / 2];
})"""


async def _serve(lesson: Lesson, route: Route) -> None:
    name = unquote(urlsplit(route.request.url).path).lstrip("/")
    file = lesson.folder / name
    if not name:
        ids = map(html.escape, dict.fromkeys(lesson.settings.clicks))
        buttons = "".join(f'<button id="{each}">{each}</button>' for each in ids)
        await route.fulfill(
            body=f'<!doctype html><meta charset="utf-8">{buttons}', content_type="text/html"
        )
    elif file.is_file() and file.resolve().is_relative_to(lesson.folder.resolve()):
        await route.fulfill(path=file)
    else:
        await route.fulfill(status=404)
