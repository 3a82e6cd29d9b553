"""The web's `Headers`, which is also a Python mapping."""

import re
from collections.abc import ItemsView, Iterable, Iterator, Mapping, MutableMapping

from multidict import CIMultiDict, CIMultiDictProxy

from jsloop.kernel import Callback, arity
from jsloop.platform.pointers import with_pointers

type HeadersInit = Mapping[str, str | int] | Iterable[tuple[str, str | int]] | None

TOKEN = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")


@with_pointers()
class Headers(MutableMapping[str, str]):
    """Names are the same in any case, and the values of a repeated name are joined by commas."""

    def __init__(self, init: HeadersInit = None) -> None:
        self._lines: CIMultiDict[str] = CIMultiDict()
        if init is None:
            return
        if isinstance(init, Headers):
            self._lines.extend(init._lines)
        elif isinstance(init, CIMultiDictProxy):  # aiohttp has parsed these, as UTF-8
            for name, text in init.items():
                self._lines.add(name, text.encode("utf-8", "surrogateescape").decode("latin-1"))
        elif isinstance(init, str | bytes):
            raise TypeError("headers must be a mapping or pairs of name and value, not text")
        else:
            for name, value in init.items() if isinstance(init, Mapping) else init:
                self.append(name, value)

    def append(self, name: str, value: str | int) -> None:
        self._lines.add(name, _checked(name, value))

    def set(self, name: str, value: str | int) -> None:
        self._lines[name] = _checked(name, value)

    __setitem__ = set

    def has(self, name: str) -> bool:
        return name in self._lines

    def delete(self, name: str) -> None:
        self._lines.popall(name, None)

    def get_set_cookie(self) -> list[str]:
        """Each `Set-Cookie` line by itself, since a cookie's date has a comma in it."""
        return self._lines.getall("set-cookie", [])

    def entries(self) -> ItemsView[str, str]:
        return self.items()

    def for_each(self, callback: Callback) -> None:
        """Call `callback(value, name)` for each header."""
        for name, value in self.items():
            callback(*(value, name, self)[: arity(callback)])

    def _joined(self) -> list[tuple[str, str]]:
        """One line for each name, in its first spelling."""
        names = {name.lower(): name for name in reversed(list(self._lines))}
        return [(name, _for_aiohttp(self[name])) for name in reversed(names.values())]

    def __getitem__(self, name: str) -> str:
        values = self._lines.getall(name)
        return ("; " if name.lower() == "cookie" else ", ").join(values)

    def __delitem__(self, name: str) -> None:
        del self._lines[name]

    def __iter__(self) -> Iterator[str]:
        return iter(sorted({name.lower() for name in self._lines}))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __repr__(self) -> str:
        return f"Headers({dict(self)})"


def _for_aiohttp(value: str) -> str:
    """It sends UTF-8. A value that stands for such bytes, as a received one may, keeps them."""
    try:
        return value.encode("latin-1").decode()
    except UnicodeError:
        return value


def _checked(name: object, value: object) -> str:
    if not (isinstance(name, str) and TOKEN.fullmatch(name)):
        raise TypeError(f"{name!r} is not a valid header name")
    if not isinstance(value, str | int | float):
        raise TypeError(f"the header {name} must be text, not {type(value).__name__}")
    text = str(value).strip(" \t\r\n")
    if _CONTROL.search(text):  # the value may be a secret, so the message leaves it out
        raise TypeError(f"the header {name} has a line break or a control character in it")
    return text
