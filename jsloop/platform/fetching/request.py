"""The web's `Request`: the arguments of `fetch`, as an object."""

import copy
from collections.abc import AsyncIterable, Callable
from typing import Any, Self

from aiohttp import FormData
from yarl import URL

from jsloop.host import Promise
from jsloop.platform.abort import AbortController, AbortSignal, require_signal
from jsloop.platform.fetching.body import Body, read_already
from jsloop.platform.fetching.headers import Headers, HeadersInit
from jsloop.platform.fetching.outgoing import (
    Redirect,
    RequestBody,
    checked_options,
    encode_chunks,
)
from jsloop.platform.fetching.reading import HasBody
from jsloop.platform.fetching.urls import normalized


class Request(HasBody):
    """Given another request in place of a URL, it takes from that whatever else is not given."""

    url: str
    method: str
    headers: Headers
    signal: AbortSignal
    redirect: Redirect
    _content: Any  # what is sent: bytes, a form, an async iterable or None

    def __init__(
        self,
        url: str | URL | Request,
        method: str | None = None,
        headers: HeadersInit = None,
        body: RequestBody = None,
        signal: AbortSignal | None = None,
        *,
        redirect: Redirect | None = None,
    ) -> None:
        giver = None  # of its body, which it then cannot use itself
        if isinstance(url, Request):
            method = url.method if method is None else method
            headers = url.headers if headers is None else headers
            signal, redirect = signal or url.signal, redirect or url.redirect
            if body is None and url._content is not None:
                url._require_unread()
                giver, body = url, url._content
            url = url.url
        self.url = normalized(str(url))
        self.headers = Headers(headers)
        self.method, self._content, self.redirect = checked_options(
            method, self.headers, body, redirect
        )
        self.signal = (
            AbortController().signal if signal is None else require_signal("Request", signal)
        )
        self._is_taken = False
        self.body: Any = Body(self._content) if type(self._content) is bytes else self._content
        if giver is not None:
            giver._is_taken = True

    @property
    def body_used(self) -> bool:
        return self._is_taken or (isinstance(self.body, Body) and self.body.is_used)

    def clone(self) -> Self:
        """A copy that can be sent or read apart from this one."""
        self._require_unread()
        twin = copy.copy(self)
        twin.headers = Headers(self.headers)
        if isinstance(self.body, Body):
            twin.body = self.body._split()
            twin._content = twin.body if self._content is self.body else self._content
        elif isinstance(self.body, AsyncIterable):
            raise TypeError("a Request whose body is an async iterable cannot be cloned")
        return twin

    def _read[T](self, convert: Callable[[bytes], T]) -> Promise[T]:
        if self._is_taken:
            return Promise.reject(read_already())
        if self.body is None or isinstance(self.body, Body):
            return (self.body or Body(b""))._read_all(convert)
        self._is_taken = True
        return Promise.resolve(_collect(self.body)).then(convert)

    def __repr__(self) -> str:
        return f"<Request {self.method} {self.url}>"


async def _collect(body: FormData | AsyncIterable[Any]) -> bytes:
    if isinstance(body, FormData):
        return await body().as_bytes()
    return b"".join([chunk async for chunk in encode_chunks(aiter(body))])
