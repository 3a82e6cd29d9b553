from jsloop import (
    queue_microtask,
    scheduler,
    set_timeout,
)


def post(priority):
    scheduler.post_task(
        lambda: print(priority), priority=priority
    )


post("background")
set_timeout(lambda: print("timer"), 0)
post("user-visible")
post("user-blocking")
queue_microtask(lambda: print("microtask"))
