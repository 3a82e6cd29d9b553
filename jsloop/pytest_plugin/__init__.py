"""The plugin's entry point. Every pytest in the environment loads it, however old that is."""

import pytest

if getattr(pytest, "version_tuple", ()) >= (9, 2):
    pytest_plugins = ["jsloop.pytest_plugin.hooks"]
else:

    def pytest_runtest_setup(item: pytest.Item) -> None:
        if item.get_closest_marker("jsloop") is not None:
            pytest.fail("jsloop's tests need a newer pytest: pip install 'jsloop[pytest]'", False)
