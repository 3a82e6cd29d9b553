"""Run a script under many seeds, and show each order that a real machine could give it."""

import argparse
import json
import shlex
import sys
import textwrap
import traceback
from collections.abc import Callable
from typing import Any

from jsloop.cli.run import whole_number
from jsloop.kernel import MILLISECOND
from jsloop.program.fresh import AbruptEndError, call_afresh
from jsloop.program.script import Script, UsageError
from jsloop.teach.trace import Step, trace_script
from jsloop.teach.trace.explain.parting import Parting, parting_of
from jsloop.teach.trace.wording import printable
from jsloop.virtual import VirtualClock
from jsloop.virtual.errors import EndlessError
from jsloop.virtual.exploring import RUNS, run_script, seeds_for
from jsloop.virtual.outcomes import Exploration, Outcome, error_text

FORMAT = 1
LONGEST_RUN = 60  # seconds
MOST_EXPLAINED = 3


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("script", help="the Python file; what follows it goes to its sys.argv")
    add("--mode", choices=["node", "browser"], help="whose order (default: node)")
    add("--backend", choices=["uvloop", "asyncio"], help="the host loop (default: uvloop)")
    add("--runs", type=whole_number, default=RUNS, metavar="N", help=f"default: {RUNS}")
    add("--seed", type=whole_number, metavar="N", help="take another sample of the orders")
    add(
        "--timeout",
        type=float,
        default=LONGEST_RUN,
        metavar="SECONDS",
        help=f"give up if one run takes this long (default: {LONGEST_RUN})",
    )
    add("--json", action="store_true", help="print JSON instead of a table")


def execute(options: argparse.Namespace) -> int:
    if not (options.runs > 0 and 0 < options.timeout < 1e6):
        raise UsageError("--runs and --timeout must be above zero")
    if options.script == "-":
        raise UsageError("explore runs a script many times, so it needs a file")
    try:
        Script(options.script).compile()
    except SyntaxError as error:
        sys.stderr.writelines(traceback.format_exception_only(error))
        return 1
    explorer, was_interrupted = _Explorer(options), False
    try:
        explorer.explore()
    except KeyboardInterrupt:  # what has been found is still worth showing
        was_interrupted = True
    if explorer.found.runs:
        report = explorer.as_json() if options.json else explorer.as_text()
        print(report.encode(sys.stdout.encoding, "backslashreplace").decode(sys.stdout.encoding))
    return 130 if was_interrupted else int(bool(explorer.found.failures))


class _Explorer:
    def __init__(self, options: argparse.Namespace) -> None:
        self.found = Exploration()
        self._options = options
        self._program = (options.script, options.args, options.mode, options.backend)
        self._modules: list[str] = []
        self._tracebacks: dict[int, str] = {}

    def explore(self) -> None:
        from rich.console import Console
        from rich.progress import MofNCompleteColumn, Progress

        options, console = self._options, Console(stderr=True)
        columns = (*Progress.get_default_columns()[:2], MofNCompleteColumn())
        with Progress(
            *columns, console=console, transient=True, disable=not console.is_terminal
        ) as progress:
            bar = progress.add_task("Exploring", total=options.runs)
            for seed in seeds_for(options.runs, options.seed):
                self.found.add(outcome := self._run(seed))
                if isinstance(outcome.error, EndlessError):
                    break
                progress.update(bar, advance=1, description=f"Outcomes: {len(self.found):,}")

    def as_text(self) -> str:
        parts = [str(self.found)]
        for outcome, other, parting in self._partings():
            parts.append(_parting_text((other.seed, outcome.seed), parting))
        if self.found.failures:
            seed = self.found.failures[0].seed
            lines = map(printable, self._tracebacks[seed].splitlines())
            parts.append("\n".join([f"Seed {seed} fails:", *(f"  {line}" for line in lines)]))
        if self.found.failures or len(self.found) > 1:
            seed = (self.found.failures or self.found.outcomes[1:])[0].seed
            replay, trace = (printable(self._command(name, seed)) for name in ("run", "trace"))
            parts.append(f"Replay it:  {replay}\nEvery step: {trace}")
        return "\n\n".join(parts)

    def as_json(self) -> str:
        partings = {
            outcome.seed: {
                "from_seed": other.seed,
                "shared": parting.shared,
                "there": parting.ways[0],
                "here": parting.ways[1],
            }
            for outcome, other, parting in self._partings()
        }
        outcomes = [
            {
                "seed": each.seed,
                "count": each.count,
                "output": each.output,
                "error": error_text(each.error) or None,
                "traceback": self._tracebacks[each.seed] or None,
                "disturbances": [
                    {"kind": kind, "ms": length / MILLISECOND} for kind, length in each.disturbances
                ],
                "parting": partings.get(each.seed),
                "replay": self._command("run", each.seed),
            }
            for each in self.found.outcomes
        ]
        report = {"format": FORMAT, "script": self._options.script, "runs": self.found.runs}
        return json.dumps({**report, "is_sample": True, "outcomes": outcomes}, indent=2)

    def _run(self, seed: int) -> Outcome:
        try:
            outcome, error, text, modules = self._call(_run_once, seed)
        except (TimeoutError, AbruptEndError) as failure:
            kind = EndlessError if isinstance(failure, TimeoutError) else AbruptEndError
            outcome = Outcome("", None, kind(str(failure)), seed)
            text = error_text(outcome.error)
        else:
            self._modules = self._modules or modules
            if error is not None:  # its class may be the script's own, so only its name comes back
                name, message = error
                base = EndlessError if name == EndlessError.__name__ else Exception
                outcome.error = type(name, (base,), {})(message)
        self._tracebacks[seed] = text
        return outcome

    def _partings(self) -> list[tuple[Outcome, Outcome, Parting]]:
        """Where each outcome, failures first, leaves the most like it of the less disturbed."""
        outcomes, partings = self.found.outcomes, []
        for outcome in sorted(outcomes[1:], key=lambda each: each.error is None)[:MOST_EXPLAINED]:
            calmer = [each for each in outcomes if each.disturbance < outcome.disturbance]
            first = max(calmer or outcomes[:1], key=outcome.shared_lines)
            try:
                parting = parting_of(*(self._call(_steps, each.seed) for each in (first, outcome)))
            except TimeoutError, AbruptEndError:
                continue
            if parting is not None:
                partings.append((outcome, first, parting))
        return partings

    def _call[T](self, function: Callable[..., T], seed: int) -> T:
        timeout = self._options.timeout
        return call_afresh(function, *self._program, seed, timeout=timeout, preload=self._modules)

    def _command(self, name: str, seed: int) -> str:
        script, args, mode, backend = self._program
        words = ["jsloop", name, "--seed", str(seed)]
        words += ["--mode", mode] * bool(mode) + ["--backend", backend] * bool(backend)
        return shlex.join([*words, script, *["--"] * bool(args), *args])


def _parting_text(seeds: tuple[int, int], parting: Parting) -> str:
    lines = [f"Where seeds {seeds[0]} and {seeds[1]} part"]
    labels = ("Both", *(f"Seed {seed}" for seed in seeds))
    width = max(map(len, labels))
    for label, sentences in zip(labels, ([parting.shared], *parting.ways), strict=True):
        wrapped = [line for sentence in sentences for line in textwrap.wrap(sentence, 94 - width)]
        lines += [f"  {'' if i else label:{width}}  {line}" for i, line in enumerate(wrapped)]
    return "\n".join(lines)


def _run_once(*program: Any) -> tuple[Outcome, tuple[str, str] | None, str, list[str]]:
    """In the child. It also says which of jsloop's modules the next child will want."""
    outcome = run_script(*program)
    error, outcome.error = outcome.error, None
    modules = [name for name in sys.modules if name.partition(".")[0] in ("jsloop", "uvloop")]
    if error is None:
        return outcome, None, "", modules
    text = "".join(traceback.format_exception(error))
    return outcome, (type(error).__name__, str(error)), text, modules


def _steps(script: str, args: list[str], mode: Any, backend: Any, seed: int) -> list[Step]:
    clock = VirtualClock(seed=seed)
    return trace_script(script, args, mode=mode, backend=backend, clock=clock, echo=False).steps
