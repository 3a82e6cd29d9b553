"""`fetch`, on aiohttp."""

import reprlib
from ssl import SSLContext

from yarl import URL

from jsloop.host import Promise, current
from jsloop.platform.abort import AbortSignal, require_signal
from jsloop.platform.fetching.headers import Headers, HeadersInit
from jsloop.platform.fetching.outgoing import Outgoing, Redirect, RequestBody
from jsloop.platform.fetching.pool import Pool
from jsloop.platform.fetching.request import Request
from jsloop.platform.fetching.response import Response
from jsloop.platform.fetching.transfer import FetchError, Transfer
from jsloop.platform.fetching.urls import is_data, read_data

__all__ = ["FetchError", "Headers", "Request", "Response", "fetch"]


def fetch(
    url: str | URL | Request,
    method: str | None = None,
    headers: HeadersInit = None,
    body: RequestBody = None,
    signal: AbortSignal | None = None,
    *,
    redirect: Redirect | None = None,
    ssl: SSLContext | None = None,
) -> Promise[Response]:
    """Start a request, and promise its response as soon as the headers are in.

    Any HTTP status is a response. A network failure rejects with `FetchError`, an abort with
    the signal's reason, and a wrong argument with `TypeError`.
    """
    scheduler = current()
    try:
        if not (ssl is None or isinstance(ssl, SSLContext)):
            raise TypeError(f"ssl must be an ssl.SSLContext, not {ssl!r}")
        if signal is not None:
            require_signal("fetch", signal)
        if isinstance(url, Request) or is_data(str(url)):
            given = Request(url, method, headers, body, signal, redirect=redirect)
            if is_data(given.url):
                return _fetch_data(given)
            url, method, headers, body = given.url, given.method, given.headers, given._content
            signal, redirect = given.signal, given.redirect
        request = Outgoing(str(url), method, headers, body, redirect)
    except (TypeError, ValueError) as error:
        return Promise.reject(error)
    if signal is not None and signal.aborted:
        return Promise.reject(signal.reason)
    transfer = Transfer(scheduler, request, signal)

    async def exchange() -> Response:
        transfer.receive(await scheduler.service(Pool).send(request, ssl))
        return Response._received(request, transfer)

    return transfer.step(exchange)


def _fetch_data(request: Request) -> Promise[Response]:
    if request.signal.aborted:
        return Promise.reject(request.signal.reason)
    url = request.url.partition("#")[0]
    try:
        content_type, content = read_data(url)
    except ValueError as error:
        raise FetchError(f"fetch failed: {reprlib.repr(url)}: {error}") from error
    body = None if request.method == "HEAD" else content
    response = Response(body, 200, "OK", {"Content-Type": content_type})
    response.url = url
    return Promise.resolve(response)
