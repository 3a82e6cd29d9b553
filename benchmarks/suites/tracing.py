"""What recording costs, and a step in the viewer."""

import shutil
import time

import jsloop
from benchmarks import workloads as w
from benchmarks.harness import Row

STEP_THROUGH = """() => {
    const began = performance.now();
    for (let i = 0; i < 100; i++) { show((i * 7919) % steps.length); document.body.offsetHeight; }
    return (performance.now() - began) / 100;
}"""


def recorded(workload, n):
    recording = jsloop.trace(workload, n, w.nothing, max_steps=10 * n)
    assert recording.ending == "finished", recording.steps[-1].sentence
    return recording


def recording_cost(workload, n):
    def measure():
        began = time.perf_counter()
        recorded(workload, n).html()
        return (time.perf_counter() - began) * 1e6 / n

    return measure


def viewer_step():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_content(recorded(w.immediate_burst, 17_000).html())
        return page.evaluate(STEP_THROUGH)


def rows():
    for work, workload in {"microtasks": w.microtask_chain, "timers": w.timers_fired}.items():
        for n in (1000, 10_000):
            plain = {"not recorded": lambda run=w.under_run(workload, n): run() / 1000}  # noqa: B008
            cost = recording_cost(workload, n)
            yield Row(f"Recording {n:,} {work}, each", "µs", cost, {}, others=plain, rounds=3)
    if shutil.which("chromium"):
        yield Row("Viewer: a jump among 50,000 steps", "ms", viewer_step, {}, rounds=1)
