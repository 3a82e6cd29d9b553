"""How often `jsloop compare` advises the fix that does best on a real server under load.

Each attempt runs the command with its defaults, in a new process. Then the service does the same
job with each fix while requests come in. The best fix is the one with the lowest p95 latency. If
some keep that under a frame, one that takes over twice as long for the job as those is left out.
A fix within 15% and 1 ms of the best is as good as it.
"""

import argparse
import json
import statistics
import subprocess
import sys
from pathlib import Path

from benchmarks.harness import number
from benchmarks.live_server import WORKLOADS, service

FIXES = ("blocking", "budget", "thread", "workers")
ROUNDS = 3
FRAME = 1000 / 60


def advised(workload):
    fn, items = (f"benchmarks.live_server:{each.__name__}" for each in WORKLOADS[workload])
    command = [sys.executable, "-m", "jsloop", "compare", fn, "--items", items, "--json"]
    output = subprocess.check_output(command, cwd=Path(__file__).parent.parent)
    return json.loads(output)["recommended"]


def measured(client, workload):
    """Each fix's p95 latency and job time, as medians. Every run starts with empty caches."""
    runs = {fix: [] for fix in FIXES}
    for _ in range(ROUNDS):
        for fix in FIXES:
            client.prepare(workload)
            total, latencies = client.run_job_under_load(workload, fix)
            runs[fix].append((statistics.quantiles(latencies, n=20, method="inclusive")[-1], total))
    return {fix: medians(each) for fix, each in runs.items()}


def medians(pairs):
    return tuple(map(statistics.median, zip(*pairs, strict=True)))


def best_of(figures):
    """The best fix, and then those that are as good."""
    fastest = min((total for p95, total in figures.values() if p95 < FRAME), default=float("inf"))
    latency = {fix: p95 for fix, (p95, total) in figures.items() if total <= 2 * fastest}
    limit = 1.15 * min(latency.values()) + 1
    return [fix for fix in sorted(latency, key=latency.get) if latency[fix] <= limit]


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.advice", description=__doc__)
    parser.add_argument("-k", default="", metavar="TEXT", help="only workloads that have TEXT")
    parser.add_argument("--attempts", type=int, default=3, help="for each workload")
    options = parser.parse_args()
    print("Each fix has its p95 latency, and the job's time in brackets, in ms.\n")
    print(f"| Workload | {' | '.join(FIXES)} | Best | Advised |\n|---|{'--:|' * 4}---|---|")
    hits, losses = [], []
    with service() as client:
        for workload in (name for name in WORKLOADS if options.k in name):
            for _ in range(options.attempts):
                advice, figures = advised(workload), measured(client, workload)
                best = best_of(figures)
                hits.append((advice == best[0], advice in best))
                if advice in figures:
                    losses.append(figures[advice][0] - figures[best[0]][0])
                cells = [f"{number(p95)} ({number(total)})" for p95, total in figures.values()]
                print("|", " | ".join([workload, *cells, ", ".join(best), advice]), "|", flush=True)
    exact, good = (sum(each[column] for each in hits) for column in (0, 1))
    print(f"\nOf {len(hits)} attempts, the advice was the best in {exact}, and as good in {good}.")
    print(
        f"An advised fix cost a request at most {max(losses, default=0):.1f} ms more than the best."
    )


if __name__ == "__main__":
    main()
