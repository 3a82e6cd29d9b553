from jsloop import worker_scope

scope = worker_scope()


def on_message(event):
    total = sum(n * n for n in event.data)
    scope.post_message(total)


scope.onmessage = on_message
