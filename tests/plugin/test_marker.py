"""Which loop each test of a generated project gets."""

import pytest

from support import BACKENDS


@pytest.mark.slow
def test_the_plugin_loads_by_its_entry_point(pytester):
    pytester.makeini("[pytest]\nasyncio_default_fixture_loop_scope = function")
    pytester.makepyfile("""
        import jsloop, pytest

        @pytest.mark.jsloop
        async def test_it(js_clock):
            assert await js_clock.tick(5) == 5
    """)
    pytester.runpytest_subprocess("-W", "error").assert_outcomes(passed=1, warnings=0)


@pytest.mark.slow
def test_the_marker_chooses_mode_backend_and_clock(project, asyncio_mode):
    source = f"""
        @pytest.mark.jsloop
        async def test_default():
            assert (ours().mode.name, ours().clock.is_virtual) == ("node", False)

        @pytest.mark.jsloop(mode="browser")
        class TestInherited:
            @pytest.mark.parametrize("backend", [
                pytest.param(name, marks=pytest.mark.jsloop(backend=name)) for name in {BACKENDS}
            ])
            async def test_merged(self, backend):
                assert (ours().mode.name, ours().loop.backend) == ("browser", backend)

            def test_not_async(self):
                assert asyncio._get_running_loop() is None

        in_browser = pytest.mark.jsloop(mode="browser")

        @pytest.mark.parametrize("mode", [pytest.param("browser", marks=in_browser)])
        async def test_marked_only_by_its_parameter(mode):
            assert ours().mode.name == mode

        @pytest.mark.asyncio
        @pytest.mark.jsloop(virtual_time=True)
        async def test_automatic():
            await asyncio.sleep(3600)
            assert jsloop.performance.now() == 3_600_000

        async def test_the_clock_alone_is_enough(js_clock):
            assert ours().clock is js_clock and not js_clock.auto
    """
    result = project(source, "--asyncio-mode", asyncio_mode)
    result.assert_outcomes(passed=5 + len(BACKENDS), warnings=0)
    result.stdout.fnmatch_lines(["PASSED test_it.py::test_default"])


@pytest.mark.slow
def test_async_fixtures_share_the_loop_and_the_clock(project, asyncio_mode):
    source = """
        @pytest_asyncio.fixture
        async def beats(js_clock):
            beats = []
            interval = jsloop.set_interval(beats.append, 10, "beat")
            yield beats
            interval.cancel()
            await asyncio.sleep(3600)  # clean-up needs nobody to advance the clock

        @pytest.mark.jsloop
        async def test_it(beats, js_clock):
            await js_clock.tick(25)
            assert len(beats) == 2
    """
    result = project(source, "--asyncio-mode", asyncio_mode)
    result.assert_outcomes(passed=1)
    result.stdout.no_fnmatch_line("*left running*")


@pytest.mark.slow
def test_other_tests_keep_their_loop_and_their_shared_fixtures(project, asyncio_mode):
    source = """
        loops = []

        @pytest_asyncio.fixture(scope="session", loop_scope="session")
        async def shared():
            loops.append(asyncio.get_running_loop())

        @pytest.mark.asyncio(loop_scope="session")
        async def test_before(shared):
            assert ours() is None

        @pytest.mark.jsloop
        async def test_ours(shared):
            assert ours()

        @pytest.mark.asyncio(loop_scope="session")
        async def test_after(shared, request):
            assert loops == [asyncio.get_running_loop()]
            assert not hasattr(request.node, "callspec")

        @pytest.mark.asyncio
        async def test_plain():
            assert type(asyncio.get_running_loop()).__module__.startswith("asyncio.")
            assert asyncio.get_running_loop().get_exception_handler() is None
    """
    result = project(source, "--asyncio-mode", asyncio_mode)
    result.assert_outcomes(passed=4, warnings=0)
    result.stdout.fnmatch_lines(["PASSED*before", "PASSED*ours", "PASSED*after", "PASSED*plain"])


def test_a_projects_own_factories_serve_only_the_other_tests(project, pytester):
    pytester.makeconftest("""
        import asyncio

        def pytest_asyncio_loop_factories():
            return {"one": asyncio.new_event_loop, "two": asyncio.new_event_loop}
    """)
    source = """
        @pytest.mark.jsloop
        async def test_ours():
            assert ours()

        @pytest.mark.asyncio
        async def test_theirs():
            assert ours() is None
    """
    project(source).assert_outcomes(passed=3)


def test_marked_tests_share_a_loop_if_they_ask_to(project):
    source = """
        pytestmark = [pytest.mark.asyncio(loop_scope="module"), pytest.mark.jsloop(mode="browser")]

        @pytest_asyncio.fixture(scope="module", loop_scope="module")
        async def scheduler():
            return ours()

        @pytest.mark.parametrize("now", [10, 20])
        async def test_it(scheduler, js_clock, now):
            assert scheduler is ours() and scheduler.mode.name == "browser"
            assert await js_clock.tick(10) == now
    """
    project(source).assert_outcomes(passed=2)


@pytest.mark.slow
def test_hypothesis_tests_run_on_our_loop(project):
    source = """
        from hypothesis import given, settings, strategies

        @pytest.mark.jsloop(virtual_time=True)
        @settings(max_examples=5, deadline=None, database=None, derandomize=True)
        @given(strategies.integers(1, 10**9))
        async def test_it(delay):
            start = jsloop.performance.now()
            await jsloop.sleep(delay)
            assert jsloop.performance.now() - start == delay
    """
    project(source).assert_outcomes(passed=1)


def test_each_mistake_is_named_and_fails_only_its_test(project):
    source = """
        @pytest.mark.jsloop("browser")
        async def test_positional(): pass

        @pytest.mark.jsloop(mode="deno")
        async def test_mode(): pass

        def test_not_async(js_clock): pass

        @pytest.mark.jsloop
        async def test_too_late(request):
            request.getfixturevalue("js_clock")

        @pytest.mark.jsloop
        async def test_fine(): pass
    """
    result = project(source)
    result.assert_outcomes(passed=1, errors=3, failed=1)
    result.stdout.fnmatch_lines(
        [
            "*mark.jsloop takes the keywords mode, backend, *, but got 'browser'",
            "*mode must be 'node' or 'browser', not 'deno'",
            *["*js_clock has to be an argument of an async test*"] * 2,
        ]
    )


def test_without_pytest_asyncio_only_marked_tests_fail(project):
    source = """
        def test_plain(): pass

        @pytest.mark.jsloop
        async def test_ours(): pass
    """
    result = project(source, has_pytest_asyncio=False)
    result.assert_outcomes(passed=1, errors=1)
    result.stdout.fnmatch_lines(["*need pytest-asyncio 1.4 or newer*"])
