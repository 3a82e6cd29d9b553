"""The viewer in real Chromium, on its own and in a real Jupyter kernel's output."""

import html

import pytest
from teach.pages import expect, position, record, texts

pytestmark = pytest.mark.slow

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
def recording(tmp_path_factory):
    return record(tmp_path_factory.mktemp("script"), SCRIPT)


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


@pytest.mark.parametrize("size", [(360, 640), (640, 360), (1024, 768)])
def test_the_sentence_the_line_and_the_buttons_fit_the_screen(open_page, recording, size):
    width, height = size
    page = open_page(recording.html(), "#step=5", size)
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    for selector in ("#sentence", "#source .current", "#play", "#speed", "#theme"):
        box = page.locator(selector).bounding_box()
        assert 0 <= box["x"] < box["x"] + box["width"] <= width
        assert 0 <= box["y"] < box["y"] + box["height"] <= height


def test_a_page_opens_at_a_given_step_on_its_own_and_in_a_frame(open_page, recording):
    page = open_page(recording.html(step=7))
    assert position(page) == 6
    page.goto(page.url.partition("#")[0] + "#step=9")
    expect(page.locator("#step")).to_have_value("9")

    address = page.url.partition("#")[0]
    frames = f'''<iframe src="{address}#step=4"></iframe>
        <iframe sandbox="allow-scripts" srcdoc="{html.escape(recording.html(step=5))}"></iframe>'''
    outer = open_page(f'<div style="height: 200vh"></div>{frames}')
    assert [position(frame) for frame in outer.main_frame.child_frames] == [3, 4]
    assert outer.evaluate("scrollY") == 0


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
