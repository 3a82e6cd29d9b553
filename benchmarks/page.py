"""Measure the rows that docs/benchmarks.md shows, and put them into that page.

It needs the compiled jsloop with its `bench` extra. The pure build is a copy of that
without its compiled modules.
"""

import dataclasses
import importlib
import json
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import measure, number

ROOT = Path(__file__).parent.parent
NOT_RIVALS = ("aiomultiprocess", "looptime", "promisio")  # never the best, and slow to measure
# For each suite: a row's name there, and its name on the page if that differs.
SHOWN = {
    "runtime": {
        "Microtask chain": None,
        "Microtask chain under `jsloop run`": None,
        "Timer set and fired": None,
        "Timer set and cleared": None,
        "Immediates in a chain": None,
        "`then` chain": None,
        "`Promise.all`": None,
        "Await of a settled promise": None,
        "Plain asyncio: `call_soon` chain": None,
        "Plain asyncio: tasks under `gather`": None,
        "Plain asyncio: queue between two tasks": None,
        "Plain asyncio: stream echo": None,
    },
    "surface": {
        "Immediates with arguments, 10,000": "Immediates in a burst, with arguments",
        "Async functions under `all_settled`, 10,000": "Async functions under `all_settled`",
    },
    "platform": {
        "Browser task: `post_task` chain": "`post_task` chain",
        "Browser task: `post_task` burst": "`post_task` burst",
        "`fetch`, one at a time, against aiohttp": "`fetch` of a small body",
        "`fetch`, one at a time, against httpx": "`fetch` of a small body",
        "aiohttp server, 32 connections": None,
        "uvicorn server, 32 connections": None,
    },
    "workers": {
        "Pool call, round trip": None,
        "Pool call of a closure, round trip": None,
        "64 MB of bytes to a worker": None,
        "Message round trip": None,
        "Message stream of numbers, each": None,
        "Broadcast stream of numbers, each": None,
    },
    "virtual": {"A day of `asyncio.sleep`": "A virtual day of `asyncio.sleep(1)`"},
    "explore": {
        "A run of an asyncio test, 3 tasks": "An explored run of a test with 3 tasks",
        "A run of an asyncio test, 30 tasks": "An explored run of a test with 30 tasks",
    },
    "measure": {"`map_chunked`, `x * 2`": "`map_chunked` of `x * 2`"},
}


def measure_suite(suite):
    """For each row: its name, jsloop's cost, the best peer, and the ratio."""
    for row in importlib.import_module(f"benchmarks.suites.{suite}").rows():
        if row.work in SHOWN[suite]:
            peers = {name: run for name, run in row.peers.items() if name not in NOT_RIVALS}
            costs = measure(dataclasses.replace(row, peers=peers, others={}), min(row.rounds, 5))
            ours, peer = costs.pop("jsloop"), min(costs, key=costs.get)
            yield row.work, f"{number(ours)} {row.unit}", peer, costs[peer] / ours


def print_suite(suite):
    print(json.dumps(list(measure_suite(suite))))


def measure_build(is_pure):
    """In a folder of its own, so that the interpreter does not import the checkout's jsloop."""
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(ROOT / "benchmarks", Path(folder, "benchmarks"))
        if is_pure:
            where = ask("import jsloop; print(*jsloop.__path__)", folder)
            shutil.copytree(where, Path(folder, "jsloop"), ignore=shutil.ignore_patterns("*.so"))
        rows = {}
        for suite in SHOWN:  # a process each, as in `python -m benchmarks`
            source = f"from benchmarks import page; page.print_suite({suite!r})"
            rows |= {name: rest for name, *rest in json.loads(ask(source, folder))}
        return rows


def ask(source, folder=None):
    return subprocess.check_output([sys.executable, "-c", source], cwd=folder, text=True).strip()


def table():
    builds, titles = [measure_build(is_pure) for is_pure in (False, True)], ["Compiled", "Pure"]
    yield f"| Work | jsloop | Against | {' | '.join(titles)} |"
    yield "|---|--:|---|" + "--:|" * len(titles)
    for rows in SHOWN.values():
        for name, title in rows.items():
            cost, peer, _ = builds[0][name]
            ratios = " | ".join(f"{build[name][2]:.2g}x" for build in builds)
            yield f"| {title or name} | {cost} | {peer} | {ratios} |"


def main():
    text = "".join(f"{line}\n" for line in table())
    page = ROOT / "docs" / "benchmarks.md"
    old_table = re.compile(r"^\| Work .*\n(\|.*\n)*", re.MULTILINE)
    page.write_text(old_table.sub(lambda _: text, page.read_text("utf-8"), 1), "utf-8")
    print(text)


if __name__ == "__main__":
    main()
