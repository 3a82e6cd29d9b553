"""Run a script as `jsloop run` does, then show what ran in which order, and why."""

import argparse
import os
import sys
import traceback
from pathlib import Path

from jsloop.cli import run
from jsloop.program.script import UsageError
from jsloop.teach.trace import MAX_BLOCK, MAX_STEPS, trace_script
from jsloop.teach.trace.recording import Recording
from jsloop.teach.trace.render.timeline import print_timeline


def add_arguments(parser: argparse.ArgumentParser) -> None:
    run.add_arguments(parser)
    parser.add_argument(
        "--html", metavar="FILE", type=Path, help="write a page that steps through the run"
    )
    parser.add_argument(
        "--perfetto", metavar="FILE", type=Path, help="write Chrome's trace format, for Perfetto"
    )
    parser.add_argument(
        "--max-steps",
        metavar="N",
        type=int,
        default=MAX_STEPS,
        help=f"end the script after this many steps (default: {MAX_STEPS})",
    )
    parser.add_argument(
        "--max-block",
        metavar="SECONDS",
        type=float,
        default=MAX_BLOCK,
        help=f"end the script if one loop in it runs for this long (default: {MAX_BLOCK})",
    )


def execute(options: argparse.Namespace) -> int:
    if not (options.max_steps > 0 and options.max_block > 0):
        raise UsageError("--max-steps and --max-block must be above zero")
    # Settled before the run, which may be long and may change the working directory.
    forms = ((options.html, Recording.save_html), (options.perfetto, Recording.save_perfetto))
    files = [(path, _destination(path, options.script), save) for path, save in forms if path]
    if len({location for _, location, _ in files}) < len(files):
        raise UsageError("--html and --perfetto need a file each")
    try:
        recording = trace_script(
            options.script,
            options.args,
            is_module=options.is_module,
            mode=options.mode,
            backend=options.backend,
            clock=run.clock_for(options),
            max_steps=options.max_steps,
            max_block=options.max_block,
        )
    except SyntaxError as error:
        sys.stderr.writelines(traceback.format_exception_only(error))
        return 1

    if not files:
        try:
            print_timeline(recording, after_output=bool(recording.printed))
            sys.stdout.flush()
        except BrokenPipeError:  # `head` has read enough
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if sys.stdout.isatty():
            print("\nTo step through this in a browser, add: --html trace.html")
    sys.stdout.flush()
    if recording.ending == "capped":
        advice = "--max-steps and --max-block raise the limits."
        print("jsloop:", *[recording.steps[-1].sentence] * bool(files), advice, file=sys.stderr)
    elif recording.error is not None and recording.ending != "interrupted":
        run.show_ending(recording.error, None)
    for path, location, save in files:
        try:
            save(recording, location)
        except OSError as error:
            raise UsageError(f"can't write {str(path)!r}: {error.strerror}") from None
        print(f"jsloop: wrote {len(recording.steps):,} steps to {path}", file=sys.stderr)
    return recording.exit_code


def _destination(path: Path, script: str) -> Path:
    location = path.absolute()
    if location.is_dir():
        raise UsageError(f"can't write {str(path)!r}: it is a folder")
    if not location.parent.is_dir():
        raise UsageError(f"can't write {str(path)!r}: there is no folder {str(path.parent)!r}")
    if path.suffix == ".py" or os.path.realpath(path) == os.path.realpath(script):
        raise UsageError(f"won't overwrite {str(path)!r}; name a file such as trace.html")
    return location
