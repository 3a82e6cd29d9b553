"""ECMAScript's tick counts: microtask rounds until the resulting promise is settled."""

from types import SimpleNamespace

import pytest

import jsloop
from jsloop import Promise, async_function, queue_microtask

THENABLE = SimpleNamespace(then=lambda ok, fail: ok(1))


class Subclass(Promise):
    pass


@async_function
async def awaits(value):
    return await value


@async_function
async def returns(value):
    return value


def fail():
    raise ValueError


def done():
    return Promise.resolve(1)


CASES = {
    "await a promise": (lambda: awaits(done()), 1),
    "await a thenable": (lambda: awaits(Promise.resolve(THENABLE)), 2),
    "await a subclass": (lambda: awaits(Subclass.resolve(1)), 3),
    "return a value": (lambda: returns(1), 0),
    "return a thenable": (lambda: returns(THENABLE), 1),
    "return a promise": (lambda: returns(done()), 2),
    "resolve with a thenable": (lambda: Promise(lambda ok: ok(THENABLE)), 1),
    "resolve with a promise": (lambda: Promise(lambda ok: ok(done())), 2),
    "Promise.resolve of a promise": (lambda: Promise.resolve(done()), 0),
    "then gives a value": (lambda: done().then(lambda: 1), 1),
    "then gives a thenable": (lambda: done().then(lambda: THENABLE), 2),
    "then gives a promise": (lambda: done().then(done), 3),
    "then is async": (lambda: done().then(returns.__wrapped__), 3),
    "catch passes through": (lambda: done().catch(fail), 1),
    "finally after a value": (lambda: done().finally_(list), 3),
    "finally after a rejection": (lambda: Promise.reject(1).finally_(list), 3),
    "finally gives a promise": (lambda: done().finally_(done), 3),
    "finally raises": (lambda: done().finally_(fail), 1),
    "all": (lambda: Promise.all([done(), 2]), 1),
    "all_settled": (lambda: Promise.all_settled([done()]), 1),
    "any": (lambda: Promise.any([done()]), 1),
    "race": (lambda: Promise.race([done()]), 1),
    "empty all": (lambda: Promise.all([]), 0),
    "empty all_settled": (lambda: Promise.all_settled([]), 0),
    "empty any": (lambda: Promise.any([]), 0),
    "empty race": (lambda: Promise.race([]), None),
    "all of no iterable": (lambda: Promise.all(5), 0),
    "try_ of a value": (lambda: Promise.try_(list), 0),
    "try_ raises": (lambda: Promise.try_(fail), 0),
    "try_ of a promise": (lambda: Promise.try_(done), 2),
}


def ticks_until_settled(make, mode="node"):
    rounds, settled_at = [], []

    def count():
        rounds.append(None)
        if len(rounds) < 10:
            queue_microtask(count)

    def note():
        settled_at.append(len(rounds) - 1)  # a handler runs a tick after the settling

    def main():
        queue_microtask(count)
        make().then(note, note)

    jsloop.run(main, mode=mode)
    return settled_at[0] if settled_at else None


@pytest.mark.parametrize("name", CASES)
def test_tick_count(name):
    make, expected = CASES[name]
    assert ticks_until_settled(make) == expected


def test_in_browser_mode_try_returns_a_promise_as_it_is():
    assert ticks_until_settled(lambda: Promise.try_(done), "browser") == 0
