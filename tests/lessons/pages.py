"""Building a site, and visiting its pages in real Chromium."""

from contextlib import contextmanager
from pathlib import Path

from engines import require

from support import cli

PHONE = {"width": 360, "height": 740}


def npm_package(name):
    folder = Path(__file__).parents[1] / "node_modules" / name
    require(folder.is_dir(), f"{name} (`npm install --prefix tests`)")
    return folder


def build(folder, *args):
    result = cli("learn", *args, "--html", folder)
    assert (result.returncode, result.stderr) == (0, "")
    return folder


@contextmanager
def visiting(chromium, file, mocks=None):
    """The page, opened from the disk. It may raise no error and ask nothing of the network.

    `mocks` has a Playwright handler for each pattern of addresses that it may ask for.
    """
    page, faults = chromium.open(""), []

    async def refuse(route):
        faults.append(route.request.url)
        await route.abort()

    async def go():
        await page.context.unroute_all()
        await page.context.route(lambda address: address.startswith("http"), refuse)
        for pattern, handler in (mocks or {}).items():
            await page.context.route(pattern, handler)
        page.on("pageerror", lambda error: faults.append(error))
        await page.goto(file.as_uri())

    try:
        chromium.wait(go())
        yield page
    finally:
        chromium.wait(page.context.close())
    assert faults == []


async def accessibility_faults(page):
    """What axe-core finds in both colour schemes, and whether the page overflows a phone.

    The viewer, in its frame, has tests of its own.
    """
    await page.evaluate((npm_package("axe-core") / "axe.min.js").read_text("utf-8"))
    faults, usual = [], page.viewport_size
    for scheme, size in (("dark", PHONE), ("light", usual)):
        await page.emulate_media(color_scheme=scheme)
        await page.set_viewport_size(size)
        found = await page.evaluate("axe.run({ iframes: false, preload: false })")
        faults += [(each["id"], each["nodes"][0]["html"]) for each in found["violations"]]
        if await page.evaluate("document.documentElement.scrollWidth") > size["width"]:
            faults.append(("too wide", size))
    return faults
