"""Each kind of tree node, in JavaScript and in Python.

`$0`, `$1` and so on stand for the node's parts, and `$n` for a number that is the node's own.
"""

from typing import NamedTuple


class Spelling(NamedTuple):
    js: str
    py: str


def _table(**pairs):
    return {kind: Spelling(*pair) for kind, pair in pairs.items()}


def _once(js, py):
    """A statement that could lead back to itself runs only the first time, so programs end."""
    return f"if (count($n) === 1) {js}", f"if count($n) == 1: {py}"


STATEMENTS = _table(
    log=("log($n);", "log($n)"),
    spin=("spin($0);", "spin($0)"),
    microtask=("queueMicrotask($0);", "queue_microtask($0)"),
    tick=("process.nextTick($0);", "next_tick($0)"),
    chain=("$0.catch(error => log($n, error));", "$0.catch(lambda error: log($n, error))"),
    wait=(
        "try { log($n, await $0); } catch (error) { log(-$n, error); }",
        "try: log($n, await $0)\nexcept Exception as error: log(-$n, error)",
    ),
    open_gate=("openGate($0);", "open_gate($0)"),
    # Timers and immediates
    timeout=("timers[$0] = setTimeout($1, $2);", "timers[$0] = set_timeout($1, $2)"),
    late_timeout=("timers[0] = setTimeout($0);\nspin(2);", "timers[0] = set_timeout($0)\nspin(2)"),
    overdue=("for (const each of $0) setTimeout(each, 5);", "for each in $0: set_timeout(each, 5)"),
    interval=(
        "const interval$n = timers[$0] = setInterval(() => {\n"
        "  if (count($n) >= $3) clearInterval(interval$n);\n"
        "  $1();\n"
        "}, $2);",
        "def beat$n():\n"
        "    if count($n) >= $3: clear_interval(interval$n)\n"
        "    $1()\n"
        "interval$n = timers[$0] = set_interval(beat$n, $2)",
    ),
    nested_timeouts=(
        "function nest$n(depth) {\n"
        "  log($n, depth);\n"
        "  depth ? setTimeout(nest$n, 0, depth - 1) : $1();\n"
        "}\n"
        "nest$n($0);",
        "def nest$n(depth):\n"
        "    log($n, depth)\n"
        "    set_timeout(nest$n, 0, depth - 1) if depth else $1()\n"
        "nest$n($0)",
    ),
    clear_timeout=("clearTimeout(timers[$0]);", "clear_timeout(timers.get($0))"),
    refresh=_once("timers[$0]?.refresh();", "$0 in timers and timers[$0].refresh()"),
    unref=("timers[$0]?.unref();", "if $0 in timers: timers[$0].unref()"),
    ref=("timers[$0]?.ref();", "if $0 in timers: timers[$0].ref()"),
    immediate=("immediates[$0] = setImmediate($1);", "immediates[$0] = set_immediate($1)"),
    clear_immediate=("clearImmediate(immediates[$0]);", "clear_immediate(immediates.get($0))"),
    read_file=("fs.readFile(__filename, $0);", "fs.read_file(__file__, $0)"),
    # Errors. The drivers give a page the same `process.on`, on top of the window's events.
    on_uncaught=('process.on("uncaughtException", $0);', 'process.on("uncaught_exception", $0)'),
    on_unhandled=('process.on("unhandledRejection", $0);', 'process.on("unhandled_rejection", $0)'),
    on_handled=('process.on("rejectionHandled", $0);', 'process.on("rejection_handled", $0)'),
    ignore_rejections=(
        'process.on("unhandledRejection", () => {});',
        'process.on("unhandled_rejection", lambda: None)',
    ),
    leave_uncaught=("promises[$0] = $1;", "promises[$0] = $1"),
    catch_late=("promises[$0]?.catch($1);", "if $0 in promises: promises[$0].catch($1)"),
    # Events
    listen=(
        'target.addEventListener("ping", listeners[$0] = $1);',
        'listeners[$0] = $1\ntarget.add_event_listener("ping", $1)',
    ),
    listen_once=(
        'target.addEventListener("ping", $0, { once: true });',
        'target.add_event_listener("ping", $0, once=True)',
    ),
    listen_until=(
        'target.addEventListener("ping", $0, { signal: $1 });',
        'target.add_event_listener("ping", $0, signal=$1)',
    ),
    unlisten=(
        'if (listeners[$0]) target.removeEventListener("ping", listeners[$0]);',
        'if $0 in listeners: target.remove_event_listener("ping", listeners[$0])',
    ),
    dispatch=_once(
        'target.dispatchEvent(new Event("ping"));', 'target.dispatch_event(Event("ping"))'
    ),
    dispatch_to_pair=(
        "const pair$n = new EventTarget();\n"
        'for (const each of [$0, $1]) pair$n.addEventListener("ping", each);\n'
        'pair$n.dispatchEvent(new Event("ping"));',
        "pair$n = EventTarget()\n"
        'for each in [$0, $1]: pair$n.add_event_listener("ping", each)\n'
        'pair$n.dispatch_event(Event("ping"))',
    ),
    on=('emitter.on("ping", $0);', 'emitter.on("ping", $0)'),
    once=('emitter.once("ping", $0);', 'emitter.once("ping", $0)'),
    prepend=('emitter.prependListener("ping", $0);', 'emitter.prepend_listener("ping", $0)'),
    emit=_once('emitter.emit("ping", $n);', 'emitter.emit("ping", $n)'),
    abort=('controllers[$0].abort(new Error("$n"));', 'controllers[$0].abort(ValueError("$n"))'),
    on_abort=(
        'signals.push($0);\nsignals.at(-1).addEventListener("abort", $1);',
        'signals.append($0)\nsignals[-1].add_event_listener("abort", $1)',
    ),
    # Mutation observers. An element's attributes stand for a dict, and its children for a list.
    observe=(
        "observers[$0] = new MutationObserver(records => $2(records.length));\n"
        "observers[$0].observe(states[$1], { attributes: true, childList: true });",
        "observers[$0] = MutationObserver(lambda records: $2(len(records)))\n"
        "observers[$0].observe(states[$1])",
    ),
    observe_too=(
        "observers[$0]?.observe(states[$1], { attributes: true, childList: true });",
        "if $0 in observers: observers[$0].observe(states[$1])",
    ),
    set_key=_once('states[0].setAttribute("key", 1);', 'states[0]["key"] = 1'),
    delete_key=_once('states[0].removeAttribute("key");', 'states[0].pop("key", None)'),
    append_item=_once('states[1].append("$n");', "states[1].append($n)"),
    clear_items=_once("states[1].replaceChildren();", "states[1].clear()"),
    disconnect=("observers[$0]?.disconnect();", "if $0 in observers: observers[$0].disconnect()"),
    take_records=(
        "if (observers[$0]) log($n, observers[$0].takeRecords().length);",
        "if $0 in observers: log($n, len(observers[$0].take_records()))",
    ),
    # Ports
    on_message=(
        "ports[$0].onmessage = event => $1(event.data);",
        "ports[$0].onmessage = lambda event: $1(event.data)",
    ),
    on_close=('ports[$0].on("close", $1);', 'ports[$0].on("close", $1)'),
    send=_once("ports[$0].postMessage($n);", "ports[$0].post_message($n)"),
    close=("ports[$0].close();", "ports[$0].close()"),
    close_at_last=(
        "setTimeout(() => ports.forEach(port => port.close()), 25);",
        "set_timeout(lambda: [port.close() for port in ports], 25)",
    ),
    # Frames, idle time and priorities
    frame=("frames[$0] = requestAnimationFrame($1);", "frames[$0] = request_animation_frame($1)"),
    cancel_frame=(
        "cancelAnimationFrame(frames[$0] ?? 0);",
        "cancel_animation_frame(frames.get($0))",
    ),
    idle=(
        "idlers[$0] = requestIdleCallback($1, { timeout: $2 });",
        "idlers[$0] = request_idle_callback($1, timeout=$2)",
    ),
    cancel_idle=("cancelIdleCallback(idlers[$0] ?? 0);", "cancel_idle_callback(idlers.get($0))"),
    set_priority=("controllers[$0].setPriority($1);", "controllers[$0].set_priority($1)"),
    on_priority_change=(
        'controllers[$0].signal.addEventListener("prioritychange", $1);',
        'controllers[$0].signal.add_event_listener("prioritychange", $1)',
    ),
    # How a function ends
    end=("", ""),
    give=("return $0;", "return $0"),
    throw=('throw new Error("$n");', 'raise ValueError("$n")'),
)

EXPRESSIONS = _table(
    number=("$n", "$n"),
    thenable=("{ then(ok, fail) { ok($n); } }", "SimpleNamespace(then=lambda ok, fail: ok($n))"),
    failing_thenable=(
        '{ then(ok, fail) { fail(new Error("$n")); } }',
        'SimpleNamespace(then=lambda ok, fail: fail(ValueError("$n")))',
    ),
    resolved=("Promise.resolve($0)", "Promise.resolve($0)"),
    rejected=('Promise.reject(new Error("$n"))', 'Promise.reject(ValueError("$n"))'),
    constructed=("new Promise(ok => ok($0))", "Promise(lambda ok, fail: ok($0))"),
    gate=("gate", "gate"),
    call=("$0()", "$0()"),
    attempt=("Promise.try($0)", "Promise.try_($0)"),
    then=("$0.then($1)", "$0.then($1)"),
    then_or=("$0.then($1, $2)", "$0.then($1, $2)"),
    catch=("$0.catch($1)", "$0.catch($1)"),
    lastly=("$0.finally($1)", "$0.finally_($1)"),
    all=("Promise.all($0)", "Promise.all($0)"),
    all_settled=("Promise.allSettled($0)", "Promise.all_settled($0)"),
    any=("Promise.any($0)", "Promise.any($0)"),
    race=("Promise.race($0)", "Promise.race($0)"),
    sleep=("sleep($0, $n)", "sleep($0, $n)"),
    sleep_until=("sleep($0, $n, { signal: $1 })", "sleep($0, $n, signal=$1)"),
    task=("scheduler.postTask($0)", "scheduler.post_task($0)"),
    ranked_task=(
        "scheduler.postTask($0, { priority: $1, delay: $2 })",
        "scheduler.post_task($0, priority=$1, delay=$2)",
    ),
    signalled_task=(
        "scheduler.postTask($0, { signal: $1, delay: $2 })",
        "scheduler.post_task($0, signal=$1, delay=$2)",
    ),
    pinned_task=(
        "scheduler.postTask($0, { signal: $1, priority: $2 })",
        "scheduler.post_task($0, signal=$1, priority=$2)",
    ),
    yielded=("scheduler.yield()", "scheduler.yield_()"),
    signal=("controllers[$0].signal", "controllers[$0].signal"),
    any_signal=("AbortSignal.any([$0, $1])", "AbortSignal.any([$0, $1])"),
    timeout_signal=("AbortSignal.timeout($0)", "AbortSignal.timeout($0)"),
)

_SLOTS = ["timers", "immediates", "promises", "listeners", "frames", "idlers", "observers"]

# Declared at the top of the programs that match the pattern.
DECLARATIONS = _table(
    **{rf"\b{name}\b": (f"const {name} = {{}};", f"{name} = {{}}") for name in _SLOTS},
    count=(
        "const counts = {}, count = key => (counts[key] = (counts[key] ?? 0) + 1);",
        "counts = []\ndef count(key): return counts.append(key) or counts.count(key)",
    ),
    gate=(
        "let openGate;\nconst gate = new Promise(ok => { openGate = ok; });",
        "gate, open_gate, _ = Promise.with_resolvers()",
    ),
    target=("const target = new EventTarget();", "target = EventTarget()"),
    emitter=("const emitter = new EventEmitter();", "emitter = EventEmitter()"),
    states=(
        'const states = [document.createElement("p"), document.createElement("ul")];',
        "states = [observable({}), observable([])]",
    ),
    signals=("const signals = [];", "signals = []"),
    controllers=(
        "const Controller = globalThis.TaskController ?? AbortController;\n"
        "const controllers = [0, 1, 2].map(() => new Controller());",
        "controllers = [TaskController() for _ in range(3)]",
    ),
    ports=(
        "const channels = [new MessageChannel(), new MessageChannel()];\n"
        "const ports = channels.flatMap(each => [each.port1, each.port2]);",
        "channels = [MessageChannel(), MessageChannel()]\n"
        "ports = [port for each in channels for port in (each.port1, each.port2)]",
    ),
)
