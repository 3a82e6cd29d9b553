"""The command line of a fresh interpreter that runs one function of jsloop's."""

import os
import subprocess
import sys

import jsloop

# The parent's path goes last, so that no script can shadow a library. jsloop itself is loaded from
# where the parent has it.
_BOOTSTRAP = """\
import sys
home, function, count, *words = sys.argv[1:]
sys.path[:] = [*filter(None, sys.path), *words[int(count):]]
import importlib.machinery, importlib.util, pkgutil
spec = importlib.machinery.PathFinder.find_spec("jsloop", [home])
sys.modules["jsloop"] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(sys.modules["jsloop"])
pkgutil.resolve_name(function)(*map(int, words[:int(count)]))
"""


def arguments_to_call(function: str, *numbers: int) -> list[str]:
    flags = subprocess._args_from_interpreter_flags()  # type: ignore[attr-defined]
    home = os.path.dirname(os.path.dirname(jsloop.__file__))
    words = map(str, (home, function, len(numbers), *numbers, *sys.path))
    return [*flags, "-c", _BOOTSTRAP, *words]
