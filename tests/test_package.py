"""The package as a whole: its names, its imports and its types."""

import ast
import graphlib
import importlib.resources
import os
import re
from pathlib import Path

import pytest

import jsloop
from jsloop.kernel import IS_COMPILED

from support import cli, python, write_script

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
loaded = {name.partition(".")[0] for name in set(sys.modules) - before if "cython" not in name}
print(loaded - sys.stdlib_module_names)
from jsloop import *
"""
    result = python("-c", source)
    assert (result.stdout, result.stderr) == ("{'jsloop'}\n", "")


def test_the_version_says_which_build_is_in_use():
    build = "compiled" if IS_COMPILED else "pure Python"
    assert cli("--version").stdout == f"jsloop {jsloop.__version__} ({build})\n"
    assert os.environ.get("JSLOOP_EXPECTED_BUILD", build) == build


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
    assert order.index("jsloop.kernel.checkpoint") < order.index("jsloop.host.promise")


LAYERS = [
    ["kernel"], ["host"], ["program"], ["platform", "virtual"], ["workers"], ["measure", "teach"],
    ["cli", "pytest_plugin"],
]  # fmt: skip
RANKS = {folder: rank for rank, folders in enumerate(LAYERS) for folder in folders}
SEALED = ("kernel", "host")


def border_crossings(folder, source):
    """What a module of this folder imports and should not, wherever the import stands."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            imports = [(alias.name, None) for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            imports = [(node.module if not node.level else "jsloop.?", a.name) for a in node.names]
        else:
            continue
        for module, name in imports:
            package, _, other = ".".join(module.split(".")[:2]).partition(".")
            if package != "jsloop" or other == folder:
                continue
            if not other:  # the public names, which come from any layer
                is_allowed = folder not in (*SEALED, "program")
            elif other in SEALED:
                # Cython has to be told a class's own module, so the host may name that.
                is_direct = module == f"jsloop.{other}" or folder == "host"
                exports = importlib.import_module(f"jsloop.{other}").__all__
                is_allowed = RANKS[other] < RANKS[folder] and is_direct and name in exports
            else:
                is_allowed = RANKS.get(other, len(LAYERS)) < RANKS[folder]
            if not is_allowed:
                yield f"{module}:{name}"


def test_a_folder_imports_only_what_those_above_it_export():
    files = [path for path in PACKAGE.glob("*/**/*.py") if "lessons" not in path.parts]
    crossings = {
        str(path): list(
            border_crossings(path.relative_to(PACKAGE).parts[0], path.read_text("utf-8"))
        )
        for path in files
    }
    assert {path: found for path, found in crossings.items() if found} == {}


@pytest.mark.parametrize(
    ("folder", "source"),
    [
        ("platform", "def f():\n from jsloop.kernel.timers import Timeout"),
        ("platform", "if TYPE_CHECKING:\n from jsloop.kernel import timers"),
        ("platform", "import jsloop.kernel.timers"),
        ("host", "from jsloop.kernel.timers import TimerList"),
        ("kernel", "from jsloop.host import current"),
        ("kernel", "import jsloop"),
        ("workers", "from ..kernel import timers"),
    ],
)
def test_the_border_check_sees_a_crossing(folder, source):
    assert len(list(border_crossings(folder, source))) == 1


def test_the_recorder_sees_no_private_name_of_other_modules():
    for path in (PACKAGE / "teach" / "trace" / "record").glob("*.py"):
        attributes = [
            n for n in ast.walk(ast.parse(path.read_text("utf-8"))) if type(n) is ast.Attribute
        ]
        private = {
            n.attr
            for n in attributes
            if re.match("_[a-z]", n.attr) and ast.unparse(n.value) != "self"
        }
        assert private <= {"_getframe", "_current_frames", "_replace"}, path


def test_compiled_modules_keep_to_the_syntax_that_cython_reads():
    declarations = list(Path(jsloop.__file__).parent.glob("*/*.pxd"))
    assert declarations
    for each in declarations:
        ast.parse(each.with_suffix(".py").read_text("utf-8"), each.stem, feature_version=(3, 11))
