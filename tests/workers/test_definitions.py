"""A function means in a worker what it means in the parent."""

import copy
import pickle
import random
import sys

import pytest

import jsloop

from support import cli, python, write_script

LIBRARY = """
import itertools, random, threading

generator, lock, seen, settings = random.Random(), threading.Lock(), [], {"from": "library"}
next_id = itertools.count().__next__
UNSET = object()

def count_seen():
    return len(seen)
"""


@pytest.fixture
def output_of(tmp_path):
    def output_of(source):
        write_script(tmp_path, LIBRARY, "library.py")
        result = cli("run", write_script(tmp_path, source))
        assert result.stderr == ""
        return result.stdout.splitlines()

    return output_of


def test_each_call_has_the_globals_of_its_moment(output_of):
    source = """
        import jsloop
        prices, total, RATE = {"a": 1}, 0, 1
        price_of = prices.get

        def add():
            global total
            total += 1
            return total, price_of("a")

        class Order:
            def cost(self): return 100 * RATE

        def reprice(order):
            global RATE
            RATE = 5
            return order.cost()

        async with jsloop.WorkerPool(1) as pool:
            print(await pool.run(add))
            prices["a"], RATE = 2, 2
            print(await pool.run(add), await pool.run(Order().cost))
            RATE = 1
            print(await pool.run(lambda: Order().cost()), await pool.run(reprice, Order()))
    """
    assert output_of(source) == ["(1, 1)", "(1, 2) 200", "100 500"]


def test_what_a_script_imported_is_the_modules_own(output_of):
    source = """
        import jsloop, library
        from random import *
        from library import generator as dice, lock, next_id, seen
        from os import environ

        class Player:
            luck = dice
            def roll(self): return self.luck.random()

        def note(item):
            with lock:
                seen.append(item)
            return library.count_seen()

        def local():
            from library import generator
            return lambda: generator.random()

        async with jsloop.WorkerPool(1) as pool:
            for draw in (
                lambda: random(), lambda: dice.random(), lambda d=dice: d.random(), local(),
                Player().roll, lambda: next_id(), random,
            ):
                print(len({await pool.run(draw) for _ in range(3)}), end=" ")
            print([await pool.run(note, item) for item in "ab"], seen)
            print(await pool.run(lambda: environ is library.random._os.environ))
    """
    assert output_of(source) == ["3 3 3 3 3 3 3 [1, 2] []", "True"]


def test_what_a_script_gave_a_module_or_passes_as_an_argument_is_copied(output_of):
    source = """
        import jsloop, library
        from library import seen
        library.settings = settings = {"from": "script"}
        seen.append(1)
        async with jsloop.WorkerPool(1) as pool:
            print(await pool.run(lambda given: (settings, given, seen), seen))
    """
    assert output_of(source) == ["({'from': 'script'}, [1], [])"]


def test_imports_are_known_without_a_file_too(tmp_path):
    write_script(tmp_path, LIBRARY, "library.py")
    source = """
import jsloop
from library import generator
pool = jsloop.WorkerPool(1)
print(len(set(jsloop.run(pool.map, lambda _: generator.random(), range(50)))))
"""
    assert python("-c", source, cwd=tmp_path).stdout == "50\n"


def test_random_numbers_differ_between_calls_and_between_workers(run):
    async def main():
        async with jsloop.WorkerPool(2) as pool:
            return await pool.map(random.getrandbits, [64] * 200)

    assert len(set(run(main))) == 200


def test_an_open_file_is_refused_rather_than_copied(run, tmp_path):
    with open(tmp_path / "log", "w+") as file, pytest.raises(jsloop.DataCloneError, match="Text"):
        run(jsloop.WorkerPool(1).run, lambda: file.write("lost"))


@pytest.mark.skipif(sys.version_info < (3, 15), reason="`lazy import` came with Python 3.15")
def test_lazy_imports_work_in_a_scripts_functions(output_of):
    source = """
        import jsloop
        lazy import colorsys, xml.dom.minidom, not_installed
        lazy from library import generator

        def work(needs_more=False):
            if needs_more:
                not_installed.help()
            tag = xml.dom.minidom.parseString("<a/>").firstChild.tagName
            return colorsys.ONE_THIRD < 1, tag, generator.random()

        async with jsloop.WorkerPool(1) as pool:
            first, second = await pool.run(work), await pool.run(work)
            print(first[:2], first != second)
            await pool.run(work, True).catch(lambda error: print(type(error).__name__))
    """
    assert output_of(source) == ["(True, 'a') True", "ImportError"]


class Counter:
    count = 0

    def __call__(self):
        self.count += 1


class Door(jsloop.EventEmitter, jsloop.EventTarget):
    def __init__(self):
        self.counter = Counter()
        self.on("knock", self.counter).on("knock", self.answer).once("knock", self.counter)
        self.add_event_listener("knock", self.counter)

    def answer(self):
        self.counter.count += 10


def use(door):
    door.add_event_listener("knock", door.counter)  # which it has already
    door.emit("knock")
    door.dispatch_event(jsloop.Event("knock"))
    door.off("knock", door.counter).off("knock", door.answer)
    door.remove_event_listener("knock", door.counter)
    door.emit("knock")
    door.dispatch_event(jsloop.Event("knock"))
    return door.counter.count


def test_a_copy_of_an_emitter_or_a_target_works_as_the_original_does(run):
    async def main():
        door = Door()
        copies = [copy.deepcopy(door), pickle.loads(pickle.dumps(door))]
        return [await jsloop.WorkerPool(1).run(use, door), *map(use, copies), use(door)]

    assert run(main) == [13] * 4


def test_an_abort_signal_is_refused_as_its_copy_could_not_work():
    with pytest.raises(jsloop.DataCloneError, match="never hear"):
        jsloop.structured_clone(jsloop.AbortController().signal)


SAME_ON_BOTH_SIDES = {
    "a sentinel inside a value": """
        from library import UNSET
        config = {"limit": UNSET}
        def job(): return config["limit"] is UNSET
    """,
    "a subclass of a dataclass": """
        from dataclasses import dataclass
        @dataclass
        class Base:
            x: int
        def job():
            return vars(dataclass(type("Sub", (Base,), {"__annotations__": {"y": int}}))(1, 2))
    """,
    "closures that share a variable": """
        def make():
            total = 0
            def add(n):
                nonlocal total
                total += n
            return lambda: (add(5), total)
        job = make()
    """,
    "an enum's attributes and aliases": """
        import enum
        class Planet(enum.Enum):
            EARTH = HOME = (5.97e24, 6.37e6)
            def __init__(self, mass, radius): self.mass = mass
        def job(): return Planet.HOME.mass, list(Planet.__members__), Planet.HOME is Planet.EARTH
    """,
    "what another function imports": """
        import library
        table = library.settings
        table["from"] = "script"
        def unrelated(): from library import settings
        def job(): return table
    """,
    "slots": """
        class Point:
            __slots__ = ("x",)
        def job(): return hasattr(Point(), "__dict__")
    """,
    "functools' decorators": """
        import functools
        @functools.singledispatch
        def kind(value): return "other"
        kind.register(int, lambda value: "int")
        class Box:
            size = functools.cached_property(lambda self: 3)
        def job(): return kind(1), kind(""), Box().size
    """,
}


@pytest.mark.slow
@pytest.mark.parametrize("case", SAME_ON_BOTH_SIDES)
def test_a_copied_function_gives_what_it_gives_in_the_parent(output_of, case):
    ending = """
        import jsloop
        async with jsloop.WorkerPool(1) as pool:
            print(await pool.run(job), job(), sep="\\n")
    """
    in_the_worker, in_the_parent = output_of(SAME_ON_BOTH_SIDES[case] + ending)
    assert in_the_worker == in_the_parent


def test_an_imported_object_is_the_modules_own_however_it_is_reached(output_of):
    source = """
        import functools, jsloop
        from library import generator
        draw, roll = generator.random, functools.partial(generator.randint, 1, 10**12)
        async with jsloop.WorkerPool(1) as pool:
            for job in (lambda: draw(), lambda: roll()):
                print(len({await pool.run(job) for _ in range(5)}))
    """
    assert output_of(source) == ["5", "5"]


def test_what_was_deleted_from_a_class_is_gone_at_the_next_call(output_of):
    source = """
        import jsloop
        class Settings:
            debug = True
        async with jsloop.WorkerPool(1) as pool:
            print(await pool.run(hasattr, Settings, "debug"))
            del Settings.debug
            print(await pool.run(hasattr, Settings, "debug"))
    """
    assert output_of(source) == ["True", "False"]


@pytest.mark.slow
@pytest.mark.parametrize("collects", [False, True])
@pytest.mark.parametrize(("mode", "text"), [("a", "x"), ("ab", b"x")])
def test_a_file_that_a_copied_function_leaves_open_is_flushed(output_of, mode, text, collects):
    source = f"""
        import gc, jsloop, pathlib, warnings
        path = pathlib.Path(__file__).with_name("log")
        def write():
            global log
            warnings.simplefilter("ignore", ResourceWarning)
            log = open(path, {mode!r})
            log.write({text!r})
        async with jsloop.WorkerPool(1) as pool:
            for _ in range(3):
                await pool.run(lambda: write())
            await pool.run(gc.collect if {collects} else int)
        print(path.read_text())
    """
    assert output_of(source) == ["xxx"]
