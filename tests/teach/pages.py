"""Programs for the viewer, and checks of its page that work in any browser.

`evaluate(function, argument)` runs a JavaScript function in the page and returns its result.
"""

import sys
from pathlib import Path

from differential.generator import generate
from engines import require
from teach.probes import probed

import jsloop
from jsloop.teach.trace import trace_script

from support import write_script

AXE = Path(__file__).parents[1] / "node_modules" / "axe-core" / "axe.min.js"
STORE = """\
    from jsloop import Promise, sleep

    def load(number):
        if number == 2:
            return Promise.reject(LookupError("there is no order 2, " + "nor any like it, " * 4))
        return sleep(10)
"""
SHOP = """\
    from jsloop import set_timeout
    from store import load

    def show(order): print(order)

    for number in range(3):
        load(number).then(show)
    for chore in "abcdefghijkl":
        set_timeout(print, 100, chore)
    print("open")
"""
CROWDED = """\
    from jsloop import Promise, queue_microtask, request_animation_frame, request_idle_callback
    from jsloop import scheduler, set_timeout

    async def halves():
        await scheduler.yield_()

    for priority in ("background", "user-visible", "user-blocking"):
        scheduler.post_task(halves, priority)
    set_timeout(lambda: print("the first timer"), 5)
    set_timeout(lambda: print("the second timer"), 5)
    request_animation_frame(lambda time: print("frame"))
    request_idle_callback(lambda deadline: print("idle"))
    Promise.resolve().then(lambda: print("then"))
    queue_microtask(lambda: print("microtask"))
"""


def record(folder, source, name="script.py", **options):
    script = write_script(folder, source, name)
    return trace_script(script, clock=jsloop.VirtualClock(), echo=False, **options)


def record_shop(folder):
    """It fails in a second file."""
    write_script(folder, STORE, "store.py")
    try:
        return record(folder, SHOP, "shop.py")
    finally:
        del sys.modules["store"]


def record_probed(folder, family):
    (program,) = generate(family, 1, "page")
    return probed(program, folder / "program.py", jsloop.VirtualClock())


def expect(locator):
    from playwright.sync_api import expect

    return expect(locator)


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def position(page):
    return int(page.input_value("#scrubber")) - 1


def check_against_the_run(evaluate, recording, sightings):
    """At each probe the page draws the real stack, queues and output."""
    drawn = evaluate(
        """(wanted) => wanted.map((step) => {
            goTo(step);
            const all = (selector) => [...document.querySelectorAll(selector)];
            const lines = (queue) => all(`[data-queue=${queue}] .chip`).map((chip) => chip.title);
            const count = (queue) => Number(all(`[data-queue=${queue}] output`)[0]?.value ?? 0);
            document.querySelector("#console .more button")?.click();
            return {
                stack: all("#stack .link").map((link) => link.textContent),
                current: all("#source .current")[0].value,
                console: all("#console li").map((line) => line.textContent).join("\\n"),
                counts: [count("ticks"), count("microtasks")],
                immediates: lines("check").map((title) => Number(title.split(" ").at(-1))),
            };
        })""",
        [write.step for write in recording.writes],
    )
    output = ""
    for page, seen in zip(drawn, sightings, strict=True):
        output += seen.text
        assert page == {
            "stack": [f"line {line}" for line, _ in seen.stack],
            "current": seen.stack[-1][0],
            "console": output.removesuffix("\n"),
            "counts": [len(seen.queues["ticks"]), len(seen.queues["microtasks"])],
            "immediates": [place.line for place in seen.queues.get("check", ())][:8],
        }


def cut_off(evaluate, panels=""):
    """The names that are cut off at any step, and those of `panels` that need scrolling."""
    return evaluate(
        """(panels) => [...new Set(steps.flatMap((_, step) => {
            goTo(last - step); // backwards, so that nothing is in flight
            const isWide = (box) => box.scrollWidth > box.clientWidth + 1;
            const isTall = (box) => box.scrollHeight > box.clientHeight + 1;
            const all = (selector) => (selector ? [...document.querySelectorAll(selector)] : []);
            const wide = all("html, #why, .panel, .body, .lane, .chip, .chip code").filter(isWide);
            return [...wide, ...all(panels).filter(isTall)].map((box) => box.id || box.outerHTML);
        }))]""",
        panels,
    )


def accessibility_faults(evaluate):
    require(AXE.exists(), "axe-core (npm install --prefix tests)")
    evaluate(f"() => {{ {AXE.read_text('utf-8')} }}", None)
    return evaluate(
        """async () => (await axe.run()).violations.flatMap((fault) =>
            fault.nodes.map((node) => `${fault.id}: ${node.html} ${node.failureSummary}`))""",
        None,
    )
