import textwrap

import pytest

PRELUDE = """\
import asyncio, pytest, pytest_asyncio, jsloop

def ours():
    return getattr(asyncio.get_running_loop(), "jsloop_scheduler", None)
"""


@pytest.fixture(params=["strict", "auto"])
def asyncio_mode(request):
    return request.param


@pytest.fixture
def project(pytester):
    """Runs pytest, with warnings as errors, on a project whose one test file has this source."""

    def run(source, *options, has_pytest_asyncio=True):
        plugins, prelude = ["-p", "jsloop.pytest_plugin"], "import pytest"
        if has_pytest_asyncio:
            plugins, prelude = [*plugins, "-p", "pytest_asyncio.plugin"], PRELUDE
            pytester.makeini("[pytest]\nasyncio_default_fixture_loop_scope = function")
        pytester.makepyfile(test_it=prelude + textwrap.dedent(source))
        # Other installed plugins would only slow each run down.
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
            strictly = ["-W", "error", "--strict-markers", "-rA"]
            return pytester.runpytest_subprocess(*plugins, *strictly, *options, timeout=60)

    return run
