"""A program's tree as JavaScript and as Python. Both define `main(log, spin)`.

A tree is plain JSON: a list whose first item is its kind. Beside the kinds in spellings.py
there are `["list", *items]` and the functions, `[kind, takes_value, ending, *statements]`.
"""

import itertools
import json
import re
import textwrap

import jsloop
from differential.spellings import DECLARATIONS, EXPRESSIONS, STATEMENTS

# To Python a "coroutine" is a bare `async def`, and an "async" has `@async_function` as well.
FUNCTIONS = ("function", "coroutine", "async")


class Printer:
    language: str
    indentation: str

    def __init__(self):
        self._numbers = itertools.count(1)
        self._lines = []

    def body(self, statements):
        outer, self._lines = self._lines, []
        for statement in statements:
            self._lines += self._spell(STATEMENTS, statement).splitlines()
        text, self._lines = "\n".join(self._lines), outer
        return text

    def indent(self, *blocks):
        return textwrap.indent("\n".join(filter(None, blocks)), self.indentation)

    def declarations(self, body):
        needed = (pair for name, pair in DECLARATIONS.items() if re.search(name, body, re.I))
        return "\n".join(getattr(pair, self.language) for pair in needed)

    def _spell(self, table, node):
        kind, *parts = node
        holes = {"n": str(next(self._numbers))}
        holes.update((str(index), self._part(part)) for index, part in enumerate(parts))
        return re.sub(r"\$(\w)", lambda hole: holes[hole[1]], getattr(table[kind], self.language))

    def _part(self, part):
        if not isinstance(part, list):
            return json.dumps(part)
        if part[0] == "list":
            return f"[{', '.join(map(self._part, part[1:]))}]"
        if part[0] not in FUNCTIONS:
            return self._spell(EXPRESSIONS, part)
        # Python has no function expressions, so both define it ahead of the statement.
        kind, takes_value, ending, *statements = part
        number = next(self._numbers)
        body = self.body([*statements, ending])
        self._lines.append(self.function(kind, number, "value" if takes_value else "", body))
        return f"f{number}"


class JavaScript(Printer):
    language = "js"
    indentation = "  "

    def program(self, statements):
        body = self.body(statements)
        return f"function main(log, spin) {{\n{self.indent(self.declarations(body), body)}\n}}\n"

    def function(self, kind, number, parameter, body):
        keyword = "function" if kind == "function" else "async function"
        entry = f"log({number}{parameter and ', value'});"
        return f"{keyword} f{number}({parameter}) {{\n{self.indent(entry, body)}\n}}"


class Python(Printer):
    language = "py"
    indentation = "    "

    def program(self, statements):
        body = self.body(statements) or "pass"
        main = f"def main(log, spin):\n{self.indent(self.declarations(body), body)}\n"
        used = sorted({*re.findall(r"(?<![.\w])\w+", main)} & {*jsloop.__all__}) or ["run"]
        imports = f"from jsloop import {', '.join(used)}\n"
        if "SimpleNamespace" in main:
            imports = "from types import SimpleNamespace\n" + imports
        return f"{imports}\n{main}"

    def function(self, kind, number, parameter, body):
        keyword = {"function": "def", "coroutine": "async def"}.get(kind)
        keyword = keyword or "@async_function\nasync def"
        entry = f"log({number}{parameter and ', value'})"
        return f"{keyword} f{number}({parameter}):\n{self.indent(entry, body)}"
