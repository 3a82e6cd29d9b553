"""Random programs, drawn with Hypothesis.

A family is a mode and a vocabulary. Nothing that jsloop does differently on purpose is written:
in Node a task that throws has queued no tick or microtask, and no listener adds a listener.
"""

from typing import NamedTuple

from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st

from differential.programs import Program

PRIORITIES = ("user-blocking", "user-visible", "background")
DEEPEST = 4
CHOICES = st.binary(min_size=512, max_size=512)  # one draw for each would take most of a run
WARM_UP = 10  # Hypothesis starts with its smallest examples, which are not kept
SIZES = (5, 9, 14, 20)  # statements and functions under one top-level statement, roughly

# Far enough apart, also when added up, that a stall of a few milliseconds changes no order.
SOON = (0,)
SPREAD = (0, 1, 12, 12, 30, 30, 54)
PRECISE = (0, 1, 12, 12, 30)  # from 32 ms on, Chromium lets a timer be up to 8 ms late
TASK_DELAYS = (0, 0, 15, 15, 40)  # these may be 8 ms late too, so no timer is due soon after
SPINS = (6, 20, 38, 62)


class Family(NamedTuple):
    statements: str  # a kind that is named twice is twice as likely
    promises: str = ""
    delays: tuple = SOON
    opening: str = ""  # statements that every program starts with
    task_delays: tuple = SOON


_ERRORS = "leave_uncaught leave_uncaught catch_late catch_late thrower thrower timeout"
_REPORTS = "on_uncaught on_unhandled on_handled"
_EVENTS = "listen listen listen_once unlisten dispatch dispatch dispatch_to_pair"
_ABORT = "abort abort on_abort on_abort listen_until dispatch timeout"
_CHANGES = "set_key set_key append_item append_item delete_key clear_items"
_PORTS = "send send send send on_message"
_TASKS = "task ranked_task ranked_task ranked_task yielded yielded"
_SIGNALLED = "signalled_task signalled_task signalled_task pinned_task ranked_task yielded yielded"

FAMILIES = {
    "node-microtasks": Family("chain chain tick open_gate"),
    "node-immediates": Family("immediate immediate immediate clear_immediate tick open_gate"),
    "node-timers": Family("timeout timeout timeout interval clear_timeout tick open_gate"),
    "node-phases": Family("late_timeout late_timeout immediate immediate clear_immediate tick"),
    "node-io": Family("late_timeout immediate immediate clear_timeout tick", opening="read_file"),
    "node-delays": Family(
        "timeout timeout timeout interval clear_timeout spin immediate", "sleep", SPREAD
    ),
    "node-handles": Family(
        "timeout timeout interval refresh refresh refresh refresh unref unref ref clear_timeout",
        delays=SPREAD,
        opening="timeout timeout",
    ),
    "node-errors": Family(f"{_ERRORS} immediate tick", delays=(12,), opening=_REPORTS),
    "node-events": Family(
        f"{_EVENTS} on once prepend emit emit tick immediate", opening="listen on"
    ),
    "node-abort": Family(f"{_ABORT} tick", "sleep_until sleep_until", (12, 30), "on_abort"),
    "node-ports": Family(
        f"{_PORTS} immediate immediate tick close on_close",
        opening="close_at_last on_message on_message on_message",
    ),
    "browser-microtasks": Family("chain chain open_gate", "attempt"),
    "browser-timers": Family("timeout timeout timeout interval clear_timeout open_gate"),
    "browser-delays": Family(
        "timeout timeout timeout interval clear_timeout spin", "ranked_task", PRECISE
    ),
    "browser-delayed-tasks": Family(
        "chain chain timeout clear_timeout spin", "ranked_task " * 2, task_delays=TASK_DELAYS
    ),
    "browser-backlog": Family(
        "timeout timeout clear_timeout", "task ranked_task", opening="overdue overdue"
    ),
    "browser-nesting": Family("nested_timeouts timeout timeout interval", "task"),
    "browser-errors": Family(f"{_ERRORS} dispatch_to_pair", "task", opening=_REPORTS),
    "browser-events": Family(f"{_EVENTS} timeout", opening="listen listen"),
    "browser-abort": Family(
        _ABORT, "signalled_task signalled_task yielded", (0, 0, 0, 60), "on_abort", (0, 0, 15)
    ),
    "browser-ports": Family(f"{_PORTS} timeout", "task ranked_task", opening="on_message " * 4),
    "browser-mutations": Family(
        f"{_CHANGES} {_CHANGES} observe observe_too disconnect take_records timeout",
        opening="observe observe observe",
    ),
    "browser-frames": Family("frame frame frame cancel_frame open_gate"),
    "browser-rendering": Family("frame frame cancel_frame timeout", "task yielded"),
    "browser-idle": Family("idle idle idle cancel_idle timeout", "ranked_task yielded"),
    "browser-tasks": Family("chain chain timeout open_gate", _TASKS),
    "browser-priorities": Family(
        "chain chain chain set_priority set_priority on_priority_change abort timeout", _SIGNALLED
    ),
}

_ADD_LISTENERS = {"listen", "listen_once", "listen_until", "on_abort", "on_close", "set_priority"}
_QUEUE_ONLY_TASKS = {"timeout", "immediate", "log"}


class Place(NamedTuple):
    """Where in the program a node is written."""

    depth: int = 0
    is_async: bool = False
    in_listener: bool = False


class Writer:
    def __init__(self, draw, family):
        self._draw = draw
        self._choices = []
        self._family = FAMILIES[family]
        self._in_node = family.startswith("node")
        self._room = SIZES[-1]

    def pick(self, options):
        options = options.split() if isinstance(options, str) else options
        if not self._choices:
            self._choices += self._draw(CHOICES)
        return options[self._choices.pop() % len(options)]

    def program(self):
        top = Place()
        opening = self._family.opening.split()
        statements = [self.statement(kind, top) for kind in opening if kind != "read_file"]
        if "on_unhandled" not in opening:
            statements.insert(0, ["ignore_rejections"])
        for _ in range(self.pick((4, 5, 6, 7))):
            # With many different delays, a large program nearly always has a close race in it.
            self._room = self.pick(SIZES) // (2 if len(self._family.delays) > 4 else 1)
            statements.append(self.any_statement(top))
        if "overdue" in opening:
            statements.append(["spin", 6])
        if "read_file" in opening:
            return [["read_file", ["function", False, ["end"], *statements]]]
        return statements

    def any_statement(self, place):
        kinds = [*self._family.statements.split(), "chain", "chain", "microtask", "log"]
        if place.is_async:
            kinds += ["wait"] * (len(kinds) // 2)
        if place.in_listener:
            kinds = [kind for kind in kinds if kind not in _ADD_LISTENERS]
        return self.statement(self.pick(kinds), place)

    def statement(self, kind, place):
        self._room -= 1
        slot, listening = self.pick((0, 1)), place._replace(in_listener=True)
        match kind:
            case "microtask" | "tick":
                return [kind, self.function(place)]
            case "chain":
                return [kind, self.promise(place)]
            case "wait":
                is_plain = self.pick((False, False, False, True))
                return [kind, ["resolved", self.value(place)] if is_plain else self.promise(place)]
            case "open_gate":
                return [kind, self.value(place)]
            case "spin":
                return [kind, self.pick(SPINS)]
            case "timeout":
                return [kind, slot, self.function(place), self.delay()]
            case "late_timeout":  # overdue at once, so that it does not race the immediates
                return [kind, self.function(place)]
            case "overdue":
                self._room = SIZES[2]
                return [kind, ["list", *(self.function(place) for _ in range(3 + slot))]]
            case "interval":
                return [kind, slot, self.function(place, "function"), self.delay(), 2 + slot]
            case "nested_timeouts":
                return [kind, self.pick((4, 5, 6, 7)), self.function(place, "function")]
            case "immediate" | "frame":
                return [kind, slot, self.function(place)]
            case "idle":
                return [kind, slot, self.function(place), 0]
            case "thrower":
                return self.thrower(place)
            case "on_uncaught":
                return [kind, ["function", True, ["end"]]]
            case "on_unhandled" | "on_handled":
                aftermath = [self.pick(("microtask", "tick")[: 1 + self._in_node]), _LEAF]
                return [kind, ["function", kind == "on_unhandled", ["end"], *[aftermath] * slot]]
            case "leave_uncaught":
                return [kind, slot, self.pick((["rejected"], self.promise(place)))]
            case "catch_late":
                return [kind, slot, self.handler(place)]
            case "listen" | "on_priority_change":
                return [kind, slot, self.function(listening)]
            case "listen_once":
                return [kind, self.function(listening)]
            case "listen_until":
                return [
                    kind,
                    self.function(listening),
                    _UNHEARD if self._in_node else self.signal(),
                ]
            case "dispatch_to_pair":
                ending = ["throw"] if self._family.opening == _REPORTS else None
                return [kind, self.function(place, ending=ending), self.function(place)]
            case "on" | "once" | "prepend":
                return [kind, self.function(listening, takes_value=True)]
            case "on_abort":
                return [kind, self.signal(), self.function(listening)]
            case "on_message":
                return [kind, self.port(), self.function(place, takes_value=True)]
            case "on_close":
                return [kind, self.port(), self.function(listening)]
            case "observe":
                return [kind, slot, self.pick((0, 1)), self.function(place, takes_value=True)]
            case "observe_too":
                return [kind, slot, self.pick((0, 1))]
            case "send" | "close":
                return [kind, self.port()]
            case "abort" if "sleep_until" in self._family.promises:
                return [kind, self.pick((0, 1, 2))]
            case "set_priority":
                return [kind, slot, self.pick(PRIORITIES)]
            case "log" | "dispatch" | "emit" | "close_at_last":
                return [kind]
            case "set_key" | "delete_key" | "append_item" | "clear_items":
                return [kind]
        return [kind, slot]

    def thrower(self, place):
        api = self.pick("microtask timeout immediate" if self._in_node else "microtask timeout")
        kind = self.pick("function function coroutine")
        if self._in_node and api != "microtask" and kind == "function":
            inner = Place(place.depth + 1)
            body = self.statement(self.pick(sorted(_QUEUE_ONLY_TASKS)), inner)
            function = [kind, False, ["throw"], body]
        else:
            function = self.function(place, kind, ending=["throw"])
        if api == "microtask":
            return [api, function]
        return [api, 0, function, *([self.delay()] if api == "timeout" else [])]

    def function(self, place, kind=None, takes_value=False, ending=None):
        self._room -= 1
        kind = kind or self.pick("function function function coroutine")
        inner = Place(place.depth + 1, kind != "function", place.in_listener)
        length = self.pick((1, 0, 1, 2, 2, 3, 3)) + inner.is_async
        statements = []
        while len(statements) < length and self._has_room(inner):
            statements.append(self.any_statement(inner))
        return [kind, takes_value, ending or ["end"], *statements]

    def handler(self, place, kind=None, takes_value=True):
        """A function whose outcome goes to a promise."""
        ending = [self.pick("end give give throw")]
        if ending == ["give"]:
            ending.append(self.value(place))
        return self.function(place, kind, takes_value, ending)

    def value(self, place):
        kind = self.pick("number number thenable failing_thenable promise promise")
        if kind != "promise":
            return [kind]
        return self.source(place._replace(depth=place.depth + 1))

    def promise(self, place):
        promise = self.source(place)
        for _ in range(self.pick((0, 1, 1, 2, 3)) if self._has_room(place) else 0):
            kind = self.pick("then then then_or catch lastly")
            promise = [kind, promise, self.handler(place, takes_value=kind != "lastly")]
            if kind == "then_or":
                promise.append(self.handler(place))
        return promise

    def source(self, place):
        if not self._has_room(place):
            return self.pick((["resolved", ["number"]], ["rejected"]))
        kinds = ["resolved", "resolved", "rejected", "constructed", "call", "call", "combined"]
        kinds += ["gate"] * ("open_gate" in self._family.statements)
        kind = self.pick(kinds + self._family.promises.split() * 2)
        match kind:
            case "resolved" | "constructed":
                return [kind, self.value(place)]
            case "call":
                return [kind, self.handler(place, "async", takes_value=False)]
            case "combined":
                self._room -= 1
                inner = place._replace(depth=place.depth + 1)
                makers = (self.value, self.promise)
                inputs = [self.pick(makers)(inner) for _ in range(self.pick((0, 1, 2, 2, 3)))]
                return [self.pick("all all_settled any race"), ["list", *inputs]]
            case "sleep":
                return [kind, self.delay()]
            case "sleep_until":
                return [kind, self.delay(), _UNHEARD]
            case "rejected" | "gate" | "yielded":
                return [kind]
        task = [kind, self.handler(place, takes_value=False)]
        match kind:
            case "ranked_task":
                task += [self.pick(PRIORITIES), self.task_delay()]
            case "signalled_task":
                task += [self.signal(), self.task_delay()]
            case "pinned_task":
                task += [self.signal(), self.pick(PRIORITIES)]
        return task

    def signal(self):
        own = ["signal", self.pick((0, 1))]
        if "on_abort" not in self._family.statements:
            return own
        timeout = ["timeout_signal", self.pick((2, 20)) if self._in_node else 2]
        either = ["any_signal", own, self.pick((["signal", 1], timeout))]
        return self.pick((own, own, own, either, timeout))

    def delay(self):
        return self.pick(self._family.delays)

    def task_delay(self):
        return self.pick(self._family.task_delays)

    def port(self):
        return self.pick((0, 1, 2, 3))

    def _has_room(self, place):
        return self._room > 0 and place.depth < DEEPEST


_LEAF = ["function", False, ["end"]]
# Node's own APIs hear of an abort in turn with its listeners, so their signal is given none.
_UNHEARD = ["signal", 2]


@st.composite
def programs(draw, family):
    return Program(family, Writer(draw, family).program())


def generate(family, count, seed_value):
    """`count` different programs of a family."""
    found = {}
    while len(found) < count:

        @seed(f"{family} {seed_value} {len(found)}")
        @settings(
            max_examples=count - len(found) + WARM_UP,
            phases=[Phase.generate],
            database=None,
            deadline=None,
            suppress_health_check=list(HealthCheck),
        )
        @given(programs(family))
        def collect(program):
            found[program.js] = program

        collect()
    return list(found.values())[-count:]
