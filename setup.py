"""Compiles the modules that have a `.pxd` beside them. pyproject.toml has the rest of the build."""

import os
import sys
import sysconfig
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import BaseError, CCompilerError


class AllOrNothing(build_ext):
    """Compiled modules share their objects' layout, so they cannot mix with uncompiled ones."""

    def run(self):
        self.parallel = os.cpu_count()
        try:
            super().run()
        except (BaseError, CCompilerError) as error:
            print(f"jsloop will run as pure Python, as it could not be compiled: {error}")
            for extension in self.extensions:
                Path(self.get_ext_fullpath(extension.name)).unlink(missing_ok=True)
            self.extensions = []


def extensions():
    # Without a GIL, Cython's fields are not safe to share between threads, and Python's are.
    has_gil = sys.implementation.name == "cpython" and not sysconfig.get_config_var(
        "Py_GIL_DISABLED"
    )
    if os.environ.get("JSLOOP_PURE_PYTHON") == "1" or not has_gil:
        return []
    from Cython.Build import cythonize

    flags = [] if sys.platform == "win32" else ["-O2", "-g0", "-w"]
    modules = [
        Extension(
            ".".join(path.with_suffix("").parts),
            [str(path.with_suffix(".py"))],
            extra_compile_args=flags,
        )
        for path in sorted(Path("jsloop").glob("*/*.pxd"))
    ]
    # Only the .pxd files give C types, so that annotations mean what they mean in Python.
    directives = {"annotation_typing": False, "auto_pickle": False, "nonecheck": True}
    return cythonize(modules, build_dir="build/c", compiler_directives=directives, quiet=True)


if __name__ == "__main__":
    setup(ext_modules=extensions(), cmdclass={"build_ext": AllOrNothing})
