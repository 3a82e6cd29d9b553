from jsloop import Promise, process


def fail():
    print("handler")
    raise ValueError("boom")


process.on(
    "unhandled_rejection",
    lambda error: print("unhandled:", error),
)

try:
    chain = Promise.resolve().then(fail)
    chain.then(lambda: print("next handler"))
except ValueError as error:
    print("caught:", error)
print("end")
