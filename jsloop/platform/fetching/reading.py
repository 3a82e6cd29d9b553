"""What a `Request` and a `Response` have in common: a body that can be read whole, once."""

import builtins
import json
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NoReturn

from jsloop.host import Promise
from jsloop.platform.pointers import with_pointers


@with_pointers(blob="use bytes()", formData="parse text() with urllib.parse.parse_qs")
class HasBody(ABC):
    @property
    @abstractmethod
    def body_used(self) -> bool: ...

    def bytes(self) -> Promise[builtins.bytes]:
        return self._read(builtins.bytes)

    array_buffer = bytes

    def text(self) -> Promise[str]:
        """The body as UTF-8, whatever the headers say, as on the web."""
        return self._read(_as_text)

    def json(self) -> Promise[Any]:
        return self._read(_as_json)

    @abstractmethod
    def _read[T](self, convert: Callable[[builtins.bytes], T]) -> Promise[T]: ...

    def _require_unread(self) -> None:
        if self.body_used:
            name = type(self).__name__
            raise TypeError(f"this {name}'s body has been used already; call clone() before that")


def _as_text(data: bytes) -> str:
    return data.decode("utf-8-sig", "replace")


def _as_json(data: bytes) -> Any:
    return _JSON.decode(_as_text(data))


def _refuse_constant(name: str) -> NoReturn:
    raise json.JSONDecodeError(f"{name} is not valid JSON", name, 0)


_JSON = json.JSONDecoder(parse_constant=_refuse_constant)
