"""Posted means sent, and one message's trouble costs no other."""

import io
import os
import socket
import sys
import time

import pytest

import jsloop
from jsloop import DataCloneError, MessageChannel, SharedArrayBuffer, Worker, WorkerError

from support import crash, open_files, survivors_of, unix_only

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="it is about Linux's sockets")


async def until_it_is_dead(worker):
    """Keep this loop from reading anything that the worker posts."""
    await jsloop.once(worker, "online")
    worker.post_message("go")
    assert survivors_of([worker.pid]) == []


@pytest.mark.slow
@pytest.mark.parametrize("through_a_port", [False, True])
@pytest.mark.parametrize("die", [lambda: os._exit(0), lambda: crash()], ids=["exit", "crash"])
def test_what_a_worker_posts_just_before_it_dies_arrives(run, log, die, through_a_port):
    messages = [(number, bytes(300_000 if number % 4000 == 0 else 300)) for number in range(40_000)]

    def target(scope):
        port, messages = scope.worker_data

        def post():
            for message in messages:
                (port if through_a_port else scope).post_message(message)
            die()

        scope.once("message", post)

    async def main():
        channel = MessageChannel()
        worker = Worker(target, (channel.port1, messages), transfer=[channel.port1])
        (channel.port2 if through_a_port else worker).on("message", log)
        await until_it_is_dead(worker)

    run(main)
    assert log == messages


@pytest.mark.slow
@linux_only
def test_more_large_messages_than_the_socket_takes_outlive_their_sender(run, log):
    def target(scope):
        smallest = (socket.SOL_SOCKET, socket.SO_SNDBUF, 40_000)  # room for about 100 descriptors
        scope._wire._link._socket.setsockopt(*smallest)
        for number in range(200):
            scope.post_message((number, bytes(270_000)))
        os._exit(0)

    async def main():
        worker = Worker(lambda scope: scope.once("message", lambda: target(scope)))
        await until_it_is_dead(worker.on("message", lambda message: log(message[0])))

    run(main)
    assert log == list(range(200))


def test_terminate_loses_nothing_however_far_behind_the_parent_is(run):
    def target(scope):
        for number in range(3000):
            scope.post_message((number, bytes(10_000)))
        scope.worker_data.buffer[0] = 1
        sum(range(10**15))

    async def main():
        worker = Worker(target, posted := SharedArrayBuffer(1))
        while not posted.buffer[0]:
            time.sleep(0.001)
        worker.terminate()
        return [number async for number, _ in worker]

    assert run(main) == list(range(3000))


def post_shared_memory(scope, count, then):
    shared = SharedArrayBuffer(1)
    for number in range(count):
        scope.post_message((number, shared))
    scope.post_message((count, None))
    then()


def test_thousands_of_messages_with_one_shared_buffer_arrive_while_their_sender_computes(run):
    def target(scope):
        post_shared_memory(scope, 3000, lambda: time.sleep(600))

    async def main():
        worker, before, messages = Worker(target), open_files(), []
        async for message in worker:
            messages.append(message)
            if message[1] is None:
                worker.terminate()
        assert open_files() < before + 10
        return [number for number, _ in messages]

    assert run(main) == list(range(3001))


@pytest.mark.slow
@linux_only
def test_a_message_whose_descriptors_died_with_its_sender_is_an_error_in_its_place(run, log):
    def target(scope):
        scope.once("message", lambda: post_shared_memory(scope, 20_000, lambda: os._exit(0)))

    async def main():
        worker = Worker(target).on("message", lambda message: log(message[0]))
        await until_it_is_dead(worker.on("messageerror", log))

    run(main)
    arrived = log.index(next(each for each in log if isinstance(each, DataCloneError)))
    assert log[:arrived] == list(range(arrived))
    assert all("was lost" in str(error) for error in log[arrived:-1])
    assert (len(log), log[-1]) == (20_001, 20_000)


class Unbuildable:
    def __init__(self, *recipe):
        self.recipe = recipe

    def __reduce__(self):
        return self.recipe


@pytest.mark.parametrize("recipe", [(int, ("x",)), (sys.exit, (3,))], ids=["error", "exit"])
def test_iteration_gives_the_other_messages_and_does_not_end_cleanly(run, log, recipe):
    def target(scope):
        for message in (1, Unbuildable(*recipe), 2):
            scope.post_message(message)

    async def main():
        jsloop.process.on("uncaught_exception", lambda: None)
        async for message in Worker(target):
            log(message)

    async def expecting_the_error():
        with pytest.raises(DataCloneError, match="cannot be rebuilt"):
            await main()
        log("raised")

    run(expecting_the_error)
    assert log == [1, 2, "raised"]


def test_a_listener_that_raises_costs_no_message(run, log):
    def main():
        jsloop.process.on("uncaught_exception", lambda: None)
        worker = Worker(lambda scope: [scope.post_message(n) for n in range(100)])
        worker.on("message", lambda number: (log(number), 1 / (number % 3)))

    run(main)
    assert log == list(range(100))


def closed_stream():
    (stream := io.TextIOWrapper(io.BytesIO())).close()
    return stream


@pytest.mark.parametrize(
    "stream", [closed_stream, lambda: io.TextIOWrapper(io.BytesIO(), "cp1252"), lambda: None]
)
def test_output_that_the_parent_cannot_take_costs_no_message(run, monkeypatch, stream):
    def target(scope):
        for number in range(100):
            print("\u2713")
            scope.post_message(number)

    async def main():
        return [number async for number in Worker(target)]

    monkeypatch.setattr(sys, "stdout", stream())
    assert run(main) == list(range(100))


@unix_only
def test_a_fork_of_a_worker_cannot_garble_its_messages(run):
    def target(scope):
        if os.fork() == 0:
            try:
                scope.post_message("from the fork")
            except RuntimeError:
                os._exit(7)
            os._exit(0)
        scope.post_message(os.waitstatus_to_exitcode(os.wait()[1]))

    async def main():
        return [message async for message in Worker(target)]

    assert run(main) == [7]


@unix_only
def test_a_signal_handler_may_post_in_the_middle_of_a_post(run):
    def target(scope):
        import signal

        signal.signal(signal.SIGALRM, lambda *_: scope.post_message("alarm"))
        signal.setitimer(signal.ITIMER_REAL, 0.0001, 0.0001)
        for number in range(20_000):
            scope.post_message(number)
        signal.setitimer(signal.ITIMER_REAL, 0)

    async def main():
        return [message async for message in Worker(target) if message != "alarm"]

    assert run(main) == list(range(20_000))


@unix_only
def test_as_on_macos_a_descriptor_stays_open_until_its_receiver_has_it(run, monkeypatch):
    from jsloop.workers.system import loans, unix_link

    def target(scope):
        while not scope.worker_data.buffer[0]:
            time.sleep(0.001)
        scope.once("message", lambda data: scope.post_message(len(data)))

    async def main():
        worker = Worker(target, may_read := SharedArrayBuffer(1))
        await jsloop.once(worker, "online")
        loans.settle_all()
        before = open_files()
        worker.post_message(bytes(1_000_000))
        assert open_files() == before + 1
        may_read.buffer[0] = 1
        loans.settle_all()
        assert open_files() == before
        return [message async for message in worker]

    monkeypatch.setattr(unix_link, "KEEPS_UNTIL_CLAIMED", True)
    assert run(main) == [1_000_000]


def test_a_crash_is_never_a_clean_end(run):
    async def main():
        return [message async for message in Worker(lambda: crash())]

    with pytest.raises(WorkerError, match="was ended by"):
        run(main)
