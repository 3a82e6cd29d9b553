from jsloop import (
    MutationObserver,
    observable,
    queue_microtask,
    set_timeout,
)

state = observable({})


def report(records):
    print("changes:", len(records))


def later():
    state["color"] = "blue"
    print("timer")


MutationObserver(report).observe(state)
set_timeout(later, 0)
queue_microtask(lambda: print("before"))
state["color"] = "red"
queue_microtask(lambda: print("between"))
state["size"] = "large"
print("end")
