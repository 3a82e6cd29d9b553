"""The classic puzzle: in which order do these print? Run it with `jsloop run`."""

from jsloop import Promise, next_tick, queue_microtask, set_timeout

set_timeout(lambda: print("5. timer"), 0)
Promise.resolve().then(lambda: print("3. then"))
queue_microtask(lambda: print("4. microtask"))
next_tick(lambda: print("2. tick"))
print("1. script")
