"""The playground's page: its links, its edits, and where its Python comes from."""

import json

import pytest
from lessons.pages import build, npm_package, visiting
from playground.learner import Learner

from jsloop.teach.playground.bundle import FILES, PYODIDE_HOST, PYODIDE_VERSION

pytestmark = pytest.mark.slow


def type_at_the_end(learner, side, text):
    learner.wait(learner.page.locator(f"#{side} .cm-content").press("Control+End"))
    learner.wait(learner.page.keyboard.type(text))


def test_a_lesson_links_to_its_code_and_edits_survive_a_reload(newcomer):
    page = newcomer.page
    newcomer.wait(page.click("text=Promises against timers"))
    newcomer.wait(page.click("text=run it in the playground"))
    newcomer.wait(page.wait_for_url("**/playground/*"))
    assert "second then" in newcomer.text("#python") and "console" in newcomer.text("#javascript")
    assert newcomer.wait(page.input_value("#mode")) == "node"
    type_at_the_end(newcomer, "python", "if mine:\nindented")
    newcomer.wait(page.select_option("#mode", "browser"))
    newcomer.choose("14-listeners")
    assert "mine" not in newcomer.text("#python")
    newcomer.choose("03-promises")
    newcomer.wait(page.reload())
    assert "if mine:\n    indented" in newcomer.text("#python")
    assert newcomer.wait(page.input_value("#mode")) == "browser"
    newcomer.wait(page.click("#reset"))
    newcomer.wait(page.reload())
    assert "mine" not in newcomer.text("#python")


def test_a_link_carries_the_code_and_runs_nothing(learner, newcomer):
    python, javascript = "print('é & 100% #1 + \U0001f600')\n", "console.log(`a=b`);"
    learner.write(python, javascript, mode="node", skips_waits=False)
    learner.wait(learner.page.click("#share"))
    link, page = learner.wait(learner.page.input_value("#link")), newcomer.page

    newcomer.wait(page.click("text=Open the playground"))
    newcomer.wait(page.wait_for_url("**/playground/*"))
    type_at_the_end(newcomer, "javascript", "// mine")
    newcomer.wait(page.goto(link))
    newcomer.wait(page.reload())
    program = {"python": python, "javascript": javascript, "mode": "node", "virtualTime": False}
    assert newcomer.wait(page.evaluate("currentProgram()")) == program
    assert "does not run until" in newcomer.text("#notice")
    assert len(page.frames) == 1  # so there is no sandbox
    newcomer.choose("03-promises")
    newcomer.choose("")
    assert "// mine" in newcomer.text("#javascript")
    newcomer.wait(page.goto(link[:-30]))
    newcomer.wait(page.wait_for_selector("text=This link was cut short"))


def test_pyodide_comes_from_its_host_when_first_needed(chromium, course, tmp_path):
    site, pyodide, asked = build(tmp_path, course / "03-promises"), npm_package("pyodide"), []
    is_online = False

    async def host(route):
        asked.append(name := route.request.url.removeprefix(PYODIDE_HOST))
        headers = {"Access-Control-Allow-Origin": "*"}
        await (route.fulfill(path=pyodide / name, headers=headers) if is_online else route.abort())

    with visiting(chromium, site / "playground" / "index.html", {f"{PYODIDE_HOST}*": host}) as page:
        learner = Learner(chromium, page)
        assert asked == []
        learner.run()
        assert "could not be loaded" in learner.text("#python-notes")
        assert learner.output("javascript") == ["script", "promise", "timer"]
        is_online = True
        assert learner.run() == "Both print the same 3 lines."


def test_the_tests_pyodide_is_the_pinned_one():
    assert json.loads((npm_package("pyodide") / "package.json").read_text())["version"] == (
        PYODIDE_VERSION
    )


def test_a_site_has_the_licence_of_each_package_of_the_editor(offline_site):
    licences = (offline_site / "playground" / "editor.LICENSE.md").read_text("utf-8")
    packages = json.loads((FILES.parent / "editor" / "package.json").read_text())["devDependencies"]
    missing = [name for name, version in packages.items() if f"{name} {version}" not in licences]
    assert missing == ["esbuild"]  # which only makes the bundle
