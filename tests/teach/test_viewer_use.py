"""The viewer is true, leads to the fault, and can be read by anyone on any screen."""

import json

import pytest
from teach import pages
from teach.pages import expect, position, record, texts

from jsloop.teach.trace.wording import as_seen

pytestmark = pytest.mark.slow
UPRIGHT, SIDEWAYS = (360, 640), (740, 360)


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return pages.record_shop(tmp_path_factory.mktemp("shop"))


@pytest.fixture(scope="module")
def crowded(tmp_path_factory):
    return record(tmp_path_factory.mktemp("crowded"), pages.CROWDED)


@pytest.fixture(scope="module")
def orders(tmp_path_factory):
    source = """\
        import jsloop
        for n in range(600):
            jsloop.queue_microtask(print, f"order {n}", "lost".upper() if n in (12, 34) else "ok")
    """
    return record(tmp_path_factory.mktemp("orders"), source)


def go_to(page, step):
    page.fill("#scrubber", str(step.index + 1))


@pytest.mark.parametrize("family", ["node-immediates", "browser-tasks"])
def test_the_page_draws_what_a_generated_program_really_had(open_page, tmp_path, family):
    recording, sightings = pages.record_probed(tmp_path, family)
    pages.check_against_the_run(open_page(recording.html()).evaluate, recording, sightings)


def test_only_what_is_called_is_on_the_stack(open_page, tmp_path):
    source = "import jsloop\njsloop.Promise.reject(1).then(lambda: 0).catch(print)\n"
    recording = record(tmp_path, source)
    page = open_page(recording.html())
    stacks = []
    for step in [step for step in recording.steps if step.kind == "start"]:
        go_to(page, step)
        stacks.append(texts(page, "#stack code"))
    assert stacks == [["script.py"], [], ["print(1)"]]


def test_close_callbacks_are_drawn_in_the_order_in_which_they_run(open_page, tmp_path):
    source = """\
        import jsloop
        def one(): print("one")
        def two(): print("two")
        for listener in (one, two):
            port = jsloop.MessageChannel().port1
            port.on("close", listener)
            port.close()
    """
    recording = record(tmp_path, source)
    first = next(step for step in recording.steps if step.queue == "close")
    page = open_page(recording.html(step=first.index))
    assert texts(page, "[data-queue=close] code") == recording.output.split() == ["two", "one"]


WRITES = [
    ("Loading", ["Loading"]),
    ("\x1b[1;32m...\x1b(B\x1b[m", ["Loading..."]),
    ("\r\x1b[K10%", ["10%"]),
    ("\b\b\b5", ["50%"]),
    ("\r\n\x1b]8;;file:a\x07😀 link\x1b]8;;\x1b\\\r!", ["50%", "! link"]),
    ("\x1b[2K\rdone\n\n", ["50%", "done", ""]),
]


def test_the_console_is_as_a_terminal_would_be_after_each_write(open_page, tmp_path):
    source = "".join(f"print({text!a}, end='')\n" for text, _ in WRITES)
    recording = record(tmp_path, source)
    page, written = open_page(recording.html()), ""
    assert texts(page, "#console li") == []
    for write, (text, lines) in zip(recording.writes, WRITES, strict=True):
        written += text
        go_to(page, recording.steps[write.step])
        assert texts(page, "#console li") == lines
        assert [as_seen(line) for line in written.removesuffix("\n").split("\n")] == lines


def test_the_last_step_has_the_line_the_whole_error_and_all_that_never_ran(open_page, shop):
    page = open_page(shop.html())
    page.click("#to-ending")
    assert texts(page, "#files [aria-pressed=true]") == ["store.py"]
    assert page.get_attribute("#source .current", "value") == "5"
    assert texts(page, "#stack .link") == ["shop.py:7", "store.py:5"]
    assert str(shop.error) in page.inner_text("#error")
    chores = [f"print({chore!r})shop.py:9" for chore in "abcdefghijkl"]
    assert texts(page, "#never-ran li") == [
        "sleep2 timesstore.py:6",
        *chores,
        "show2 timesshop.py:7",
    ]

    page.click("#never-ran .link >> nth=1")
    assert texts(page, "#source .origin") == ["    set_timeout(print, 100, chore)"]
    page.click("#files >> text=store.py")
    assert page.get_attribute("#source .current", "value") == "5"
    assert position(page) == len(shop.steps) - 1


def test_one_rejected_promise_is_in_sight_among_hundreds(open_page, tmp_path):
    source = """\
        import jsloop
        for n in range(150):
            jsloop.Promise.resolve(n - 70).then(lambda n: 1 / n)
    """
    recording = record(tmp_path, source)
    page = open_page(recording.html(step=len(recording.steps)))
    row, panel = page.locator("#promises [data-tone=error]"), page.locator("#promises")
    assert "rejected: ZeroDivisionError" in row.inner_text()
    assert 0 <= row.bounding_box()["y"] - panel.bounding_box()["y"] < 20
    assert texts(page, "#rejected") == ["1 rejected"]
    row.click()
    assert recording.steps[position(page) - 1].kind == "raise"


def test_marks_and_measures_show_in_the_viewer_and_in_perfetto(open_page, tmp_path):
    source = """\
        from jsloop import performance, sleep
        await sleep(5)
        performance.mark("<b>asked")
        await sleep(20)
        performance.measure("answer", "<b>asked")
    """
    recording = record(tmp_path, source)
    page = open_page(recording.html(step=len(recording.steps)))
    assert texts(page, "#marks li") == ["<b>askedat 5 ms", "answer20 ms from 5 ms"]
    page.click("#marks li >> nth=0")
    assert texts(page, "#marks code") == ["<b>asked"]
    assert texts(page, "#source .current") == ['performance.mark("<b>asked")']

    events = json.loads(recording.perfetto())["traceEvents"]
    timings = [each for each in events if each.get("cat") == "user timing"]
    assert [(each["name"], each["ph"], round(each["ts"] / 1000)) for each in timings] == [
        ("<b>asked", "i", 5), ("answer", "b", 5), ("answer", "e", 25),
    ]  # fmt: skip


def test_search_and_a_number_lead_to_any_step(open_page, orders):
    page = open_page(orders.html())
    page.keyboard.press("/")
    page.keyboard.type("12 lost")  # the keys of the player, such as T and Space, are text here
    page.keyboard.press("Enter")
    assert (position(page), texts(page, "#hits")) == (orders.printed[12].step.index, ["1 of 1"])
    page.fill("#query", "4 LOST")
    page.keyboard.press("Shift+Enter")
    assert texts(page, "#console li")[-1] == "order 34 LOST"
    page.fill("#query", "script.py:1")
    assert texts(page, "#hits") == ["1 found"]
    page.keyboard.press("Escape")
    page.keyboard.type("g1500\n")
    assert position(page) == 1499


def test_every_line_and_every_queued_callback_can_be_reached(open_page, orders):
    page = open_page(orders.html(step=len(orders.steps)))
    page.click("#console button")
    assert texts(page, "#console li") == orders.output.splitlines()
    page.click("#console li >> nth=0")
    page.click("[data-queue=microtasks] button")
    assert page.locator("[data-queue=microtasks] .chip").count() == 599


def test_a_focused_panel_scrolls_and_space_presses_a_focused_button(open_page, orders):
    last = len(orders.steps) - 1
    page = open_page(orders.html(step=last + 1))
    page.focus("#console")
    page.keyboard.press("Home")
    expect(page.locator("#console")).to_have_js_property("scrollTop", 0)
    assert position(page) == last
    page.focus("#back")
    page.keyboard.press("Space")
    assert (position(page), page.get_attribute("#play", "aria-label")) == (last - 1, "Play")


@pytest.mark.parametrize("size", [(1920, 1080), (1280, 720)])
def test_a_crowded_run_fits_a_projector_with_every_name_whole(open_page, crowded, size):
    page = open_page(crowded.html(), size=size)
    assert pages.cut_off(page.evaluate, "html, #why, .column, #queues") == []


@pytest.mark.parametrize("size", [UPRIGHT, SIDEWAYS])
def test_a_phone_shows_every_name_whole_and_the_current_line(open_page, crowded, shop, size):
    page = open_page(crowded.html(), size=size, has_touch=True)
    assert pages.cut_off(page.evaluate, "html") == []
    page = open_page(shop.html(), size=size, has_touch=True)
    page.tap("#to-ending")
    line = page.locator("#line" if size == UPRIGHT else "#source .current")
    assert "Promise.reject" in line.inner_text()
    assert 0 < line.bounding_box()["y"] < page.locator("footer").bounding_box()["y"] - 20


@pytest.mark.parametrize(("scheme", "size"), [("light", (1280, 720)), ("dark", UPRIGHT)])
def test_axe_finds_no_fault(open_page, crowded, shop, scheme, size):
    for recording, step in ((crowded, crowded.printed[0].step), (shop, shop.steps[-1])):
        page = open_page(recording.html(step=step.index + 1), size=size, color_scheme=scheme)
        page.fill("#query", "print")
        assert pages.accessibility_faults(page.evaluate) == []
