from jsloop import Promise, set_timeout

set_timeout(lambda: print("timer"), 0)

(
    Promise.resolve()
    .then(lambda: print("first then"))
    .then(lambda: print("second then"))
)

print("end")
