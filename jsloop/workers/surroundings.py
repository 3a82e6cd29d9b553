"""The state of the parent's process that a worker starts with."""

import importlib
import locale
import os
import sys
from typing import Any, NamedTuple, Self

from jsloop.workers import system
from jsloop.workers.output import TextFormat, text_formats


class Surroundings(NamedTuple):
    folder: str
    environment: dict[str, str]
    path: list[str]
    argv: list[str]
    locale: str
    recursion_limit: int
    most_digits: int
    streams: list[TextFormat]
    settings: list[Any]

    @classmethod
    def now(cls) -> Self:
        return cls(
            os.getcwd(),
            dict(os.environ),
            list(sys.path),
            list(sys.argv),
            locale.setlocale(locale.LC_ALL),
            sys.getrecursionlimit(),
            sys.get_int_max_str_digits(),
            text_formats(),
            system.read_settings(),
        )

    def adopt(self) -> None:
        os.chdir(self.folder)
        if self.environment != os.environ:
            os.environ.clear()
            os.environ.update(self.environment)
        sys.path[:], sys.argv[:] = self.path, self.argv
        importlib.invalidate_caches()
        locale.setlocale(locale.LC_ALL, self.locale)
        sys.setrecursionlimit(self.recursion_limit)
        sys.set_int_max_str_digits(self.most_digits)
        system.apply_settings(self.settings)
