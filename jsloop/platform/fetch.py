"""`fetch`, on aiohttp."""

from __future__ import annotations

from ssl import SSLContext

from yarl import URL

from jsloop.host import Promise, current
from jsloop.platform.abort import AbortSignal, require_signal
from jsloop.platform.fetching.headers import Headers, HeadersInit
from jsloop.platform.fetching.pool import Pool
from jsloop.platform.fetching.request import Redirect, Request, RequestBody
from jsloop.platform.fetching.response import Response
from jsloop.platform.fetching.transfer import FetchError, Transfer

__all__ = ["FetchError", "Headers", "Response", "fetch"]


def fetch(
    url: str | URL,
    method: str = "GET",
    headers: HeadersInit = None,
    body: RequestBody = None,
    signal: AbortSignal | None = None,
    *,
    redirect: Redirect = "follow",
    ssl: SSLContext | None = None,
) -> Promise[Response]:
    """Start a request, and promise its response as soon as the headers are in.

    Any HTTP status is a response. A network failure rejects with `FetchError`, an abort with
    the signal's reason, and a wrong argument with `TypeError`.
    """
    scheduler = current()
    try:
        request = Request(url, method, headers, body, redirect)
        if not (ssl is None or isinstance(ssl, SSLContext)):
            raise TypeError(f"ssl must be an ssl.SSLContext, not {ssl!r}")
        if signal is not None and require_signal("fetch", signal).aborted:
            return Promise.reject(signal.reason)
    except (TypeError, ValueError) as error:
        return Promise.reject(error)
    transfer = Transfer(scheduler, f"{request.method} {request.address.label}", signal)

    async def exchange() -> Response:
        transfer.receive(await scheduler.service(Pool).send(request, ssl))
        return Response._received(request, transfer)

    return transfer.step(exchange)
