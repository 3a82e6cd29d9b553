"""What fails a marked test, and what is named after it."""

import pytest

from support import in_both_modes

MISHAPS = """
    def fail():
        raise KeyError("mishap")

    async def fail_later():
        fail()

    async def test_timer(js_clock):
        jsloop.set_timeout(fail, 10)
        await js_clock.tick(10)

    async def test_microtask_in_the_last_line():
        jsloop.queue_microtask(fail)

    async def test_rejection_in_the_last_line():
        for _ in range(20):
            jsloop.set_immediate(bool)
        jsloop.Promise.reject(KeyError("mishap"))

    async def test_waiting_for_the_callback_that_failed():
        jsloop.set_immediate(fail)
        await jsloop.Promise.with_resolvers().promise

    async def test_asyncio_callback():
        asyncio.get_running_loop().call_soon(fail)

    async def test_forgotten_task():
        asyncio.create_task(fail_later())
        await asyncio.sleep(0)

    async def test_handled_by_a_listener():
        jsloop.process.on("unhandled_rejection", lambda: None)
        jsloop.Promise.reject(KeyError("expected"))

    async def test_innocent():
        await jsloop.sleep(1)
"""


@pytest.mark.slow
@in_both_modes
def test_an_uncaught_error_fails_the_test_that_caused_it(project, mode, backend):
    marker = f"\n    pytestmark = pytest.mark.jsloop(mode={mode!r}, backend={backend!r})"
    result = project(marker + MISHAPS, "-vv")
    result.assert_outcomes(failed=6, passed=2)
    result.stdout.fnmatch_lines(["PASSED*listener", "PASSED*innocent"])
    result.stdout.fnmatch_lines(["FAILED * - KeyError: 'mishap'"] * 6)


def test_no_error_hides_another(project):
    source = """
        @pytest.mark.jsloop
        async def test_it():
            jsloop.Promise.reject("no exception")
            raise ValueError("its own")
    """
    result = project(source)
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["*rejected with 'no exception'", "*ValueError: its own"])


def test_an_error_on_a_shared_loop_or_in_a_fixture_stays_with_its_test(project):
    source = """
        pytestmark = [pytest.mark.asyncio(loop_scope="module"), pytest.mark.jsloop]

        @pytest_asyncio.fixture(loop_scope="module")
        async def bad_teardown():
            yield
            jsloop.queue_microtask(lambda: 1 / 0)

        async def test_guilty():
            jsloop.Promise.reject(KeyError())
            await asyncio.Event().wait()

        async def test_fixture(bad_teardown): pass

        async def test_innocent():
            assert len(asyncio.all_tasks()) == 1
    """
    result = project(source)
    result.assert_outcomes(failed=1, errors=1, passed=2)
    result.stdout.fnmatch_lines(["ERROR*test_fixture - ZeroDivision*", "FAILED*test_guilty*"])


def test_a_clock_that_nobody_advances_fails_the_test(project, backend):
    source = f"""
        @pytest.mark.jsloop(backend={backend!r})
        async def test_it(js_clock):
            await jsloop.sleep(1000)
    """
    result = project(source)
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(
        ["E*nobody advances the manual clock*", "* at *test_it.py:8"], consecutive=True
    )


LEAKY = """
    @pytest.mark.jsloop
    async def test_leaky():
        def heartbeat(): pass
        for _ in range(3):
            jsloop.set_interval(heartbeat, 60_000)
        jsloop.set_timeout(print, 60_000).unref()
        jsloop.set_timeout(print, 60_000).cancel()

    @pytest.mark.jsloop
    async def test_tidy(): pass
"""


def test_timers_left_running_are_named(project):
    result = project(LEAKY, "-rN")
    result.assert_outcomes(passed=2, warnings=0)
    result.stdout.fnmatch_lines(
        [
            "*= jsloop timers left running =*",
            "test_it.py::test_leaky",
            "  set_interval heartbeat at *test_it.py:10 (3 times)",
        ],
        consecutive=True,
    )
    result.stdout.no_fnmatch_line("*set_timeout*")


@pytest.mark.parametrize("scope", ["function", "module"])
def test_they_fail_the_test_if_the_project_wants_that(project, scope):
    marker = f"\n    pytestmark = pytest.mark.asyncio(loop_scope={scope!r})"
    result = project(marker + LEAKY, "-o", "jsloop_fail_on_leftovers=true")
    result.assert_outcomes(passed=2, errors=1)
    result.stdout.fnmatch_lines(["*teardown of test_leaky*", "set_interval heartbeat at *"])


@pytest.mark.slow
def test_a_test_that_nothing_can_wake_fails_at_its_await(project):
    source = """
        import threading

        @pytest.mark.jsloop
        async def test_real():
            await jsloop.Promise(lambda: "forgotten")

        async def test_manual(js_clock):
            await asyncio.gather(jsloop.Promise(lambda: "forgotten"))

        @pytest.mark.jsloop
        async def test_thread():
            await jsloop.Promise(lambda resolve: threading.Timer(0.05, resolve).start())
    """
    result = project(source)
    result.assert_outcomes(failed=2, passed=1)
    result.stdout.fnmatch_lines(["> *await*forgotten*", "E *UnsettledError: the test awaits*"] * 2)
