"""`jsloop learn --html`, and its pages in real Chromium."""

import re
from urllib.parse import unquote

import pytest
from lessons.pages import accessibility_faults, build, visiting

from jsloop.teach.course.catalogue import read_course

from support import cli

pytestmark = pytest.mark.slow


def guess(chromium, page, *lines):
    for line in lines:
        chromium.wait(page.locator("#choices").get_by_text(line, exact=True).click())
    chromium.wait(page.click("#check"))
    return chromium.wait(page.inner_text("#verdict"))


def test_every_lesson_has_a_quiz_and_a_viewer_and_every_link_works(site):
    pages = sorted(site.glob("[0-9]*/index.html"))
    assert [page.parent.name for page in pages] == [e.folder.name for e in read_course().lessons]
    for page in [site / "index.html", site / "playground" / "index.html", *pages]:
        text = page.read_text("utf-8")
        links = re.findall(r'(?:href|src)="(?!data:)([^"#]+)', text)
        assert [link for link in links if not (page.parent / unquote(link)).is_file()] == []
        assert page not in pages or ('id="quiz"' in text and "viewer.html" in links)


def test_a_wrong_guess_is_explained_and_a_second_try_can_be_right(site, chromium):
    with visiting(chromium, site / "index.html") as page:
        chromium.wait(page.click("text=Promises against timers"))
        chromium.wait(page.wait_for_selector("#quiz"))
        assert not chromium.wait(page.is_visible("#answer .output"))
        verdict = guess(chromium, page, "end", "timer", "first then", "second then")
        assert 'Output line 2 is "first then", not "timer"' in verdict and "microtask" in verdict
        assert chromium.wait(page.is_visible("#answer .output"))
        assert "#step=" in chromium.wait(page.get_attribute("iframe", "src"))
        chromium.wait(page.locator("iframe").scroll_into_view_if_needed())
        chromium.wait(page.frame_locator("iframe").get_by_text("set_timeout").first.wait_for())
        chromium.wait(page.click("#clear"))
        assert "Right" in guess(chromium, page, "end", "first then", "second then", "timer")


def test_either_order_of_a_race_is_right(site, chromium):
    with visiting(chromium, site / "09-node-queues" / "index.html") as page:
        assert "Right" in guess(chromium, page, "tick", "then", "microtask", "timer", "immediate")


def test_a_guess_can_be_typed(site, chromium):
    with visiting(chromium, site / "02-timers" / "index.html") as page:
        for key in ("a", "b", "Backspace", "Enter"):
            chromium.wait(page.keyboard.press(key))
        assert chromium.wait(page.locator("#guess li").count()) == 1
        assert "Not quite" in chromium.wait(page.inner_text("#verdict"))


def test_pages_are_no_wider_than_a_phone(site, chromium):
    with visiting(chromium, site / "index.html") as page:
        chromium.wait(page.set_viewport_size({"width": 360, "height": 740}))
        for name in (".", "12-chunks", "19-await-rounds"):  # the list, long lines, and a table
            file = site / name / "index.html"
            chromium.wait(page.goto(file.as_uri()))
            chromium.wait(page.evaluate("document.querySelector('summary')?.click()"))
            assert chromium.wait(page.evaluate("document.body.scrollWidth")) <= 360, file


def test_a_teachers_words_stay_text_and_pictures_are_kept(write_lesson, chromium):
    markup = "</script><u>x</u>"
    files = {
        "lesson.md": f"# `{markup}`\n\n{markup}\n\n![A dot](dot.svg)",
        "main.py": f"print('{markup}')\nprint('other')",
        "main.js": f"// {markup}",
        "dot.svg": '<svg xmlns="http://www.w3.org/2000/svg" width="7" height="7"/>',
    }
    lesson = write_lesson("1 #é", files=files)
    site = build(lesson / "site", lesson)
    assert len([*site.rglob("*.svg")]) == 1
    with visiting(chromium, site / "index.html") as page:
        chromium.wait(page.click(".lessons a"))
        chromium.wait(page.wait_for_load_state())
        assert f'Output line 1 is "{markup}"' in guess(chromium, page, "other")
        assert chromium.wait(page.locator("u").count()) == 0
        assert chromium.wait(page.evaluate("document.images[0].naturalWidth")) == 7


def test_a_site_can_be_written_again_but_not_over_other_files(tmp_path):
    build(build(tmp_path / "site", "1"), "2")
    assert "Timers" in (tmp_path / "site" / "index.html").read_text("utf-8")
    (tmp_path / "index.html").write_text("my home page")
    result = cli("learn", "--html", tmp_path)
    assert result.returncode == 2 and "holds other files" in result.stderr
    assert (tmp_path / "index.html").read_text() == "my home page"


def test_enter_checks_a_guess_that_was_clicked(site, chromium):
    with visiting(chromium, site / "02-timers" / "index.html") as page:
        chromium.wait(page.locator("#choices").get_by_text("end", exact=True).click())
        chromium.wait(page.keyboard.press("Enter"))
        assert chromium.wait(page.locator("#guess li").count()) == 1
        assert "Not quite" in chromium.wait(page.inner_text("#verdict"))
        chromium.wait(page.focus("#choices button"))  # as by Tab, and then Enter is the button's
        chromium.wait(page.keyboard.press("Enter"))
        assert chromium.wait(page.locator("#guess li").count()) == 2


def test_progress_is_kept_and_shown_on_the_index(site, chromium):
    def go_to(name):
        chromium.wait(page.goto((site / name / "index.html").as_uri()))

    def states():
        return chromium.wait(page.locator(".lessons .state").all_text_contents())[:3]

    with visiting(chromium, site / "01-call-stack" / "index.html") as page:
        guess(chromium, page, "enter outer", "enter inner", "leave inner", "leave outer", "end")
        guess(chromium, page, "end")  # a later mistake takes nothing away
        go_to("02-timers")
        guess(chromium, page, "end")
        assert chromium.wait(accessibility_faults(page)) == []
        go_to(".")
        assert states() == ["✓ Solved", "Tried", ""]
        assert chromium.wait(page.inner_text("#progress")).startswith("1 of ")
        assert chromium.wait(page.get_attribute("#continue", "href")).endswith("timers/index.html")
        assert chromium.wait(accessibility_faults(page)) == []
        chromium.wait(page.evaluate("() => { window.confirm = () => true; }"))
        chromium.wait(page.click("#forget"))
        chromium.wait(page.reload())
        assert states() == ["", "", ""]


def test_the_quiz_works_in_a_browser_that_refuses_storage(site, chromium):
    refusal = "Object.defineProperty(window, 'localStorage', { get() { throw new Error(); } })"
    with visiting(chromium, site / "index.html") as page:
        chromium.wait(page.add_init_script(refusal))
        chromium.wait(page.click("text=Promises against timers"))
        assert "Right" in guess(chromium, page, "end", "first then", "second then", "timer")
