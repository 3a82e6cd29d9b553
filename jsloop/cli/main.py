"""The `jsloop` command's entry point."""

import argparse
import importlib
import sys
from collections.abc import Sequence

import jsloop
from jsloop.kernel import IS_COMPILED
from jsloop.program.script import JAVASCRIPT, UsageError

# Each has a module of its name here, with `add_arguments(parser)` and `execute(options)`.
COMMANDS = {
    "run": "run a script as `node script.js` would",
    "trace": "run a script, and show why each callback ran when it did",
    "explore": "run a script under many seeds, and show each order that it can have",
    "learn": "predict and run the lessons, JavaScript beside Python",
    "compare": "measure blocking, chunked and parallel ways to do the same work",
}


def main(argv: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(prog="jsloop", description=jsloop.__doc__)
    version = f"jsloop {jsloop.__version__} ({'compiled' if IS_COMPILED else 'pure Python'})"
    parser.add_argument("--version", action="version", version=version)
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        commands.add_parser(name, help=summary)
    if not arguments or arguments[0] not in COMMANDS:
        if arguments and arguments[0].endswith((".py", *JAVASCRIPT)):
            parser.error(f"a command comes first: jsloop run {arguments[0]}")
        parser.parse_args(arguments or ["--help"])

    name, *rest = arguments
    command = importlib.import_module(f"jsloop.cli.{name}")
    parser = argparse.ArgumentParser(
        prog=f"jsloop {name}", description=command.__doc__, allow_abbrev=False
    )
    command.add_arguments(parser)
    try:
        code: int = command.execute(_parse(parser, rest))
    except UsageError as error:
        print(f"jsloop: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    return code


def _parse(parser: argparse.ArgumentParser, arguments: list[str]) -> argparse.Namespace:
    """Our options may also come right after a script's name; what follows them is the script's."""
    if "script" not in (action.dest for action in parser._actions):
        return parser.parse_args(arguments)
    count, has_script = 0, False
    while count < len(arguments):
        word = arguments[count]
        option = parser._option_string_actions.get(word.partition("=")[0])
        if option is not None and not (has_script and option.dest in ("help", "is_module")):
            count += 1 if option.nargs == 0 or "=" in word else 2
        elif has_script:
            break
        else:
            count, has_script = count + 1, word == "-" or not word.startswith("-")
    options = parser.parse_args(arguments[:count])
    options.args = arguments[count + (arguments[count : count + 1] == ["--"]) :]
    return options
