import asyncio
import functools
import gc
import threading
import traceback
import weakref
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

import jsloop
from jsloop import AggregateError, Promise, RejectionError, SettledResult, sleep


def outcome(make):
    """The `(status, value or reason)` of the promise that `make()` gives."""
    [result] = jsloop.run(lambda: Promise.all_settled([make()]), clock=jsloop.VirtualClock())
    return result.status, result.value if result.status == "fulfilled" else result.reason


ERROR = ValueError("boom")


def fail(*_):
    raise ERROR


async def fail_async(resolve):
    fail()


def test_only_the_first_call_of_resolve_or_reject_counts():
    def executor(resolve, reject):
        resolve(sleep(5, "first"))
        resolve("second")
        reject("third")
        fail()

    assert outcome(lambda: Promise(executor)) == ("fulfilled", "first")


@pytest.mark.parametrize(
    "make",
    [
        lambda: Promise(fail),
        lambda: Promise(fail_async),
        lambda: Promise.reject(ERROR).finally_(lambda: "ignored"),
        lambda: Promise.resolve(1).finally_(fail),
        lambda: Promise.resolve(SimpleNamespace(then=fail)),
        lambda: Promise.resolve(type("Trap", (), {"then": property(fail)})()),
        lambda: Promise.reject(ERROR).then(print).then(None, "no handler"),
        lambda: Promise.all([sleep(5), Promise.reject(ERROR), sleep(1).then(lambda: 1 / 0)]),
        lambda: Promise.all(map(fail, [1])),
        lambda: Promise.race([sleep(5), sleep(1).then(fail)]),
    ],
)
def test_these_reject(make):
    assert outcome(make) == ("rejected", ERROR)


def test_a_promise_resolved_with_itself_rejects():
    def make():
        own = Promise.resolve().then(lambda: own)
        return own

    assert isinstance(outcome(make)[1], TypeError)


class Handlers:
    def none(self):
        return "none"

    def __call__(self):
        return "none"


def decorated(function):
    return functools.wraps(function)(lambda *args: function(*args))


@pytest.mark.parametrize(
    ("handler", "result"),
    [
        (lambda: "none", "none"),
        (lambda *args: args, (1,)),
        (lambda value=0: value, 1),
        (lambda *, key="none": key, "none"),
        (Handlers().none, "none"),
        (Handlers(), "none"),
        (functools.partial(lambda a: a, "none"), "none"),
        (functools.partial(lambda a, b: (a, b), 0), (0, 1)),
        (decorated(lambda: "none"), "none"),
        (decorated(lambda value: value), 1),
        ("NONE".lower, "none"),
        (str, "1"),
        (abs, 1),
    ],
)
def test_a_handler_gets_the_value_only_if_it_declares_a_parameter(handler, result):
    assert outcome(lambda: Promise.resolve(1).then(handler)) == ("fulfilled", result)


def test_a_type_error_inside_a_handler_is_not_taken_for_a_wrong_signature(log):
    status, reason = outcome(lambda: Promise.resolve(1).then(lambda *a: (log(a), len(5))))
    assert (status, type(reason), log) == ("rejected", TypeError, [(1,)])


def test_a_reason_that_is_no_exception_is_wrapped_for_await_alone(run):
    @jsloop.async_function
    async def passes_it_on():
        await Promise.reject(404)

    async def main():
        with pytest.raises(RejectionError) as caught:
            await Promise.reject(404)
        return caught.value.reason, await passes_it_on().finally_(list).catch(lambda r: r)

    assert run(main) == (404, 404)


def test_awaiting_a_rejection_again_does_not_lengthen_its_traceback(run):
    async def main():
        rejected, lengths = Promise.reject(KeyError()), set()
        for _ in range(3):
            try:
                await rejected
            except KeyError as error:
                lengths.add(len(traceback.extract_tb(error.__traceback__)))
        return lengths

    assert len(run(main)) == 1


def test_combinators_keep_the_order_of_their_inputs(run_virtual):
    async def main():
        slow = sleep(5, "slow")
        assert await Promise.all([slow, "plain", slow, sleep(1, "quick")]) == [
            "slow", "plain", "slow", "quick",
        ]  # fmt: skip
        assert await Promise.any([Promise.reject(1), sleep(5, "a"), sleep(2, "b")]) == "b"
        assert await Promise.all_settled([sleep(1, 1), Promise.reject(2)]) == [
            SettledResult("fulfilled", 1, None),
            SettledResult("rejected", None, 2),
        ]
        with pytest.raises(AggregateError) as caught:
            await Promise.any([sleep(5).then(lambda: Promise.reject("a")), Promise.reject("b")])
        assert caught.value.errors == ["a", "b"]

    run_virtual(main)


def test_coroutines_and_both_kinds_of_future_are_adopted(run):
    async def main():
        with ThreadPoolExecutor() as pool:
            task = asyncio.create_task(asyncio.sleep(0, "task"))
            values = await Promise.all([asyncio.sleep(0, "coroutine"), task, pool.submit(str, 1)])
            with pytest.raises(ZeroDivisionError):
                await Promise.resolve(pool.submit(divmod, 1, 0))
        return values

    assert run(main) == ["coroutine", "task", "1"]


def test_a_promise_works_with_gather_and_wait_for(run_virtual):
    async def main():
        assert await asyncio.gather(sleep(2, "a"), sleep(1, "b")) == ["a", "b"]
        with pytest.raises(KeyError):
            await asyncio.gather(Promise.reject(KeyError()))
        with pytest.raises(KeyError):
            await asyncio.wait_for(Promise.reject(KeyError()), 1)

    run_virtual(main)


def test_cancelling_one_waiter_leaves_the_promise_alone(run_virtual):
    async def main():
        shared = sleep(100, "value")
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(shared, 0.01)
        with pytest.raises(TimeoutError):
            async with asyncio.timeout(0.01):
                await shared
        return await shared

    assert run_virtual(main) == "value"


def test_a_promise_of_one_threads_loop_can_be_awaited_on_anothers(run):
    async def main():
        promise, resolve, _ = Promise.with_resolvers()

        async def elsewhere():
            jsloop.set_immediate(resolve, threading.get_ident())
            return await promise == threading.get_ident()

        return await asyncio.to_thread(run, elsewhere)

    assert run(main) is True


def test_long_chains_need_no_deep_stack(run):
    def count_down(n):
        return Promise.resolve(n - 1).then(count_down) if n else "end"

    assert run(count_down, 50_000) == "end"


class Token:
    def __call__(self):
        pass


def test_settled_promises_let_go_of_handlers_and_races_of_their_inputs(run):
    async def main():
        forever, handler, prize = Promise(lambda: None), Token(), Token()
        references = [weakref.ref(handler), weakref.ref(prize)]
        settled = Promise.resolve().then(handler, handler)
        await Promise.race([forever, settled.then(functools.partial(lambda x: x, prize))])
        del handler, prize
        await sleep(0)
        gc.collect()
        return [reference() for reference in references], forever._reactions

    assert run(main) == ([None, None], None)


def test_a_subclass_gets_its_own_kind_back(run):
    class Tagged(Promise):
        def __init__(self, executor):
            super().__init__(executor)
            self.tag = "tagged"

    async def main():
        derived = Tagged.all([1]).then(len)
        return derived.tag, await derived, repr(derived)

    assert run(main) == ("tagged", 1, "<Tagged fulfilled: 1>")


class DotDict(dict):
    __getattr__ = dict.__getitem__


@pytest.mark.parametrize("value", [Mock(), DotDict()], ids=["mock", "dot dict"])
def test_an_object_that_answers_to_any_name_is_no_thenable(run, value):
    assert run(lambda: Promise.resolve().then(Mock(return_value=value))) is value


@pytest.mark.parametrize("is_awaited_later", [False, True])
def test_an_error_after_a_timeout_is_logged_unless_someone_asks(
    run_virtual, caplog, is_awaited_later
):
    async def main():
        saving = sleep(50).then(lambda: 1 / 0)
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(saving, 0.01)
        await sleep(100)
        if is_awaited_later:
            await saving.catch(bool)

    run_virtual(main)
    gc.collect()
    logged = [record.exc_info[0] for record in caplog.records]
    assert logged == ([] if is_awaited_later else [ZeroDivisionError])


def test_an_awaitable_is_awaited_as_an_input_but_not_as_a_result(run):
    class Connection:
        opened = 0

        def __await__(self):
            yield from asyncio.sleep(0).__await__()
            self.opened += 1
            return self

    [connection] = run(lambda: Promise.all([Connection()]))
    assert connection.opened == 1
    assert run(lambda: Promise.resolve().then(lambda: connection)).opened == 1


def test_races_against_a_lasting_future_leave_one_callback_on_it(run):
    async def main():
        lasting = asyncio.get_running_loop().create_future()
        for number in range(50):
            assert await Promise.race([lasting, number]) == number
        count = len(lasting._callbacks)
        lasting.set_result("stop")
        return count, await Promise.race([lasting])

    assert run(main) == (1, "stop")
