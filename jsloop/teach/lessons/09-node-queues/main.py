from jsloop import (
    Promise,
    next_tick,
    queue_microtask,
    set_immediate,
    set_timeout,
)

set_timeout(lambda: print("timer"), 0)
set_immediate(lambda: print("immediate"))
Promise.resolve().then(lambda: print("then"))
next_tick(lambda: print("tick"))
queue_microtask(lambda: print("microtask"))
