"""The viewer in real Chromium, on its own and in a real Jupyter kernel's output."""

import os
import shutil

import pytest

import jsloop
from jsloop.teach.trace import trace_script

from support import write_script

SCRIPT = """\
    from jsloop import Promise, set_immediate, set_timeout

    def slow(): print("slow")
    def quick(): print("quick")
    def soon(): print("soon")
    def handler(): print("handler")

    set_timeout(slow, 1000)
    set_timeout(quick, 0)
    set_immediate(soon)
    Promise.resolve().then(handler)
    print("end")
"""


@pytest.fixture(scope="module")
def open_page(tmp_path_factory):
    """Opens HTML in Chromium. No page may fetch anything or raise an error."""
    chromium = shutil.which("chromium") or shutil.which("google-chrome")
    if chromium is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("needs Chromium")
    from playwright.sync_api import sync_playwright

    problems = []

    def open_page(html, address="", **options):
        path = tmp_path_factory.mktemp("viewer") / "page.html"
        path.write_text(html, "utf-8")
        page = browser.new_page(**{"viewport": {"width": 1280, "height": 720}, **options})
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda message: problems.append(message.text))
        page.on("request", lambda sent: sent.url.startswith("file:") or problems.append(sent.url))
        page.goto(path.as_uri() + address)
        return page

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        yield open_page
        browser.close()
    assert problems == []


def record(folder, source, name="script.py"):
    script = write_script(folder, source, name)
    return trace_script(script, clock=jsloop.VirtualClock(), echo=False)


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    return record(tmp_path_factory.mktemp("script"), SCRIPT)


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def position(page):
    return int(page.input_value("#scrubber")) - 1


def test_one_step_shows_the_whole_state(open_page, recording):
    page = open_page(recording.html(), f"#step={recording.printed[1].step.index + 1}")
    assert texts(page, "#source .current") == ['def handler(): print("handler")']
    assert texts(page, "#stack code") == ["handler"]
    assert texts(page, "#ready code") == ["soon"]
    assert texts(page, "#waiting .chip") == ["quickin 1 ms", "slowin 1,000 ms"]
    assert texts(page, "#phases [aria-current=true]") == ["microtasks"]
    assert texts(page, "#promises small") == ["fulfilled", "pending"]
    assert texts(page, "#console li") == ["end", "handler"]
    assert texts(page, "#sentence") == ["handler prints handler."]


def test_stepping_back_shows_what_stepping_forward_did(open_page, recording):
    page = open_page(recording.html())
    forward, backward = [], []
    for seen, key in ((forward, "ArrowRight"), (backward, "ArrowLeft")):
        for _ in recording.steps:
            seen.append(texts(page, "#sentence, #race, main"))
            page.keyboard.press(key)
    assert forward == backward[::-1]
    sentences = [step.sentence + step.race for step in recording.steps]
    shown = ["".join((why + race).split()) for why, race, _ in forward]
    assert shown == ["".join(each.replace("`", "").split()) for each in sentences]


def test_every_control_moves_to_its_step(open_page, recording):
    page = open_page(recording.html())
    starts = [step.index for step in recording.steps if step.kind == "start"]
    last = len(recording.steps) - 1
    moves = [
        (lambda: page.click("#forward"), 1),
        (lambda: page.click("#next-callback"), starts[1]),
        (lambda: page.keyboard.press("ArrowDown"), starts[2]),
        (lambda: page.click("#previous-callback"), starts[1]),
        (lambda: page.click("#back"), starts[1] - 1),
        (lambda: page.keyboard.press("End"), last),
        (lambda: page.click("#console li >> nth=1"), recording.printed[1].step.index),
        (lambda: page.click("#source li >> nth=2"), starts[-1]),
        (lambda: page.fill("#scrubber", "5"), 4),
        (lambda: page.keyboard.press("ArrowRight"), 5),
        (lambda: page.keyboard.press("Home"), 0),
    ]
    for move, expected in moves:
        move()
        assert position(page) == expected


@pytest.mark.parametrize("speed", ["50", "2000"])
def test_playback_ends_with_the_same_order_at_any_speed(open_page, recording, speed):
    page = open_page(recording.html())
    page.select_option("#speed", speed)
    page.keyboard.press("Space")
    page.wait_for_selector("#forward[aria-disabled=true]")
    assert texts(page, "#console li") == ["end", "handler", "soon", "quick", "slow"]
    assert page.get_attribute("#play", "aria-label") == "Play"


def test_the_theme_follows_the_system_until_it_is_switched(open_page, recording):
    def background(page):
        return page.evaluate("getComputedStyle(document.body).backgroundColor")

    light, dark = (open_page(recording.html(), color_scheme=each) for each in ("light", "dark"))
    dark_background = background(dark)
    assert background(light) != dark_background
    light.click("#theme")
    assert background(light) == dark_background


@pytest.mark.parametrize("size", [(360, 640), (1024, 768), (1920, 1080)])
def test_the_sentence_the_line_and_the_buttons_fit_the_screen(open_page, recording, size):
    width, height = size
    page = open_page(recording.html(), "#step=5", viewport={"width": width, "height": height})
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    for selector in ("#sentence", "#source .current", "#play", "#speed", "#theme"):
        box = page.locator(selector).bounding_box()
        assert 0 <= box["x"] < box["x"] + box["width"] <= width
        assert 0 <= box["y"] < box["y"] + box["height"] <= height


def test_source_output_and_names_stay_text(open_page, tmp_path):
    markup = "</script><!--<img src=x><b>$data</b>&amp;"
    source = f"import jsloop  # {markup}\njsloop.Promise.resolve({markup!r}).then(print)\n"
    page = open_page(record(tmp_path, source).html(title=markup), "#step=99")
    assert texts(page, "#console li") == texts(page, "h1") == [markup]
    assert texts(page, "#source li") == source.splitlines()
    assert page.locator("img, main b, h1 b").count() == 0


def test_fifty_thousand_steps_keep_the_page_small(open_page, tmp_path):
    source = "import jsloop\nfor n in range(12_500): jsloop.queue_microtask(print, n)\n"
    recording = record(tmp_path, source)
    page = open_page(recording.html(), f"#step={recording.printed[5000].step.index + 1}")
    assert len(recording.steps) > 50_000
    assert texts(page, "[data-queue=microtasks] output") == ["7,499"]
    assert texts(page, "#console li")[-1] == "5000"
    assert page.locator("*").count() < 600


NOTEBOOK_CELL = """\
import jsloop

def main():
    jsloop.set_timeout(lambda: print("from the cell"), 5)

jsloop.trace(main)
"""


@pytest.fixture(scope="module")
def cell_output():
    from jupyter_client.manager import start_new_kernel

    manager, client = start_new_kernel(kernel_name="python3")
    messages = []
    try:
        for cell in (NOTEBOOK_CELL, "await jsloop.sleep(1)"):
            reply = client.execute_interactive(cell, output_hook=messages.append, timeout=60)
            assert reply["content"]["status"] == "ok", reply["content"]
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
    (result,) = [each for each in messages if each["msg_type"] == "execute_result"]
    return result["content"]["data"]["text/html"]


def test_a_notebook_shows_the_viewer_inline(open_page, cell_output):
    page = open_page(f"<!doctype html><meta charset=utf-8>{cell_output}")
    viewer = page.frame_locator("iframe")
    viewer.locator("#next-callback").click()
    page.keyboard.press("ArrowRight")
    assert texts(viewer, "#console li") == ["from the cell"]
    assert "set_timeout" in viewer.locator("#source .current").text_content()


def test_a_promise_that_was_made_on_no_line_is_listed(open_page, tmp_path):
    source = "import jsloop\njsloop.map_chunked(id, (jsloop.sleep(ms) for ms in [5]))"
    recording = record(tmp_path, source)
    assert recording.promises[-1].place is None
    page = open_page(recording.html(), f"#step={len(recording.steps)}")
    assert texts(page, "#promises code")[-1] == "jsloop.sleep(ms)"
