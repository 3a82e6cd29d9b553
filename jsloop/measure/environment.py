"""The machine and the versions that a measurement was made on."""

import os
import platform
import sys
from typing import Any

import jsloop
from jsloop.kernel import IS_COMPILED


def machine() -> dict[str, Any]:
    has_affinity = hasattr(os, "sched_getaffinity")
    return {
        "system": platform.system(),
        "release": platform.release(),
        "architecture": platform.machine(),
        "cpus": len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count(),
    }


def versions() -> dict[str, Any]:
    return {
        "python": platform.python_version(),
        "implementation": platform.python_implementation(),
        "jsloop": jsloop.__version__,
        "build": "compiled" if IS_COMPILED else "pure Python",
        "uvloop": getattr(sys.modules.get("uvloop"), "__version__", None),
    }
