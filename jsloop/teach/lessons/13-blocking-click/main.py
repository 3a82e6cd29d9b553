from jsloop import (
    Event,
    EventTarget,
    performance,
    request_animation_frame,
)

save, cancel = EventTarget(), EventTarget()


def on_save():
    print("saving")
    request_animation_frame(
        lambda: print("frame: spinner drawn")
    )
    end = performance.now() + 300
    while performance.now() < end:
        pass
    print("saved")


save.add_event_listener("click", on_save)
cancel.add_event_listener(
    "click", lambda: print("cancel clicked")
)

save.post_event(Event("click"))
cancel.post_event(Event("click"))
