"""Run the benchmark suites and print a Markdown table for each."""

import argparse
import importlib
import pkgutil
import re
import subprocess
import sys
from pathlib import Path

from benchmarks import suites
from benchmarks.harness import HEADER, measure, table_line

PAGE = Path(__file__).parent.parent / "docs" / "benchmarks.md"


def main():
    known = [module.name for module in pkgutil.iter_modules(suites.__path__)]
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"any of {', '.join(known)}")
    parser.add_argument("-k", default="", metavar="TEXT", help="only rows whose name has TEXT")
    parser.add_argument("--rounds", type=int, help="runs of each contender per row")
    parser.add_argument("--write", action="store_true", help="put the tables in docs/benchmarks.md")
    options = parser.parse_args()
    if unknown := set(options.suites) - set(known):
        parser.error(f"no such suite: {', '.join(sorted(unknown))}")
    if options.write and options.k:
        parser.error("--write replaces whole tables, so it does not go with -k")

    if len(options.suites) == 1:
        run_suite(options.suites[0], options)
        return
    # A process each: what one suite imports would slow the next one's garbage collections.
    flags = [word for word in sys.argv[1:] if word not in options.suites]
    for suite in options.suites or known:
        subprocess.run([sys.executable, "-m", "benchmarks", suite, *flags], check=True)


def run_suite(suite, options):
    print(f"\n## {suite}\n\n{HEADER}")
    lines = [HEADER]
    for row in importlib.import_module(f"benchmarks.suites.{suite}").rows():
        if options.k.lower() in row.work.lower():
            lines.append(table_line(row, measure(row, options.rounds)))
            print(lines[-1], flush=True)
    if options.write:
        publish(suite, "\n".join(lines))


def publish(suite, table):
    """Replace the table that the page has for this suite on this Python."""
    marker = f"<!-- {suite} {sys.version_info.major}.{sys.version_info.minor} -->"
    old_table = re.compile(rf"{re.escape(marker)}\n(\|.*\n)*")
    text, count = old_table.subn(lambda _: f"{marker}\n{table}\n", PAGE.read_text("utf-8"))
    if not count:
        print(f"Not written: {PAGE.name} has no line {marker}", file=sys.stderr)
    PAGE.write_text(text, "utf-8")


if __name__ == "__main__":
    main()
