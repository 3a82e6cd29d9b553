"""The folder that a site is written to, where a teacher may also keep files of their own.

A manifest lists what the last build wrote. Only those files are replaced, and only those that
nobody has changed since are deleted.
"""

import hashlib
import html
import json
import re
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from jsloop.teach.course.lesson import LessonError

SIGNATURE = '<meta name="generator" content="jsloop learn">'
MANIFEST = "jsloop-files.json"
_IN_EVERY_SITE = ("index.html", "theme.css", "site.css", "quiz.js")


class SiteFolder:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._written: dict[str, str] = {}  # the digest of each file, by its path
        if (folder / MANIFEST).exists():
            self._written = self._read_manifest()
        elif _is_our_page(folder / "index.html"):
            self._written = self._recognise()
        elif any(folder.glob("[!.]*")):
            raise LessonError(f"{folder} holds other files; choose a new or empty folder")

    def update(self, files: dict[str, bytes]) -> None:
        digests = {name: _digest(content) for name, content in files.items()}
        ours = {self._identity(name) for name in self._written}
        for name, digest in digests.items():
            if self._digest_of(name) not in (None, digest) and self._identity(name) not in ours:
                raise LessonError(
                    f"{self._folder / name} is not from `jsloop learn`, and the site needs that "
                    "name; move the file away"
                )
        for name in self._written.keys() - files.keys():
            if self._digest_of(name) == self._written[name]:
                self._delete(name)
        # First, so that the next build knows the files of one that was interrupted.
        self._write(MANIFEST, json.dumps(digests, indent=1, sort_keys=True).encode())
        for name, content in files.items():
            self._write(name, content)

    def _write(self, name: str, content: bytes) -> None:
        file = self._folder / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)

    def _delete(self, name: str) -> None:
        (self._folder / name).unlink()
        with suppress(OSError):  # as far as the folders are empty
            for parent in Path(name).parents[:-1]:
                (self._folder / parent).rmdir()

    def _digest_of(self, name: str) -> str | None:
        file = self._folder / name
        is_inside = file.resolve().is_relative_to(self._folder.resolve())
        return _digest(file.read_bytes()) if is_inside and file.is_file() else None

    def _identity(self, name: str) -> object:
        """The same for two names that differ in case, on a disk where they are one file."""
        file = self._folder / name
        return (file.exists() and file.stat().st_ino) or name

    def _read_manifest(self) -> dict[str, str]:
        file = self._folder / MANIFEST
        with suppress(ValueError):
            written = json.loads(file.read_bytes())
            if isinstance(written, dict) and all(type(each) is str for each in written.values()):
                return written
        raise LessonError(f"{file} is damaged; delete it, and build again")

    def _recognise(self) -> dict[str, str]:
        """Without a manifest: each signed page that has a viewer, and the pictures in it."""
        names = list(_IN_EVERY_SITE)
        for page in filter(_is_our_page, self._folder.glob("*/index.html")):
            if page.with_name("viewer.html").exists():
                sources = re.findall('<img src="([^"?#]+)', page.read_text("utf-8", "replace"))
                shown = [unquote(html.unescape(each)) for each in sources if ".." not in each]
                own = ("index.html", "viewer.html", *shown)
                names += [Path(page.parent.name, each).as_posix() for each in own]
        return {name: digest for name in names if (digest := self._digest_of(name))}


def _is_our_page(file: Path) -> bool:
    return file.is_file() and SIGNATURE.encode() in file.read_bytes()


def _digest(content: bytes) -> str:
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()  # Git may change line ends
