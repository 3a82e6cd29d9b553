"""Run a script on JavaScript's event loop, until nothing keeps it alive. Top-level await works."""

import argparse
import sys
import traceback

import jsloop
from jsloop.kernel import STOPS, Clock, UnsettledError, hide_our_frames
from jsloop.program import Program, exit_code_of
from jsloop.program.launch import Launch
from jsloop.program.script import Script


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("script", help="the Python file; what follows it goes to its sys.argv")
    parser.add_argument(
        "-m", dest="is_module", action="store_true", help="the script is a module, as for python -m"
    )
    parser.add_argument("--mode", choices=["node", "browser"], help="whose order (default: node)")
    parser.add_argument(
        "--backend", choices=["uvloop", "asyncio"], help="the host loop (default: uvloop)"
    )
    parser.add_argument(
        "--virtual-time", action="store_true", help="skip the waits, in the same order every time"
    )
    parser.add_argument(
        "--seed", type=whole_number, metavar="N", help="replay an order from `jsloop explore`"
    )


def whole_number(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number, 0 or more")
    return int(text)


def execute(options: argparse.Namespace) -> int:
    script = Script(options.script, options.is_module)
    try:
        code = script.compile()
    except SyntaxError as error:
        sys.stderr.writelines(traceback.format_exception_only(error))
        return 1
    script.become_main(options.args)
    launch = Launch(_track_origins, options.mode, options.backend, clock_for(options))
    try:
        launch.run(script, code)
    except BaseException as error:
        return show_ending(error, launch.program)
    return launch.exit_code


def clock_for(options: argparse.Namespace) -> Clock | None:
    is_virtual = options.virtual_time or options.seed is not None
    return jsloop.VirtualClock(seed=options.seed) if is_virtual else None


def show_ending(error: BaseException, program: Program | None) -> int:
    """Say why the script ended, as Python would, and return the exit code."""
    if isinstance(error, SystemExit):
        if not isinstance(error.code, int | None):
            print(error.code, file=sys.stderr)
    elif isinstance(error, UnsettledError):
        print(f"jsloop: {error}", file=sys.stderr)
    else:
        sys.excepthook(type(error), hide_our_frames(error), error.__traceback__)
    if program is not None and program.failure is error:
        return program.exit_code
    return exit_code_of(error) if isinstance(error, STOPS) else 1


def _track_origins(program: Program) -> None:
    program.scheduler.notes_origins = program.host.notes_origins = True
