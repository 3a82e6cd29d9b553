from jsloop import performance, set_timeout

start = performance.now()


def report():
    late = performance.now() - start >= 200
    print("timer:", "late" if late else "on time")


set_timeout(report, 0)
print("busy")
while performance.now() - start < 200:
    pass
print("done")
