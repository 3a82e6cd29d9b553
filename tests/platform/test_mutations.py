"""What the generated programs of the family "browser-mutations" do not compare with Chromium."""

import copy
import gc
import heapq
import json
import operator
import pickle
import random
import threading
import weakref

import pytest
from engines import Chromium

import jsloop
from jsloop import MutationObserver, observable, queue_microtask

from support import in_both_modes


def watched(value):
    state, observer = observable(value), MutationObserver(lambda: None)
    observer.observe(state)
    return state, observer


def test_records_say_what_changed(run):
    def main():
        state, observer = watched({"a": 1})
        observer.observe(items := observable(["x", "y"]))
        state["a"], state["b"] = 2, 3
        del state["a"]
        items[-1] = "z"
        records = observer.take_records()
        assert [each.target is state for each in records] == [True, True, True, False]
        return [(each.type, each.key, each.old_value, each.new_value) for each in records]

    assert run(main) == [
        ("update", "a", 1, 2),
        ("add", "b", None, 3),
        ("delete", "a", 2, None),
        ("splice", 1, ["y"], ["z"]),
    ]


def list_changes(chance):
    def number():
        return chance.randint(-7, 7)

    part = slice(*(chance.choice([None, number()]) for _ in "ab"), chance.choice([None, 1, 2, -1]))
    items = [number() for _ in range(chance.randint(0, 3))]
    return [
        ("append", number()), ("extend", items), ("__iadd__", items), ("insert", number(), 9),
        ("pop",), ("pop", number()), ("remove", number()), ("clear",), ("sort",), ("reverse",),
        ("__imul__", chance.randint(0, 2)), ("__setitem__", number(), 9), ("__delitem__", number()),
        ("__setitem__", part, items), ("__delitem__", part), ("__setitem__", "a", 1),
    ]  # fmt: skip


def dict_changes(chance):
    key, value = chance.randint(0, 4), chance.random()
    return [
        ("__setitem__", key, value), ("__delitem__", key), ("pop", key), ("pop", key, None),
        ("popitem",), ("clear",), ("setdefault", key, value), ("update", {key: value, 9: value}),
        ("__ior__", [(key, value)]), ("__setitem__", [], 1),
    ]  # fmt: skip


def outcome(change, value):
    try:
        return operator.methodcaller(*change)(value)
    except (LookupError, TypeError, ValueError) as error:
        return type(error)


def replay(record, value):
    if record.type == "splice":
        place = slice(record.key, record.key + len(record.old_value))
        assert value[place] == record.old_value
        value[place] = record.new_value
    else:
        assert (record.key in value) == (record.type != "add")
        assert value.pop(record.key, None) == record.old_value
        if record.type != "delete":
            value[record.key] = record.new_value


@pytest.mark.parametrize(("kind", "changes"), [(list, list_changes), (dict, dict_changes)])
def test_every_method_acts_as_on_a_plain_value_and_its_records_replay_it(kind, changes):
    def main():
        chance, plain, replayed = random.Random(1), kind(), kind()
        state, observer = watched(plain)
        for _ in range(4000):
            change = chance.choice(changes(chance))
            assert outcome(change, state) == outcome(change, plain), change
            for record in observer.take_records():
                replay(record, replayed)
            assert state == plain == replayed, change

    jsloop.run(main)


@pytest.mark.slow
def test_a_failing_callback_stops_no_other_observer_as_in_chromium(log):
    source = """
        addEventListener("error", event => { event.preventDefault(); console.log("reported") });
        const [first, second] = [
          new MutationObserver(() => { queueMicrotask(() => console.log("later")); throw Error() }),
          new MutationObserver((records, observer) => console.log(`${observer === second}`)),
        ];
        for (const each of [second, first]) each.observe(document.body, { childList: true });
        document.body.append("x");
    """

    def main():
        jsloop.process.on("uncaught_exception", lambda: log("reported"))
        first = MutationObserver(lambda: (queue_microtask(log, "later"), 1 / 0))
        second = MutationObserver(lambda records, observer: log(json.dumps(observer is second)))
        state = observable([])
        for each in (second, first):
            each.observe(state)
        state.append("x")

    jsloop.run(main, mode="browser")
    with Chromium() as chromium:
        assert log == chromium.run(source, lines=3)


@in_both_modes
def test_a_change_from_another_thread_is_delivered_on_the_loop(run, log, mode):
    def main():
        state = observable([])
        MutationObserver(lambda: log(threading.current_thread())).observe(state)
        threading.Thread(target=state.append, args=[1]).start()

    run(main, mode=mode)
    assert log == [threading.current_thread()]


@pytest.mark.parametrize(
    "duplicate",
    [copy.copy, copy.deepcopy, jsloop.structured_clone, lambda it: pickle.loads(pickle.dumps(it))],
)
def test_it_is_ordinary_data_and_nobody_observes_a_copy(duplicate):
    def main():
        for value in ({"a": [1]}, [{"a": 1}]):
            state, observer = watched(value)
            twin = duplicate(state)
            assert (twin, repr(twin)) == (value, repr(value))
            assert json.dumps(twin, default=list) == json.dumps(value)
            twin.clear()
            assert (state, observer.take_records()) == (value, [])

    jsloop.run(main)


def test_a_function_that_would_change_a_list_unseen_refuses_it():
    with pytest.raises(TypeError, match="must be list"):
        heapq.heappush(jsloop.observable([2]), 1)


def test_an_observer_keeps_no_target_and_a_target_no_disconnected_observer():
    def main():
        (state, observer), (kept, gone) = watched({}), watched([])
        gone.disconnect()
        references = weakref.ref(state), weakref.ref(gone)
        del state, gone
        gc.collect()
        return [each() for each in references], observer, kept

    assert jsloop.run(main)[0] == [None, None]


def test_what_cannot_be_observed_is_refused():
    with pytest.raises(TypeError, match=r"observable\(dict or list\), not a plain dict"):
        MutationObserver(print).observe({})
    with pytest.raises(TypeError, match="a dict or a list, not set"):
        observable(set())
