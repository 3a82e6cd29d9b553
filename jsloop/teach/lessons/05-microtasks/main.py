from jsloop import queue_microtask, set_timeout


def parent():
    print("parent")
    queue_microtask(lambda: print("child"))


set_timeout(lambda: print("timer"), 0)
queue_microtask(parent)
queue_microtask(lambda: print("sibling"))
