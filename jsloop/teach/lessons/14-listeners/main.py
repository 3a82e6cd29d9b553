from jsloop import Event, EventTarget, queue_microtask

button = EventTarget()


def listen(name):
    def on_click(event):
        by = "user" if event.is_trusted else "script"
        print(by, "listener", name)
        queue_microtask(
            lambda: print(by, "microtask", name)
        )

    button.add_event_listener("click", on_click)


listen("1")
listen("2")
button.dispatch_event(Event("click"))
button.post_event(Event("click"))
