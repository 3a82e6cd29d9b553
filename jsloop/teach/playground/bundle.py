"""The playground's files for a site: its scripts, jsloop's source, and perhaps Pyodide.

A page that was opened from the disk may load a script, but may fetch nothing. So each binary file
is packed into a script, which files/python.js unpacks.
"""

import base64
import gzip
import io
import json
import zipfile
from collections.abc import Iterator
from importlib import metadata, resources
from pathlib import Path

FILES = Path(__file__).with_name("files")
PYODIDE_VERSION = "314.0.8"
PYODIDE_HOST = f"https://cdn.jsdelivr.net/pyodide/v{PYODIDE_VERSION}/full/"
PYODIDE_FILES = (
    "pyodide.mjs", "pyodide.asm.mjs", "pyodide.asm.wasm", "python_stdlib.zip", "pyodide-lock.json",
)  # fmt: skip
_PYODIDE_NOTICE = (
    "Pyodide (https://pyodide.org), under the Mozilla Public License 2.0. Its source and the\n"
    "licences of its parts are at https://github.com/pyodide/pyodide.\n"
)
_PACKAGES = {
    "jsloop": ["**/*.py", "teach/trace/render/viewer/*.*"],  # a compiled build has .py files too
    "cloudpickle": ["*.py"],  # for `structured_clone` and messages
    "pygments": [
        "*.py", "filters/*.py", "lexers/__init__.py", "lexers/_mapping.py", "lexers/python.py",
    ],
}  # fmt: skip


def playground_files(pyodide: Path | None) -> dict[str, bytes]:
    """By their paths in the playground's folder. `pyodide` is a folder with `PYODIDE_FILES`."""
    files = {file.name: file.read_bytes() for file in FILES.iterdir() if file.is_file()}
    files["jsloop.zip.js"] = _packed(_python_sources())
    if pyodide is not None:
        files["pyodide/NOTICE.txt"] = _PYODIDE_NOTICE.encode()
        for name in PYODIDE_FILES:
            files[f"pyodide/{name}.js"] = _packed((pyodide / name).read_bytes())
    return files


def why_not_pyodide(folder: Path) -> str | None:
    """What keeps a folder from serving as the site's Pyodide, if anything does."""
    advice = f"`npm install pyodide@{PYODIDE_VERSION}` puts a copy in node_modules/pyodide"
    for name in PYODIDE_FILES:
        if not (folder / name).is_file():
            return f"{folder} has no {name}, so it is not Pyodide {PYODIDE_VERSION}; {advice}"
    return None


def _packed(content: bytes) -> bytes:
    text = base64.b64encode(gzip.compress(content, compresslevel=6, mtime=0)).decode()
    return f"document.currentScript.packed = {json.dumps(text)};\n".encode()


def _python_sources() -> bytes:
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as members:
        for name, content in sorted(_members()):
            members.writestr(zipfile.ZipInfo(name), content)  # undated, so a rebuild is the same
    return archive.getvalue()


def _members() -> Iterator[tuple[str, bytes]]:
    for package, patterns in _PACKAGES.items():
        folder = Path(str(resources.files(package)))
        for file in {file for pattern in patterns for file in folder.glob(pattern)}:
            name = file.relative_to(folder.parent).as_posix()
            if not name.startswith("jsloop/teach/lessons/"):
                yield name, file.read_bytes()
        for path in (package != "jsloop" and metadata.files(package)) or ():
            if path.name in ("LICENSE", "AUTHORS"):
                yield f"{package}/{path.name}", path.read_binary()
