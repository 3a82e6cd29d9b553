import asyncio
import gc
import threading
import weakref

import pytest
from engines import Chromium, run_on_node

import jsloop
from jsloop import BroadcastChannel, DataCloneError, SharedArrayBuffer, Worker, WorkerPool, once

from support import in_both_modes

ONE_THREAD = """
const names = ["a", "b", "c", "shut", "other"];
const [a, b, c, shut, other] = names.map(it => new BroadcastChannel(it == "other" ? it : "news"));
const listen = (channel, name) => channel.onmessage = event => {
  console.log(name + event.data);
  queueMicrotask(() => console.log("microtask"));
};
[a, b, c, shut, other].forEach((channel, index) => listen(channel, names[index]));
a.postMessage(1), a.postMessage(2), c.postMessage(3), a.postMessage(4);
shut.close();
const late = new BroadcastChannel("news");
listen(late, "late");
setTimeout(() => [a, b, c, other, late].forEach(channel => channel.close()), 300);
console.log("end");
"""


def order_in_one_thread(mode, log):
    def open_channel(name):
        channel = BroadcastChannel(name if name == "other" else "news")
        channel.onmessage = lambda event: (
            log(f"{name}{event.data}"),
            jsloop.queue_microtask(log, "microtask"),
        )
        jsloop.set_timeout(channel.close, 300)
        return channel

    def main():
        a, _, c, shut, _ = map(open_channel, ["a", "b", "c", "shut", "other"])
        for number, sender in enumerate([a, a, c, a], 1):
            sender.post_message(number)
        shut.close()
        open_channel("late")
        log("end")

    jsloop.run(main, mode=mode, clock=jsloop.VirtualClock())
    return log


@pytest.mark.slow
def test_the_order_is_nodes(node, log):
    assert order_in_one_thread("node", log) == run_on_node(node, ONE_THREAD)


@pytest.mark.slow
def test_the_order_is_chromiums(log):
    with Chromium() as chromium:
        assert order_in_one_thread("browser", log) == chromium.run(ONE_THREAD, lines=len(log))


async def relay(scope):
    """Answers each broadcast of its parent's, and has a worker of its own do the same."""
    name, channel = scope.worker_data, BroadcastChannel("news")
    if name == "a":
        await once(Worker(relay, "inner"), "message")
    heard = []
    messages = aiter(channel)
    scope.post_message("ready")
    async for message in messages:
        heard.append(message)
        if message == "go":
            channel.post_message(name)
        if len(heard) == 3:
            break
    BroadcastChannel("results").unref().post_message((name, sorted(heard)))
    channel.close()


@pytest.mark.slow
@in_both_modes
def test_a_message_reaches_parent_siblings_and_grandchildren_once(run, log, mode):
    async def main():
        news, results = BroadcastChannel("news").unref(), BroadcastChannel("results")
        results.on("message", log)
        workers = [Worker(relay, name) for name in "ab"]
        await jsloop.Promise.all([once(each, "message") for each in workers])
        news.post_message("go")
        await jsloop.Promise.all([each.exited for each in workers])
        results.close()

    run(main, mode=mode)
    assert dict(log) == {
        "a": ["b", "go", "inner"],
        "b": ["a", "go", "inner"],
        "inner": ["a", "b", "go"],
    }
    assert len(log) == 3


def count_aloud(scope=None):
    channel = BroadcastChannel("progress")
    if scope is not None:
        scope.post_message("nobody listens to this")
    for number in range(3000):
        channel.post_message(number)
    channel.close()


@pytest.mark.slow
@in_both_modes
@pytest.mark.parametrize("kind", ["worker", "pool"])
def test_broadcasts_arrive_before_their_senders_exit_or_result(run, log, mode, kind):
    async def main():
        async with WorkerPool(1) as pool:
            done = Worker(count_aloud).exited if kind == "worker" else pool.run(count_aloud)
            channel = BroadcastChannel("progress").on("message", log)
            await done
            channel.close()

    run(main, mode=mode)
    assert log == list(range(3000))


async def ask():
    channel = BroadcastChannel("questions")
    channel.post_message("?")
    [answer] = await once(channel, "message")
    channel.close()
    return answer


@pytest.mark.slow
@pytest.mark.parametrize("call", [ask, lambda: jsloop.run(ask), lambda: asyncio.run(ask())])
def test_a_pools_call_hears_broadcasts_on_any_loop(run, call):
    async def main():
        channel = BroadcastChannel("questions").on("message", lambda: channel.post_message("!"))
        async with WorkerPool(1) as pool:
            answers = await jsloop.Promise.all([pool.run(call) for _ in range(5)])
        channel.close()
        return answers

    assert run(main) == ["!"] * 5


@pytest.mark.parametrize("closes", [False, True])
def test_a_worker_that_takes_no_messages_still_hears_broadcasts(run, closes):
    async def target(scope):
        if closes:
            scope.close()
        raise SystemExit(await ask())

    async def main():
        channel = BroadcastChannel("questions").on("message", lambda: channel.post_message(7))
        worker = Worker(target)
        worker.post_message("unread")
        code = await worker.exited
        channel.close()
        return code

    assert run(main) == 7


def test_a_worker_without_a_channel_is_sent_nothing(run):
    def target(scope):
        scope.once("message", lambda: scope.post_message(scope._received))

    async def main():
        worker = Worker(target)
        await once(worker, "online")
        BroadcastChannel("news").unref().post_message(1)
        worker.post_message("count")
        return await once(worker, "message")

    assert run(main) == [1]


@pytest.mark.parametrize("seed", [None, 1])
def test_virtual_time_waits_for_a_worker_that_was_sent_a_broadcast(run, log, seed):
    def target(scope):
        channel = BroadcastChannel("echo")
        channel.on("message", channel.post_message)

    async def main():
        channel, worker = BroadcastChannel("echo").on("message", log), Worker(target)
        for number in range(3):
            await jsloop.sleep(60_000)
            channel.post_message(number)
        await jsloop.sleep(60_000)
        channel.close()
        await worker.terminate()

    run(main, clock=jsloop.VirtualClock(seed=seed))
    assert log == [0, 1, 2]


def test_each_receiver_gets_its_own_copy_and_shared_memory_stays_shared(run, log):
    shared = SharedArrayBuffer(1)

    def main():
        sender, *receivers = (BroadcastChannel("x").unref() for _ in range(3))
        for each in receivers:
            each.on("message", log)
        sender.post_message(value := [shared])
        value.clear()

    run(main)
    first, second = log
    first[0].buffer[0] = 7
    assert first is not second
    assert (second[0].buffer[0], shared.buffer[0]) == (7, 7)


def test_it_reaches_a_loop_on_another_thread(run, log):
    async def main():
        channel = BroadcastChannel("questions")
        thread = threading.Thread(target=lambda: log(jsloop.run(ask)))
        thread.start()
        await once(channel, "message")
        channel.post_message("!")
        channel.close()

    run(main)
    assert log == ["!"]


@in_both_modes
def test_nothing_piles_up_without_a_listener_or_outlives_the_loop(run, log, mode):
    async def main():
        sender, deaf = (BroadcastChannel("x").unref() for _ in range(2))
        sender.post_message("missed")
        await jsloop.sleep(5)
        deaf.on("message", log)
        sender.post_message("heard")
        return weakref.ref(deaf)

    channel = run(main, mode=mode, clock=jsloop.VirtualClock())
    gc.collect()
    assert (log, channel()) == (["heard"], None)


@in_both_modes
def test_an_open_channel_keeps_only_node_alive(run, mode):
    def main():
        channel = BroadcastChannel("news")
        resources = [(each.kind, each.name) for each in jsloop.active_resources()]
        with pytest.raises(DataCloneError, match="nothing can be transferred"):
            channel.post_message(buffer := bytearray(1), [buffer])
        channel.close()
        with pytest.raises(RuntimeError, match="'news' is closed"):
            channel.post_message(1)
        return resources

    assert run(main, mode=mode) == [("BroadcastChannel", "news")] * (mode == "node")
