"""A script that is named like a library, as `random.py` is, must not be imported in its place."""

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder


class _PastTheScript:
    def __init__(self, name: str, folder: str) -> None:
        self._name = name
        self._folder = folder

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name != self._name:
            return None
        others = [each for each in sys.path if os.path.realpath(each) != self._folder]
        return PathFinder.find_spec(name, others)


def keep_library_reachable() -> None:
    folder, file = os.path.split(os.path.realpath(getattr(sys.modules["__main__"], "__file__", "")))
    if (name := file.removesuffix(".py")) != file and name in sys.stdlib_module_names:
        sys.meta_path.insert(0, _PastTheScript(name, folder))
