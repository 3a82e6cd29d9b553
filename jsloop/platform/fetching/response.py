"""The web's `Response`."""

from __future__ import annotations

import builtins
import json
from collections.abc import Callable
from functools import cached_property
from typing import Any, NoReturn, TypeVar

from jsloop.host import Promise
from jsloop.platform.fetching.body import Body
from jsloop.platform.fetching.headers import Headers, HeadersInit
from jsloop.platform.fetching.request import Content, Request, encode_body
from jsloop.platform.fetching.transfer import Transfer

T = TypeVar("T")

_STATUSES_WITHOUT_BODY = (204, 205, 304)


class Response:
    """What `fetch` gives. Make one yourself to stand in for a server."""

    url = ""
    redirected = False

    def __init__(
        self,
        body: Content | None = None,
        status: int = 200,
        status_text: str = "",
        headers: HeadersInit = None,
    ) -> None:
        if not (isinstance(status, int) and 200 <= status <= 599):
            raise ValueError(f"the status must be from 200 to 599, not {status!r}")
        self.status = status
        self.status_text = status_text
        self._header_lines = headers
        self.body = None if body is None else Body(encode_body(body, self.headers))

    @classmethod
    def _received(cls, request: Request, transfer: Transfer) -> Response:
        reply = transfer.reply
        assert reply is not None
        response = cls.__new__(cls)
        response.status = reply.status
        response.status_text = reply.reason or ""
        response._header_lines = reply.headers
        if request.method == "HEAD" or reply.status in _STATUSES_WITHOUT_BODY:
            response.body = None
            transfer.close()
        else:
            response.body = Body(transfer)
        response.url = request.address.text
        response.redirected = request.redirects > 0
        return response

    @cached_property
    def headers(self) -> Headers:
        return Headers(self._header_lines)

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def body_used(self) -> bool:
        return self.body is not None and self.body.is_used

    def bytes(self) -> Promise[builtins.bytes]:
        return self._read(builtins.bytes)

    array_buffer = bytes

    def text(self) -> Promise[str]:
        """The body as UTF-8, whatever the headers say, as on the web."""
        return self._read(_as_text)

    def json(self) -> Promise[Any]:
        return self._read(_as_json)

    def _read(self, convert: Callable[[builtins.bytes], T]) -> Promise[T]:
        return (self.body or Body(b""))._read_all(convert)

    def __repr__(self) -> str:
        return (
            f"<Response {' '.join(filter(None, (str(self.status), self.status_text, self.url)))}>"
        )


def _as_text(data: bytes) -> str:
    return data.decode("utf-8-sig", "replace")


def _as_json(data: bytes) -> Any:
    return _JSON.decode(_as_text(data))


def _refuse_constant(name: str) -> NoReturn:
    raise json.JSONDecodeError(f"{name} is not valid JSON", name, 0)


_JSON = json.JSONDecoder(parse_constant=_refuse_constant)
