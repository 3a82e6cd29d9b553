from jsloop import Promise, set_timeout


def handler():
    print("outer then")
    set_timeout(lambda: print("inner timer"), 0)
    Promise.resolve().then(lambda: print("inner then"))


set_timeout(lambda: print("outer timer"), 0)
Promise.resolve().then(handler)
