"""The web's `Response`."""

import copy
from collections.abc import Callable
from functools import cached_property
from json import dumps
from typing import Any, Protocol, Self, overload

from jsloop.host import Promise
from jsloop.platform.fetching.body import Body
from jsloop.platform.fetching.headers import Headers, HeadersInit
from jsloop.platform.fetching.outgoing import Content, Outgoing, encode_body
from jsloop.platform.fetching.reading import HasBody
from jsloop.platform.fetching.transfer import Transfer
from jsloop.platform.pointers import with_pointers

_STATUSES_WITHOUT_BODY = (204, 205, 304)


class _FromJson(Protocol):
    @overload
    def __call__(self, value: Response, /) -> Promise[Any]: ...  # type: ignore[overload-overlap]
    @overload
    def __call__(
        self, value: object, status: int = 200, status_text: str = "", headers: HeadersInit = None
    ) -> Response: ...


class _Json:
    """The web has two methods of this name: `response.json()` and `Response.json(value)`."""

    @overload
    def __get__(self, response: None, owner: type[Response]) -> _FromJson: ...
    @overload
    def __get__(self, response: Response, owner: type[Response]) -> Callable[[], Promise[Any]]: ...
    def __get__(self, response: Response | None, owner: type[Response]) -> Any:
        return owner._from_json if response is None else super(Response, response).json


@with_pointers("status_text")
class Response(HasBody):
    """What `fetch` gives. Make one yourself to stand in for a server."""

    url = ""
    redirected = False
    json: _Json = _Json()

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
    def _received(cls, request: Outgoing, transfer: Transfer) -> Response:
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

    def clone(self) -> Self:
        """A copy with a body of its own. What one of them reads is kept for the other."""
        self._require_unread()
        twin = copy.copy(self)
        twin.headers = Headers(self.headers)
        twin.body = self.body and self.body._split()
        return twin

    def _read[T](self, convert: Callable[[bytes], T]) -> Promise[T]:
        return (self.body or Body(b""))._read_all(convert)

    @classmethod
    def _from_json(
        cls, value: Any, status: int = 200, status_text: str = "", headers: HeadersInit = None
    ) -> Any:
        if isinstance(value, Response):  # as in `fetch(url).then(Response.json)`
            return value.json()
        text = dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
        response = cls(text.encode(errors="backslashreplace"), status, status_text, headers)
        response.headers.setdefault("Content-Type", "application/json")
        return response

    def __repr__(self) -> str:
        return (
            f"<Response {' '.join(filter(None, (str(self.status), self.status_text, self.url)))}>"
        )
