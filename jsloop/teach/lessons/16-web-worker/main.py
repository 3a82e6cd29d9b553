from pathlib import Path

from jsloop import Worker

worker = Worker(Path(__file__).with_name("worker.py"))


def on_message(event):
    print("sum of squares:", event.data)
    worker.terminate()


worker.onmessage = on_message

numbers = [3] * 1_000_000
worker.post_message(numbers)
numbers[:] = [0] * len(numbers)
print("parent carries on")
