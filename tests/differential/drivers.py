"""The real engines, running batches of programs. Programs mostly sleep, so lanes share a core."""

import asyncio
import json
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from engines import PATIENCE, node_version

HERE = Path(__file__).parent


class Driver:
    mode: str
    name: str
    lanes: int
    jobs_per_lane: int  # in one call, which has to end within `PATIENCE`

    def orders(self, runs):
        """What each `(program, stalls)` logs; `stalls` maps a line's position to milliseconds."""
        jobs = [
            {
                "js": program.js,
                "stalls": stalls,
                "longestDelay": program.longest_delay,
                "mayLeaveTimers": program.may_leave_timers,
            }
            for program, stalls in runs
        ]
        orders, step = [None] * len(jobs), self.lanes * self.jobs_per_lane
        for start in range(0, len(jobs), step):
            firsts = range(start, min(start + self.lanes, len(jobs)))
            shares = [slice(first, start + step, self.lanes) for first in firsts]
            results = self._run_lanes([jobs[share] for share in shares])
            for share, result in zip(shares, results, strict=True):
                orders[share] = result
        return orders


class NodeDriver(Driver):
    mode = "node"
    lanes = 6
    jobs_per_lane = 200

    def __init__(self, node):
        self._node = node
        self.name = f"Node {node_version(node)}"

    def _run_lanes(self, batches):
        with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(self.lanes) as pool:
            script = Path(folder, "driver.js")
            script.write_text(_source("node_driver.js"), "utf-8")
            return list(pool.map(lambda jobs: self._run(script, jobs), batches))

    def _run(self, script, jobs):
        result = subprocess.run(
            [self._node, "--no-warnings", script],
            input=json.dumps(jobs),
            capture_output=True,
            encoding="utf-8",
            timeout=2 * PATIENCE,
        )
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)


class ChromiumDriver(Driver):
    mode = "browser"
    lanes = 6
    jobs_per_lane = 25

    def __init__(self, chromium):
        self._chromium = chromium
        self._pages = [chromium.open(_source("page_driver.js")) for _ in range(self.lanes)]
        self.name = f"Chromium {chromium.version}"

    def _run_lanes(self, batches):
        async def run():
            script = "jobs => runAll(JSON.parse(jobs))"
            pairs = zip(self._pages, batches, strict=False)
            return await asyncio.gather(
                *(page.evaluate(script, json.dumps(jobs)) for page, jobs in pairs)
            )

        return self._chromium.wait(run())


def _source(driver):
    return "\n".join((HERE / name).read_text("utf-8") for name in ("recorder.js", driver))
