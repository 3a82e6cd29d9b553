from jsloop import (
    SharedArrayBuffer,
    Worker,
    set_timeout,
    worker_scope,
)

scope = worker_scope()

if scope is None:
    shared = SharedArrayBuffer(2)
    for me in (0, 1):
        worker = Worker(
            __file__, worker_data=(me, shared)
        )
        worker.on("message", lambda text: print(text))
    print("workers started")
else:
    me, shared = scope.worker_data
    flags = shared.buffer
    flags[me] = 1
    while not flags[1 - me]:
        pass
    text = f"worker {me} met worker {1 - me}"
    set_timeout(lambda: scope.post_message(text), 0)
