"""Map a function over items in nine ways, and measure what each does to the event loop.

Without arguments it measures a sample workload, which parses lines of JSON.
"""

from __future__ import annotations

import argparse
import importlib
import importlib.util
import itertools
import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext, redirect_stdout
from operator import attrgetter
from pathlib import Path
from types import ModuleType
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

from jsloop.kernel import hide_our_frames, is_async
from jsloop.measure import sample
from jsloop.measure.compare import MOST_ITEMS, choose, collect, compare
from jsloop.measure.comparison import Comparison
from jsloop.measure.strategies import STRATEGIES
from jsloop.measure.table import lay_out
from jsloop.program.script import UsageError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("function", nargs="?", metavar="FILE.py:FUNCTION", help="or MODULE:FUNCTION; takes an item")
    add(
        "--items",
        metavar="FILE.py:NAME",
        help="an iterable, or a function that returns one; or a text file, for its lines",
    )
    add("--limit", type=_count, metavar="N", help="measure only the first N items")
    add("--strategies", metavar="A,B", help=f"any of {', '.join(STRATEGIES)} (default: all)")
    add("--rounds", type=_count, default=3, metavar="N", help="runs of each (default: 3)")
    add("--budget", type=float, default=4, metavar="MS", help="a slice's length (default: 4)")
    add(
        "--chunk-size", type=_count, metavar="N", help="items per chunk (default: a budget's worth)"
    )
    add("--mode", choices=["node", "browser"], default="node", help="whose order (default: node)")
    add("--backend", choices=["uvloop", "asyncio"], help="the host loop (default: uvloop)")
    add("--json", action="store_true", help="print JSON instead of a table")
    add("--plot", type=Path, metavar="FILE", help="draw the results as PNG, SVG or PDF")


def execute(options: argparse.Namespace) -> int:
    if (options.function is None) != (options.items is None):
        raise UsageError("give both a function and its items: work.py:parse --items work.py:lines")
    with _as_usage_error(ValueError):
        strategies = choose(options.strategies and options.strategies.replace(",", " ").split())
    if options.plot is not None:
        _check_plot(options.plot)
    try:
        with _output_to_stderr() if options.json else nullcontext():
            comparison = _measure(options, strategies)
    except UsageError:
        raise
    except Exception as error:
        sys.excepthook(type(error), hide_our_frames(error), error.__traceback__)
        return 1
    if options.json:
        print(json.dumps(comparison.to_dict(), indent=2))
    else:
        console = Console()
        console.print(lay_out(comparison, console.options.ascii_only))
    if options.plot is not None:
        with _as_usage_error(OSError):
            comparison.plot(options.plot)
    return 0


def _measure(options: argparse.Namespace, strategies: list[str]) -> Comparison:
    if options.function is None:
        fn, source = sample.order_total, iter(sample.orders())
    else:
        fn, source = _function(options.function), iter(_items(options.items))
    items = list(itertools.islice(source, options.limit or MOST_ITEMS + 1))
    with _as_usage_error(ValueError):
        items = collect(items)
    with _progress_bar() as on_progress:
        return compare(
            fn,
            items,
            strategies=strategies,
            rounds=options.rounds,
            budget=options.budget,
            chunk_size=options.chunk_size,
            mode=options.mode,
            backend=options.backend,
            on_progress=on_progress,
        )


def _function(reference: str) -> Any:
    fn = _look_up(reference)
    if not callable(fn) or is_async(fn):
        kind = "async" if callable(fn) else f"of type {type(fn).__name__}"
        raise UsageError(f"{reference} is {kind}, but has to be a plain function of one item")
    return fn


def _items(reference: str) -> Iterable[Any]:
    if not reference.endswith(".py") and (":" not in reference or os.path.exists(reference)):
        return _lines(reference)
    items = _look_up(reference)
    items = items() if callable(items) and not isinstance(items, Iterable) else items
    if not isinstance(items, Iterable):
        raise UsageError(f"{reference} gives {type(items).__name__}, which is not iterable")
    return items


def _lines(path: str) -> Iterator[str]:
    try:
        with open(path, encoding="utf-8-sig") as file:
            yield from (line.removesuffix("\n") for line in file if not line.isspace())
    except OSError as error:
        raise UsageError(f"can't open {path!r}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path!r} is not UTF-8 text; save it as that") from None


def _look_up(reference: str) -> Any:
    where, _, name = reference.rpartition(":")
    if not (where and name):
        raise UsageError(f"{reference!r} needs a file and a name in it, as in work.py:parse")
    module = _load_file(where) if where.endswith(".py") else _import(where)
    try:
        return attrgetter(name)(module)
    except AttributeError:
        raise UsageError(f"{where} has nothing called {name!r}") from None


def _import(name: str) -> ModuleType:
    if not all(part.isidentifier() for part in name.split(".")):
        raise UsageError(f"{name!r} is neither a .py file nor the name of a module")
    sys.path.append(os.getcwd())
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            raise  # by an import in the user's module
        raise UsageError(f"there is no module called {name!r}") from None


def _load_file(name: str) -> ModuleType:
    """Import a file once, under its own name if that is free, so that workers can do the same."""
    path = Path(name).resolve()
    if not path.is_file():
        raise UsageError(f"can't open {name!r}: there is no such file")
    sys.path.insert(0, str(path.parent))
    other = sys.modules.get(path.stem)
    is_free = "." not in path.stem and (other is None or vars(other).get("__file__") == str(path))
    module_name = path.stem if is_free else f"{path.stem}_{abs(hash(path))}".replace(".", "_")
    if module_name not in sys.modules:
        spec: Any = importlib.util.spec_from_file_location(module_name, path)
        module = sys.modules[module_name] = importlib.util.module_from_spec(spec)
        # Not through the loader, whose frames would be in every traceback.
        exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
        if not is_free:
            import cloudpickle  # type: ignore[import-untyped,unused-ignore]

            cloudpickle.register_pickle_by_value(module)
    return sys.modules[module_name]


def _check_plot(path: Path) -> None:
    """Find out now, and not after all the measuring."""
    if importlib.util.find_spec("matplotlib") is None:
        raise UsageError("--plot needs matplotlib: pip install 'jsloop[plot]'")
    if path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise UsageError(f"the plot's name must end in .png, .svg or .pdf, not {str(path)!r}")
    if not path.parent.is_dir():
        raise UsageError(f"there is no folder {str(path.parent)!r} to save the plot in")


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be a whole number above 0, not {text!r}")
    return int(text)


@contextmanager
def _progress_bar() -> Iterator[Callable[[int, int, str], None]]:
    console = Console(stderr=True)
    # Drawn between runs only: a thread that redrew it would show up in the figures.
    with Progress(
        TextColumn("{task.description:<10}"), BarColumn(), TimeRemainingColumn(), console=console,
        auto_refresh=False, transient=True, redirect_stdout=False, disable=not console.is_terminal,
    ) as bar:  # fmt: skip
        task = bar.add_task("")
        yield lambda done, total, strategy: bar.update(
            task, completed=done, total=total, description=strategy, refresh=True
        )


@contextmanager
def _output_to_stderr() -> Iterator[None]:
    """Keep what the user's code prints, in workers too, out of the JSON."""
    sys.stdout.flush()
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(saved, 1)
        os.close(saved)


@contextmanager
def _as_usage_error(kind: type[Exception]) -> Iterator[None]:
    try:
        yield
    except kind as error:
        raise UsageError(str(error)) from None
