"""`explore=N`, `--jsloop-seed` and `--jsloop-trace`."""

import re

import pytest

RACY = """
@pytest.mark.jsloop(explore=100)
async def test_racy():
    log = []
    async def work(name):
        log.append(await asyncio.to_thread(str, name))
    await asyncio.gather(work("a"), work("b"))
    assert log == ["a", "b"]
"""


@pytest.mark.slow
def test_each_seed_gets_fresh_fixtures_and_wider_ones_stay(project, asyncio_mode):
    source = """
    made = []

    @pytest.fixture(scope="module")
    def wide():
        made.append("wide")

    @pytest.fixture
    def clock(js_clock):
        made.append(js_clock.seed)
        print("made one")

    class TestIt:
        @pytest.mark.jsloop(explore=5)
        async def test_it(self, wide, clock):
            assert not vars(self)
            self.used = True

    def test_after():
        assert made == ["wide", 0, 1, 2, 3, 4]
    """
    result = project(source, "--asyncio-mode", asyncio_mode)
    result.assert_outcomes(passed=2)
    assert result.stdout.str().count("made one") == 1


@pytest.mark.slow
def test_a_failure_prints_the_command_that_replays_it(project):
    result = project(RACY)
    result.assert_outcomes(failed=1)
    [options] = re.findall(
        r"^pytest (test_it.py::test_racy --jsloop-seed \d+)$", result.stdout.str(), re.M
    )
    project(RACY, *options.split()).assert_outcomes(failed=1)
    project(RACY, "--jsloop-seed", "0").assert_outcomes(passed=1)


def test_failures_that_are_expected_or_do_not_come_again_are_kept(project):
    source = """
    runs = []

    @pytest.mark.jsloop(explore=5)
    async def test_once():
        runs.append(1)
        assert len(runs) != 2

    @pytest.mark.xfail(strict=True)
    @pytest.mark.jsloop(explore=5)
    async def test_known(js_clock):
        assert js_clock.seed != 2
    """
    result = project(source)
    result.assert_outcomes(failed=1, xfailed=1)
    result.stdout.fnmatch_lines(["*something else varies too*"])


def test_a_wrong_setting_fails_that_test_alone(project):
    source = """
    @pytest.mark.jsloop(explore=True)
    async def test_wrong():
        pass
    """
    project(source).stdout.fnmatch_lines(["*explore is a number of runs, such as 100, not True*"])


def test_a_page_is_written_for_each_failure_and_for_no_other_test(project, pytester):
    others = """
@pytest.mark.jsloop
async def test_fine():
    await jsloop.sleep(1)

@pytest.mark.jsloop
@pytest.mark.parametrize("text", ["../a b", "../a/b"])
async def test_on_the_real_clock(text):
    jsloop.set_timeout(int, 1, text)
    await jsloop.sleep(50)
"""
    result = project(RACY + others, "--jsloop-trace", "my pages")
    result.assert_outcomes(failed=3, passed=1)
    pages = sorted((pytester.path / "my pages").iterdir())
    assert len(pages) == 3 and all(
        f"Its trace is in {page}" in result.stdout.str() for page in pages
    )
    assert "invalid literal" in pages[0].read_text("utf-8")
    assert "test_racy" in pages[2].name and "this is a race" in pages[2].read_text("utf-8")


def test_a_folder_that_cannot_be_written_leaves_the_failure_as_it_is(project):
    result = project(RACY, "--jsloop-trace", "test_it.py")
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["*assert*'b', 'a'*", "Its trace cannot be written*"])


def test_each_run_has_a_time_limit_of_its_own(project, pytester):
    pytester.makeconftest("""
    import pytest

    @pytest.hookimpl(tryfirst=True)
    def pytest_timeout_set_timer(item):
        item.limits = getattr(item, "limits", 0) + 1
    """)
    source = """
    @pytest.mark.jsloop(explore=5)
    async def test_it(request, js_clock):
        assert request.node.limits == js_clock.seed + 1
    """
    project(source, "-p", "pytest_timeout", "--timeout", "50").assert_outcomes(passed=1)
