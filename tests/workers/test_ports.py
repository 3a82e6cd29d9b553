import asyncio
import threading

import pytest

import jsloop
from jsloop import DataCloneError, MessageChannel, queue_microtask, set_immediate, set_timeout

from support import in_both_modes


def ports():
    channel = MessageChannel()
    return channel.port1, channel.port2


@in_both_modes
def test_a_message_is_a_snapshot_and_arrives_later(run, log, mode):
    def main():
        sender, receiver = ports()
        receiver.onmessage = lambda event: log(event.data)
        value = [1]
        sender.post_message(value)
        value.append(2)
        sender.close()
        sender.post_message("after closing")
        queue_microtask(log, "microtask")

    run(main, mode=mode)
    assert log == ["microtask", [1]]


@in_both_modes
def test_each_message_is_followed_by_a_checkpoint(run, log, mode):
    def main():
        sender, receiver = ports()
        receiver.on("message", lambda n: (log(n), queue_microtask(log, -n))).unref()
        sender.post_message(1)
        sender.post_message(2)

    run(main, mode=mode)
    assert log == [1, -1, 2, -2]


def test_node_empties_ports_in_the_order_of_their_making_before_immediates(run, log):
    def main():
        (x, x_end), (y, y_end) = ports(), ports()
        y_end.on("message", log).unref()
        x_end.on("message", log).unref()
        set_immediate(log, "immediate")
        y.post_message("y1")
        x.post_message("x1")
        y.post_message("y2")

    run(main)
    assert log == ["x1", "y1", "y2", "immediate"]


def test_node_takes_a_thousand_messages_of_an_endless_chain_in_one_turn(run, log):
    def main():
        sender, receiver = ports()
        receiver.on("message", lambda: (log(1), sender.post_message(0)))
        sender.post_message(0)
        set_immediate(receiver.close)

    run(main)
    assert len(log) == 1000


def test_node_tells_the_closer_first_and_its_peer_a_turn_later(run, log):
    def main():
        closer, peer = ports()
        closer.on("close", lambda: log("closer"))
        peer.on("close", lambda: log("peer"))
        closer.close()
        set_immediate(lambda: (log("turn 1"), set_immediate(log, "turn 2")))

    run(main)
    assert log == ["turn 1", "closer", "turn 2", "peer"]


def test_node_finishes_the_batch_of_a_port_that_its_listener_closes(run, log):
    def main():
        sender, receiver = ports()
        receiver.on("message", lambda n: (log(n), receiver.close()))
        sender.post_message(1)
        sender.post_message(2)

    run(main)
    assert log == [1, 2]


def test_the_browser_lets_timers_pass_a_second_message(run, log):
    def main():
        sender, receiver = ports()
        receiver.onmessage = lambda event: log(event.data)
        for number in "12":
            sender.post_message(f"M{number}")
            set_timeout(log, 0, f"T{number}")

    run(main, mode="browser")
    assert log == ["M1", "T1", "T2", "M2"]


def test_the_browser_needs_start_for_add_event_listener(run_virtual, log):
    def main():
        sender, receiver = ports()
        receiver.add_event_listener("message", lambda event: log(event.data))
        sender.post_message("message")
        set_timeout(lambda: (log("start"), receiver.start()), 50)

    run_virtual(main, mode="browser")
    assert log == ["start", "message"]


@in_both_modes
def test_messages_wait_for_a_listener(run_virtual, log, mode):
    async def main():
        sender, receiver = ports()
        for number in range(3):
            sender.post_message(number)
        receiver.once("message", log)
        await jsloop.sleep(10)
        log("pause")
        sender.close()
        log([value async for value in receiver])

    run_virtual(main, mode=mode)
    assert log == [0, "pause", [1, 2]]


def test_a_port_with_a_listener_keeps_node_alive(run):
    def main():
        _, port = ports()
        port.on("message", print)
        kinds = [resource.kind for resource in jsloop.active_resources()]
        port.off("message", print)
        return kinds

    assert "MessagePort" in run(main)


@in_both_modes
def test_a_transferred_port_brings_its_waiting_messages(run, mode):
    async def main():
        (sender, moving), (carrier, arrival) = ports(), ports()
        events = jsloop.Promise(lambda resolve: setattr(arrival, "onmessage", resolve))
        sender.post_message("before")
        carrier.post_message({"port": moving}, transfer=[moving])
        sender.post_message("after")
        with pytest.raises(DataCloneError, match="transferred already"):
            carrier.post_message(None, transfer=[moving])
        with pytest.raises(DataCloneError, match="through itself"):
            carrier.post_message(None, transfer=[carrier])
        event = await events
        sender.close()
        carrier.close()
        assert event.ports == [event.data["port"]]
        return [value async for value in event.ports[0]]

    assert run(main, mode=mode) == ["before", "after"]


def test_a_cancelled_wait_loses_no_message(run_virtual):
    async def main():
        sender, receiver = ports()
        messages = aiter(receiver)
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(anext(messages), 1)
        sender.post_message("kept")
        await jsloop.sleep(5)
        return await anext(messages)

    assert run_virtual(main) == "kept"


@in_both_modes
def test_drain_keeps_a_sender_close_to_a_slow_reader(run_virtual, mode):
    async def main():
        sender, receiver = ports()
        sent, leads = 0, []

        async def produce():
            nonlocal sent
            for sent in range(200):
                sender.post_message((sent, bytes(50_000)))
                await sender.drain()
            sender.close()

        set_immediate(produce)
        async for number, _ in receiver:
            leads.append(sent - number)
            await jsloop.sleep(1)
        return len(leads), max(leads)

    count, lead = run_virtual(main, mode=mode)
    assert count == 200
    assert lead < 10


def test_a_message_that_cannot_be_rebuilt_is_a_messageerror(run, log):
    class Fragile:
        def __reduce__(self):
            return int, ("x",)

    def main():
        sender, receiver = ports()
        receiver.on("message", log).on("messageerror", lambda error: log(type(error)))
        sender.post_message(Fragile())
        sender.post_message("next")
        sender.close()

    run(main)
    assert log == [DataCloneError, "next"]


def test_a_thread_may_post(run):
    async def main():
        sender, receiver = ports()
        thread = threading.Thread(target=lambda: [sender.post_message(n) for n in range(5000)])
        thread.start()
        messages = aiter(receiver)
        numbers = [await anext(messages) for _ in range(5000)]
        thread.join()
        return numbers

    assert run(main) == list(range(5000))


@in_both_modes
@pytest.mark.parametrize("fate", ["unread", "sender closed", "receiver closed", "nested"])
def test_a_port_in_a_dropped_message_is_closed(run, log, mode, fate):
    async def main():
        sender, receiver = ports()
        moved, staying = ports()
        staying.on("message", log).on("close", lambda: log("close"))
        if fate == "nested":
            inner, outer = ports()
            inner.post_message(moved, [moved])
            moved = outer
        elif fate == "sender closed":
            sender.close()
        elif fate == "receiver closed":
            receiver.close()
            await jsloop.once(sender, "close")
        sender.post_message(moved, [moved])
        receiver.close()

    run(main, mode=mode)
    assert log == ["close"]


def test_the_first_listener_references_a_port_and_the_last_releases_it(run):
    def main():
        _, port = ports()
        steps = [
            (port.ref, True),
            (port.unref, False),
            (lambda: port.on("message", print), True),
            (port.unref, False),
            (lambda: port.on("message", repr), False),
            (port.ref, True),
            (lambda: port.off("message", print), True),
            (lambda: port.off("message", repr), False),
        ]
        assert [step().has_ref() for step, _ in steps] == [is_held for _, is_held in steps]

    run(main)


def test_a_referenced_port_needs_no_listener_to_keep_the_program_alive(run, log):
    def main():
        sender, receiver = ports()
        receiver.ref().on("close", lambda: log("close"))
        set_timeout(sender.close, 30).unref()

    run(main, clock=jsloop.VirtualClock())
    assert log == ["close"]
