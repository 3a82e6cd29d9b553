"""Five classic bugs. Each hides on a calm machine, is found, and replays; its fix passes."""

import asyncio
import contextlib

import pytest

import jsloop
from jsloop import AbortController, Promise, async_function, set_timeout, sleep


async def lost_update(is_fixed):
    store, lock = {"visits": 0}, asyncio.Lock() if is_fixed else contextlib.nullcontext()

    async def visit(after):
        await asyncio.sleep(after)
        async with lock:
            visits = await asyncio.to_thread(store.get, "visits")
            await asyncio.to_thread(store.update, visits=visits + 1)

    await asyncio.gather(visit(0), visit(0.02))
    assert store["visits"] == 2


async def stale_search_result(is_fixed):
    shown, latest = None, None

    @async_function
    async def on_key(query):
        nonlocal shown, latest
        latest = query
        results = await asyncio.to_thread(str.upper, query)
        if query == latest or not is_fixed:
            shown = results

    first = on_key("py")
    await sleep(150)
    await Promise.all([first, on_key("python")])
    assert shown == "PYTHON"


async def cache_stampede(is_fixed):
    cache, loads = {}, []

    @async_function
    async def load():
        loads.append(await jsloop.fs.read_file(__file__))

    @async_function
    async def get():
        if "page" not in cache:
            cache["page"] = load() if is_fixed else await load()
        return await Promise.resolve(cache["page"])

    await Promise.all([sleep(delay).then(get) for delay in (0, 30, 60)])
    assert len(loads) == 1


async def timeout_against_a_late_reply(is_fixed):
    answer = asyncio.get_running_loop().create_future()

    def on_reply():
        if not (is_fixed and answer.done()):
            answer.set_result("pong")

    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(0.1):
            set_timeout(on_reply, 97)
            await answer


async def use_after_close(is_fixed):
    connection = AbortController()

    @async_function
    async def flush():
        await asyncio.to_thread(bytes)
        assert not connection.signal.aborted, "wrote to a closed connection"

    flushed = flush()
    closing = sleep(200).then(lambda: flushed if is_fixed else None).then(connection.abort)
    await Promise.all([flushed, closing])


BUGS = [
    lost_update,
    stale_search_result,
    cache_stampede,
    timeout_against_a_late_reply,
    use_after_close,
]


@pytest.mark.slow
@pytest.mark.parametrize("program", BUGS)
def test_the_bug_is_found_and_replays(program):
    found = jsloop.explore(program, False)
    assert found.outcomes[0].error is None
    failure = found.failures[0]
    with pytest.raises(type(failure.error)):
        jsloop.run(program, False, clock=jsloop.VirtualClock(seed=failure.seed))


@pytest.mark.slow
@pytest.mark.parametrize("program", BUGS)
def test_its_fixed_form_passes(program):
    assert jsloop.explore(program, True).failures == []
