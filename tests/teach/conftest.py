import shutil

import pytest
from engines import require


@pytest.fixture(scope="module")
def browser():
    chromium = require(shutil.which("chromium") or shutil.which("google-chrome"), "Chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        yield browser
        browser.close()


@pytest.fixture
def open_page(browser, tmp_path_factory):
    """Opens HTML in Chromium. No page may fetch anything or raise an error."""
    problems = []

    def open_page(html, address="", size=(1280, 720), **options):
        path = tmp_path_factory.mktemp("viewer") / "page.html"
        path.write_text(html, "utf-8")
        page = browser.new_page(viewport={"width": size[0], "height": size[1]}, **options)
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda message: problems.append(message.text))
        page.on("request", lambda sent: sent.url.startswith("file:") or problems.append(sent.url))
        page.goto(path.as_uri() + address)
        return page

    yield open_page
    for context in browser.contexts:
        context.close()
    assert problems == []
