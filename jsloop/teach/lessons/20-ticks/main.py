from jsloop import next_tick, queue_microtask


def microtask():
    print("microtask")
    next_tick(lambda: print("microtask's tick"))


def tick():
    print("tick")
    queue_microtask(lambda: print("tick's microtask"))


queue_microtask(microtask)
next_tick(tick)
next_tick(lambda: print("second tick"))
