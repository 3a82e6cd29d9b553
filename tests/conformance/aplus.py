"""The Promises/A+ suite, unchanged, in QuickJS. Its promises and timers are jsloop's."""

import functools
import itertools
import json
import shutil
import sys
from pathlib import Path

import quickjs

import jsloop
from conformance.cache import fetched
from jsloop import Promise

SUITE = "promises-aplus-tests@2.1.2"
CASES = 872
TIME_LIMIT = 200  # milliseconds, as under the suite's own runner


class JsPrimitive:
    """Goes back to JavaScript as it came."""

    def __init__(self, bridge, number):
        self.bridge = bridge
        self.number = number


class JsObject(JsPrimitive):
    @property
    def then(self):
        return self.bridge.attempt("thenInJs", self.number)


class JsFunction(JsObject):
    def __call__(self, *args):
        return self.bridge.attempt("callInJs", self.number, *map(self.bridge.to_number, args))


class Bridge:
    """The Python half of the thin proxies; aplus.js is the other."""

    def __init__(self, packages: Path):
        self.cases = []
        self._objects = [None]
        self._numbers = {id(None): 0}
        self._context = context = quickjs.Context()
        self._js = functools.cache(context.eval)
        files = (packages / "promises-aplus-tests" / "lib").rglob("*.js")
        sources = {file.stem: file for file in files} | {"sinon": packages / "sinon/pkg/sinon.js"}
        context.add_callable("sourceOf", lambda name: sources[name].read_text("utf-8"))
        context.add_callable("kindInPython", self._kind)
        context.add_callable("callInPython", self._call)
        context.add_callable("addCase", self._add_case)
        context.eval(Path(__file__).with_suffix(".js").read_text("utf-8"))
        functions = {
            "create": Promise,
            "resolved": Promise.resolve,
            "rejected": Promise.reject,
            "then": Promise.then,
            "setTimeout": self._set_timeout,
        }
        for name, function in functions.items():
            self._js("expose")(name, self.to_number(function))
        self._js("loadSuite")()

    def to_number(self, value):
        if isinstance(value, JsPrimitive):
            return value.number
        if id(value) not in self._numbers:
            self._numbers[id(value)] = -len(self._objects)
            self._objects.append(value)
        return self._numbers[id(value)]

    def from_number(self, number):
        if number <= 0:
            return self._objects[-number]
        kind = self._js("kindInJs")(number)
        if kind == "undefined":
            return None
        return {"function": JsFunction, "object": JsObject}.get(kind, JsPrimitive)(self, number)

    def attempt(self, function, *numbers):
        threw, number = json.loads(self._js(function)(*numbers))
        if threw:
            raise jsloop.RejectionError(self.from_number(number))
        return self.from_number(number)

    def _kind(self, number):
        value = self._objects[-number]
        return "function" if callable(value) else type(value).__name__

    def _call(self, function, *args):
        return self.to_number(self._objects[-function](*map(self.from_number, args)))

    def _set_timeout(self, callback, delay):
        jsloop.set_timeout(callback, self._js("numberInJs")(delay.number))

    def _add_case(self, title, start, clean_up):
        self.cases.append((title.strip(), self.from_number(start), self.from_number(clean_up)))


async def failures_of(cases):
    errors, failed = [], []
    jsloop.process.on("unhandled_rejection", lambda: None)  # the suite leaves plenty
    jsloop.process.on("uncaught_exception", lambda error: errors.append(error))
    for title, start, clean_up in cases:
        calls = []
        jsloop.set_immediate(start, lambda error=None, calls=calls: calls.append(error))
        await jsloop.sleep(TIME_LIMIT)
        clean_up()
        if errors or calls != [None]:  # `done` is called once, with no error
            failed.append(title)
        errors.clear()
    return failed


def main() -> int:
    install = [shutil.which("npm") or "npm", "install", "--ignore-scripts", SUITE]
    packages = fetched(SUITE, lambda to: [*install, "--prefix", to]) / "node_modules"
    is_clean = True
    for mode, backend in itertools.product(["node", "browser"], ["uvloop", "asyncio"]):

        async def run_suite():
            cases = Bridge(packages).cases
            return len(cases), await failures_of(cases)

        count, failed = jsloop.run(
            run_suite, mode=mode, backend=backend, clock=jsloop.VirtualClock()
        )
        for title in failed:
            print(f"FAILED {title}")
        print(f"Promises/A+, {mode} mode on {backend}: {count - len(failed)} of {count} passed")
        is_clean &= count == CASES and not failed
    return int(not is_clean)


if __name__ == "__main__":
    sys.exit(main())
