from jsloop import (
    queue_microtask,
    request_animation_frame,
    set_timeout,
)


def spin(count):
    if count in (1, 10):
        print(f"microtask {count}")
    queue_microtask(spin, count + 1)


set_timeout(lambda: print("timer"), 0)
request_animation_frame(lambda: print("frame"))
queue_microtask(spin, 1)
print("end")
