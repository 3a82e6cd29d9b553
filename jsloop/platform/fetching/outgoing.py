"""What `fetch` sends: its arguments, checked and copied, and how a redirect changes them."""

import io
from collections.abc import AsyncIterable, AsyncIterator
from typing import Any, Literal, get_args

from aiohttp import FormData, StreamReader

from jsloop.platform.fetching.headers import TOKEN, Headers, HeadersInit
from jsloop.platform.fetching.urls import address_of

Content = str | bytes | bytearray | memoryview
type RequestBody = Content | AsyncIterable[Content] | FormData | None
type Redirect = Literal["follow", "manual", "error"]

REDIRECT_MODES = get_args(Redirect.__value__)
LARGE_BODY = 1 << 16  # bytes; more than this is written piece by piece, with back-pressure

_ORIGIN_HEADERS = ("authorization", "cookie", "proxy-authorization", "host")
_BODY_HEADERS = (
    "content-encoding", "content-language", "content-length", "content-location", "content-type",
)  # fmt: skip


class Outgoing:
    def __init__(
        self,
        url: str,
        method: str | None,
        headers: HeadersInit,
        body: RequestBody,
        redirect: Redirect | None,
    ) -> None:
        self.address = address_of(url)
        self.headers = Headers(headers)
        self.method, self.body, self.redirect = checked_options(
            method, self.headers, body, redirect
        )
        self.redirects = 0
        if headers and isinstance(self.body, bytes | None):
            self._check_length()
        if headers and self.headers.has("Range"):  # a part of a compressed body cannot be decoded
            self.headers.setdefault("Accept-Encoding", "identity")

    def payload(self) -> Any:
        # aiohttp's own stream would iterate by lines, so it is left to aiohttp.
        if isinstance(self.body, AsyncIterable) and not isinstance(self.body, StreamReader):
            return encode_chunks(aiter(self.body))
        is_large = type(self.body) is bytes and len(self.body) > LARGE_BODY
        return io.BytesIO(self.body) if is_large else self.body

    def follow(self, status: int, location: str) -> None:
        """Become the request that a redirect asks for, by the rules of the Fetch standard."""
        target = address_of(location, self.address.text)
        dropped: tuple[str, ...] = ()
        if target.origin != self.address.origin:
            dropped += _ORIGIN_HEADERS
        if self.method != "HEAD" if status == 303 else status < 303 and self.method == "POST":
            self.method, self.body = "GET", None
            dropped += _BODY_HEADERS
        elif isinstance(self.body, AsyncIterable):
            raise TypeError(f"a {status} redirect needs the body again, and a stream is used up")
        for name in dropped:
            self.headers.delete(name)
        self.address = target
        self.redirects += 1

    def _check_length(self) -> None:
        """Too low a figure would cut the body short, and too high a one would hang the server."""
        size = str(len(self.body or b""))
        if (stated := self.headers.get("Content-Length", size)) != size:
            raise TypeError(f"Content-Length is {stated}, but the body has {size} bytes")


def checked_options(
    method: str | None, headers: Headers, body: RequestBody, redirect: Redirect | None
) -> tuple[str, Any, Redirect]:
    """The method, the body and the way with redirects, as they will be used."""
    method = "GET" if method is None else _checked_method(method)
    if not (redirect is None or redirect in REDIRECT_MODES):
        raise TypeError(f"redirect must be 'follow', 'manual' or 'error', not {redirect!r}")
    if body is not None and method in ("GET", "HEAD"):
        raise TypeError(f"a {method} request cannot have a body; add method='POST'")
    is_prepared = body is None or isinstance(body, AsyncIterable | FormData)
    return method, body if is_prepared else encode_body(body, headers), redirect or "follow"


def encode_body(body: Any, headers: Headers) -> bytes:
    """A copy of text or bytes. Text also gives `headers` a content type, if they have none."""
    if isinstance(body, str):
        headers.setdefault("Content-Type", "text/plain;charset=UTF-8")
        return body.encode()
    try:
        return body if type(body) is bytes else bytes(memoryview(body))
    except TypeError:
        hint = " For JSON, write json.dumps(body)." if isinstance(body, dict | list) else ""
        raise TypeError(f"a body must be text or bytes, not {type(body).__name__}.{hint}") from None


async def encode_chunks(chunks: AsyncIterator[object]) -> AsyncIterator[bytes]:
    async for chunk in chunks:
        if not isinstance(chunk, Content):
            raise TypeError(f"a body's stream must give text or bytes, not {type(chunk).__name__}")
        yield chunk.encode() if isinstance(chunk, str) else bytes(chunk)


def _checked_method(method: object) -> str:
    if isinstance(method, dict):
        raise TypeError("fetch() takes its options as keywords: write fetch(url, **options)")
    if not (isinstance(method, str) and TOKEN.fullmatch(method)):
        raise TypeError(f"{method!r} is not a valid HTTP method")
    return method.upper()
