"""Run a script on JavaScript's event loop, until nothing keeps it alive. Top-level await works."""

from __future__ import annotations

import argparse
import sys
import traceback

from jsloop.cli.script import Script
from jsloop.core.errors import UnsettledError
from jsloop.core.origins import Scheduled, hide_our_frames
from jsloop.program import Program


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("script", help="the Python file; what follows it goes to its sys.argv")
    parser.add_argument(
        "--mode", choices=["node", "browser"], default="node", help="whose order (default: node)"
    )
    parser.add_argument(
        "--backend", choices=["uvloop", "asyncio"], help="the host loop (default: uvloop)"
    )
    parser.add_argument(
        "--virtual-time", action="store_true", help="skip the waits, in the same order every time"
    )


def execute(options: argparse.Namespace) -> int:
    program = load_program(Script(options.script), options)
    return 1 if program is None else run_to_exit_code(program)


def load_program(script: Script, options: argparse.Namespace) -> Program | None:
    """The script, ready to run; or None once its syntax error has been shown."""
    try:
        code = script.compile()
    except (SyntaxError, ValueError) as error:  # a null byte is a ValueError before Python 3.12
        sys.stderr.writelines(traceback.format_exception_only(error))
        return None
    clock = None
    if options.virtual_time:
        from jsloop.virtual import VirtualClock

        clock = VirtualClock()
    script.become_main(options.args)
    program = Program(
        script.start,
        (code,),
        mode=options.mode,
        backend=options.backend,
        clock=clock,
        is_script=True,
    )
    program.scheduler.watch = Scheduled
    return program


def run_to_exit_code(program: Program) -> int:
    try:
        program.run()
    except SystemExit as stop:
        if not isinstance(stop.code, int | None):
            print(stop.code, file=sys.stderr)
    except UnsettledError as error:
        print(f"jsloop: {error}", file=sys.stderr)
    except BaseException as error:
        hide_our_frames(error)
        sys.excepthook(type(error), error, error.__traceback__)
        return program.exit_code or 1
    return program.exit_code
