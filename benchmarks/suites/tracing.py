"""What the recorder's hooks cost while nothing is recorded, and what recording costs."""

import ast
import functools
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import jsloop
from benchmarks import workloads as w
from benchmarks.harness import Row

HOOKS = ("watch", "watch_asyncio")
MEASURE = """
from benchmarks import workloads as w
print(min(w.under_run(w.{name}, 20_000)() for _ in range(9)))
"""
STEP_THROUGH = """() => {
    const began = performance.now();
    for (let i = 0; i < 100; i++) { show((i * 7919) % steps.length); document.body.offsetHeight; }
    return (performance.now() - began) / 100;
}"""


class WithoutHooks(ast.NodeTransformer):
    """Answers each `watch is None` with a constant, so that the compiler drops the other branch."""

    def visit_Compare(self, node):
        if is_hook(node.left) and isinstance(node.ops[0], ast.Is | ast.IsNot):
            return ast.Constant(isinstance(node.ops[0], ast.Is))
        return node

    def visit_Assign(self, node):
        is_local = isinstance(node.targets[0], ast.Name)
        return None if is_local and is_hook(node.value) else self.generic_visit(node)


def is_hook(node):
    return getattr(node, "attr", getattr(node, "id", None)) in HOOKS


@functools.cache
def copy_of_jsloop(has_hooks):
    folder = tempfile.TemporaryDirectory()
    for package in (Path(jsloop.__file__).parent, Path(w.__file__).parent):
        shutil.copytree(package, Path(folder.name, package.name))
    if not has_hooks:
        for path in Path(folder.name, "jsloop").rglob("*.py"):
            path.write_text(
                ast.unparse(WithoutHooks().visit(ast.parse(path.read_bytes()))), "utf-8"
            )
    return folder


def in_a_copy(workload, has_hooks):
    command = [sys.executable, "-c", MEASURE.format(name=workload.__name__)]
    return lambda: float(subprocess.check_output(command, cwd=copy_of_jsloop(has_hooks).name))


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
    for work, workload in {
        "microtask chain": w.microtask_chain,
        "then chain": w.then_chain,
        "await of a settled promise": w.await_settled,
        "timers set and fired": w.timers_fired,
    }.items():
        peers = {"hooks compiled out": in_a_copy(workload, False)}
        yield Row(f"Not recording: {work}", "ns", in_a_copy(workload, True), peers, 0.98, rounds=5)
    for work, workload in {"microtasks": w.microtask_chain, "timers": w.timers_fired}.items():
        for n in (1000, 10_000):
            plain = {"not recorded": lambda run=w.under_run(workload, n): run() / 1000}  # noqa: B008
            cost = recording_cost(workload, n)
            yield Row(f"Recording {n:,} {work}, each", "µs", cost, {}, others=plain, rounds=3)
    if shutil.which("chromium"):
        yield Row("Viewer: a jump among 50,000 steps", "ms", viewer_step, {}, rounds=1)
