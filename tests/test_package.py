"""The package as a whole: its names, its imports and its types."""

import ast
import graphlib
import importlib.resources
from pathlib import Path

import jsloop

from support import python, write_script

PACKAGE = Path(jsloop.__file__).parent


def test_every_public_name_resolves_and_type_checkers_see_the_same_names():
    tree = ast.parse((PACKAGE / "__init__.py").read_text("utf-8"))
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)]
    visible = {name.name for node in imports if node.module != "typing" for name in node.names}
    assert [name for name in visible if not hasattr(jsloop, name)] == []
    assert set(jsloop.__all__) == visible
    assert importlib.resources.files(jsloop).joinpath("py.typed").is_file()


def test_importing_jsloop_loads_no_library_and_gives_no_warning():
    source = """
import asyncio, sys
before = set(sys.modules)
import jsloop
print({name.partition(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)
from jsloop import *
"""
    result = python("-c", source)
    assert (result.stdout, result.stderr) == ("{'jsloop'}\n", "")


def test_without_uvloop_the_default_is_the_standard_loop(tmp_path):
    source = """
        import sys
        sys.modules["uvloop"] = None
        import asyncio, jsloop
        print(jsloop.run(lambda: isinstance(asyncio.get_running_loop(), asyncio.BaseEventLoop)))
    """
    assert python(write_script(tmp_path, source)).stdout == "True\n"


def modules_imported_by(path):
    """Those imported as the module loads, which leaves out the imports for annotations."""
    for node in ast.parse(path.read_text("utf-8")).body:
        if isinstance(node, ast.ImportFrom):
            yield node.module
            yield from (f"{node.module}.{name.name}" for name in node.names)


def test_the_modules_have_no_import_cycle():
    def name_of(path):
        return ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)

    graph = {name_of(path): set(modules_imported_by(path)) for path in PACKAGE.rglob("*.py")}
    order = list(graphlib.TopologicalSorter(graph).static_order())
    assert order.index("jsloop.core.checkpoint") < order.index("jsloop.promises.promise")
