"""One loop's connections: aiohttp's session, opened at first use and closed with the loop."""

import asyncio
import atexit
import functools
import weakref
from ssl import SSLContext

import aiohttp

from jsloop.host import at_shutdown, host_of
from jsloop.kernel import Hold, Scheduler
from jsloop.platform.fetching.connection import Connector, descriptor_limit
from jsloop.platform.fetching.outgoing import Outgoing

KEEP_ALIVE = 4  # seconds, as in Node: just under the five after which many servers hang up
MOST_REDIRECTS = 20
# Requests to one origin that await their headers; more wait for a turn. aiohttp's own limit
# would also count responses that nobody reads, and enough of those would stall every request.
MOST_UNANSWERED = 256

_REDIRECTS = (301, 302, 303, 307, 308)
_open_pools: weakref.WeakSet[Pool] = weakref.WeakSet()


class Pool:
    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._session: aiohttp.ClientSession | None = None
        self._turns = functools.lru_cache(1024)(
            lambda origin: asyncio.Semaphore(_most_unanswered())
        )
        self._arriving: weakref.WeakSet[aiohttp.ClientResponse] = weakref.WeakSet()
        # On the instance, since a loop that is not ours has no other way to tell of its end.
        self._close_loop = scheduler.loop.close
        vars(scheduler.loop)["close"] = self._close_with_loop

    async def send(self, request: Outgoing, ssl: SSLContext | None) -> aiohttp.ClientResponse:
        """The response to `request`, or to the request that its redirects have turned it into."""
        reply = await self._send_once(request, ssl)
        while True:
            location = reply.headers.get("Location") if reply.status in _REDIRECTS else None
            if location is None or request.redirect == "manual":
                if not reply.closed:
                    self._arriving.add(reply)
                return reply
            reply.release()
            if request.redirect == "error":
                raise TypeError("the server redirected, and redirect='error' was given")
            if request.redirects == MOST_REDIRECTS:
                raise TypeError(f"more than {MOST_REDIRECTS} redirects")
            request.follow(reply.status, location)
            is_real = is_real_work(self._scheduler, request)
            with Hold(self._scheduler, "redirect", request.address.label, in_flight=is_real):
                reply = await self._send_once(request, ssl)

    async def _send_once(self, request: Outgoing, ssl: SSLContext | None) -> aiohttp.ClientResponse:
        # aiohttp would give a content type to any body, where the web gives one only to a form.
        is_untyped = request.method != "GET" and not isinstance(request.body, aiohttp.FormData)
        async with self._turns(request.address.origin):
            return await (self._session or self._open()).request(
                request.method,
                request.address.url,
                headers=request.headers._joined() if request.headers._lines else None,
                data=request.payload(),
                skip_auto_headers=("Content-Type",) if is_untyped else None,
                allow_redirects=False,
                ssl=ssl or True,
            )

    def _open(self) -> aiohttp.ClientSession:
        self._session = aiohttp.ClientSession(
            connector=Connector(limit=0, keepalive_timeout=KEEP_ALIVE),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(),  # none: a signal sets one, and a stream may last
            max_line_size=1 << 16,
            max_field_size=1 << 16,  # real sites send policies and cookies past aiohttp's 8 KB
            max_headers=1000,
            auto_decompress=False,
        )
        self._session._retry_connection = False  # the server may have acted on the first
        at_shutdown(self._scheduler, self._close)
        _open_pools.add(self)
        return self._session

    async def _close(self) -> None:
        session, self._session = self._session, None
        for reply in list(self._arriving):
            if not reply.closed:
                reply.close()
        if session is not None:
            await session.close()

    def _close_with_loop(self) -> None:
        """For a loop that is closed by hand, with no runner to shut it down first."""
        loop = self._scheduler.loop
        if self._session is not None and not (loop.is_running() or asyncio._get_running_loop()):
            self._scheduler.is_closing = True
            self._scheduler.drop_everything()
            loop.run_until_complete(self._close())
        self._close_loop()


def is_real_work(scheduler: Scheduler, request: Outgoing) -> bool:
    """A server on this same loop runs on its virtual time, which must not wait for it."""
    url = request.address.url
    return not (scheduler.is_virtual and host_of(scheduler).connections.serves(url.host, url.port))


def _most_unanswered() -> int:
    return min(MOST_UNANSWERED, descriptor_limit() // 4)


@atexit.register
def _leave_to_the_system() -> None:
    """A loop may never be closed at all. Its sockets go with the process, and need no warning."""
    for pool in _open_pools:
        if pool._session is not None:
            pool._session.detach()
