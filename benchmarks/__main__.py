"""Run the benchmark suites and print a Markdown table for each."""

import argparse
import importlib
import pkgutil
import subprocess
import sys

from benchmarks import suites
from benchmarks.harness import HEADER, measure, table_line


def main():
    known = [module.name for module in pkgutil.iter_modules(suites.__path__)]
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"any of {', '.join(known)}")
    parser.add_argument("-k", default="", metavar="TEXT", help="only rows whose name has TEXT")
    parser.add_argument("--rounds", type=int, help="runs of each contender per row")
    options = parser.parse_args()
    if unknown := set(options.suites) - set(known):
        parser.error(f"no such suite: {', '.join(sorted(unknown))}")

    if len(options.suites) == 1:
        run_suite(options.suites[0], options)
        return
    # A process each: what one suite imports would slow the next one's garbage collections.
    flags = [word for word in sys.argv[1:] if word not in options.suites]
    for suite in options.suites or known:
        subprocess.run([sys.executable, "-m", "benchmarks", suite, *flags], check=True)


def run_suite(suite, options):
    print(f"\n## {suite}\n\n{HEADER}")
    for row in importlib.import_module(f"benchmarks.suites.{suite}").rows():
        if options.k.lower() in row.work.lower():
            print(table_line(row, measure(row, options.rounds)), flush=True)


if __name__ == "__main__":
    main()
