import asyncio
import contextlib
import gc
import json
import os
import socket
import ssl
import struct
from urllib.parse import urlencode

import aiohttp
import pytest

from jsloop import FetchError, Headers, Promise, Response, fetch, set_timeout
from jsloop.platform.fetching.outgoing import Outgoing

from support import in_both_modes


async def echo(url, **options):
    return await (await fetch(url, **options)).json()


def redirect(site, to, code=302):
    return f"{site.url}/redirect?{urlencode({'to': to, 'code': code})}"


def mirror(site, body, *headers):
    return fetch(f"{site.url}/raw?{urlencode({'headers': json.dumps(headers)})}", "POST", body=body)


@contextlib.asynccontextmanager
async def answered_by_hand(head):
    """A response that begins with `head`, and the writer for the rest of it."""
    writers = []

    async def answer(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writers.append(writer)
        writer.write(b"HTTP/1.1 200 OK\r\n" + head)

    async with await asyncio.start_server(answer, "127.0.0.1", 0) as server:
        response = await fetch(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}")
        with contextlib.closing(writers[0]):
            yield response, writers[0]


@in_both_modes
def test_fetch_returns_at_once_and_keeps_the_program_alive(run, site, log, mode):
    def main():
        fetch(f"{site.url}/echo").then(Response.json).then(lambda seen: log(seen["method"]))
        log("returned")

    run(main, mode=mode)
    assert log == ["returned", "GET"]


@pytest.mark.parametrize(
    ("code", "ok"), [(200, True), (204, True), (304, False), (404, False), (500, False)]
)
def test_any_status_is_a_response(run, site, code, ok):
    async def main():
        response = await fetch(f"{site.url}/status?code={code}#part")
        return response.status, response.ok, response.url, await response.text()

    assert run(main) == (code, ok, f"{site.url}/status?code={code}", "")


def test_a_refused_connection_rejects_and_names_the_cause(run):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unheard.getsockname()[1]}/page"
        with pytest.raises(FetchError, match=f"fetch failed: GET {url}: ") as caught:
            run(fetch, f"{url}?token=secret")
    assert isinstance(caught.value, TypeError)
    assert isinstance(caught.value.cause, aiohttp.ClientConnectorError)
    assert "secret" not in str(caught.value)


def test_a_body_that_is_cut_short_rejects(run, site):
    with pytest.raises(FetchError, match="not completed"):
        run(lambda: fetch(f"{site.url}/cut").then(Response.text))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"url": "/relative"}, "starts with http"),
        ({"url": "file:///nothing"}, "starts with http"),
        ({"url": "http://[broken"}, "needs a valid URL"),
        ({"method": {"method": "POST"}}, "as keywords"),
        ({"method": "GET /x"}, "not a valid HTTP method"),
        ({"body": "text"}, "GET request cannot have a body"),
        ({"method": "POST", "body": {"a": 1}}, "json.dumps"),
        ({"headers": {"X-Name": "a\r\nX-Other: b"}}, "line break"),
        ({"headers": {"Bad name": "a"}}, "not a valid header name"),
        ({"headers": {"X-Name": None}}, "must be text"),
        ({"method": "PUT", "body": "é", "headers": {"Content-Length": 1}}, "has 2 bytes"),
        ({"redirect": "never"}, "redirect must be"),
        ({"signal": 5}, "needs an AbortSignal"),
        ({"ssl": False}, "SSLContext"),
    ],
)
def test_a_wrong_argument_rejects_and_does_not_raise(run, site, options, message):
    error = run(lambda: fetch(**{"url": site.url, **options}).catch(lambda error: error))
    assert type(error) is TypeError
    assert message in str(error)


def test_credentials_in_the_url_are_refused_and_not_shown(run, site):
    with pytest.raises(TypeError, match="Authorization header") as caught:
        run(fetch, site.url.replace("//", "//me:secret@"))
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize(
    ("written", "sent"),
    [
        ("/a/../echo/%41/./b", "/echo/%41/b"),
        ("/echo/é x?q=é", "/echo/%C3%A9%20x?q=%C3%A9"),
        ("/echo/a|b[1]?q=a b&ids[]=1+2#part", "/echo/a|b[1]?q=a%20b&ids[]=1+2"),
        ("/echo/a%2Fb%7E é?sig=a%2Fb%3D%3A", "/echo/a%2Fb%7E%20%C3%A9?sig=a%2Fb%3D%3A"),
    ],
)
def test_escapes_are_added_where_needed_and_never_undone(run, site, written, sent):
    assert run(echo, site.url + written)["target"] == sent
    assert run(echo, redirect(site, sent))["target"] == sent


def test_the_content_type_follows_the_body(run, site):
    async def sent(body, **options):
        seen = await echo(f"{site.url}/echo", method="post", body=body, **options)
        return seen["body"], seen["headers"].get("content-type")

    async def main():
        assert await sent("é") == ("é", "text/plain;charset=UTF-8")
        assert await sent("1", headers={"content-type": "a/b"}) == ("1", "a/b")
        assert await sent(b"raw") == ("raw", None)
        assert await sent(None) == ("", None)
        form = aiohttp.FormData({"a": "1"})
        assert await sent(form) == ("a=1", "application/x-www-form-urlencoded")

    run(main)


def test_arguments_are_copied_at_the_call(run, site):
    async def main():
        body, headers = bytearray(b"before"), Headers({"X-When": "before"})
        pending = fetch(f"{site.url}/echo", "PUT", headers, body)
        body[:], headers["X-When"] = b"after!", "after"
        return await (await pending).json()

    seen = run(main)
    assert (seen["body"], seen["headers"]["x-when"]) == ("before", "before")


def test_a_request_body_may_be_a_stream(run, site):
    async def parts():
        for part in (b"one ", b"two"):
            await asyncio.sleep(0)
            yield part

    assert run(echo(f"{site.url}/echo", method="POST", body=parts()))["body"] == "one two"


def test_an_error_in_the_requests_stream_is_named(run, site):
    async def parts():
        yield b"one"
        raise KeyError("mine")

    with pytest.raises(FetchError, match=r"KeyError..mine"):
        run(lambda: fetch(f"{site.url}/echo", "POST", body=parts()))


@pytest.mark.parametrize("headers", [[], [("Content-Encoding", "gzip")]])
def test_large_bodies_cross_intact(run, site, headers):
    body = os.urandom(1000) * 5000

    async def main():
        whole = await (await mirror(site, body, *headers)).bytes()
        chunks = [chunk async for chunk in (await mirror(site, body, *headers)).body]
        return whole == body, b"".join(chunks) == body, len(chunks) > 1

    assert run(main) == (True, True, True)


def test_text_is_utf8_without_its_bom(run, site):
    async def main():
        text = await (await mirror(site, b"\xef\xbb\xbf\xc3\xa9\r\n\xff")).text()
        return text, await (await mirror(site, b'\xef\xbb\xbf{"a": 1}')).json()

    assert run(main) == ("é\r\n\ufffd", {"a": 1})


def test_bad_json_rejects(run, site):
    with pytest.raises(json.JSONDecodeError):
        run(lambda: mirror(site, "<html>").then(Response.json))


def test_a_body_is_read_once(run, site):
    async def main():
        response = await mirror(site, "once")
        assert not response.body_used
        assert (await response.text(), response.body_used) == ("once", True)
        with pytest.raises(TypeError, match="read already"):
            await response.json()
        with pytest.raises(TypeError, match="read already"):
            aiter(response.body)

    run(main)


def test_a_reader_gives_chunks_in_order_and_then_done(run, site):
    body = os.urandom(2_000_000)

    async def main():
        reader = (await mirror(site, body)).body.get_reader()
        results = []
        while not (results and results[-1].done):
            results += await Promise.all([reader.read() for _ in range(20)])
        return results

    results = run(main)
    assert b"".join(value for done, value in results if not done) == body
    assert results[-1] == (True, None)


def test_repeated_response_headers_are_joined_and_no_cookie_is_kept(run, site):
    lines = [("X-Tag", "a"), ("x-tag", "b"), ("Set-Cookie", "a=1"), ("Set-Cookie", "b=2")]

    async def main():
        headers = (await mirror(site, "", *lines)).headers
        assert (headers.get("X-TAG"), headers.get("absent")) == ("a, b", None)
        assert headers.get_set_cookie() == ["a=1", "b=2"]
        assert "cookie" not in (await echo(f"{site.url}/echo"))["headers"]

    run(main)


@pytest.mark.parametrize(
    ("code", "method", "becomes"),
    [
        (301, "POST", "GET"),
        (302, "POST", "GET"),
        (302, "PUT", "PUT"),
        (303, "PUT", "GET"),
        (307, "POST", "POST"),
        (308, "POST", "POST"),
    ],
)
def test_a_redirect_keeps_or_drops_the_body_by_its_status(run, site, code, method, becomes):
    async def main():
        response = await fetch(redirect(site, "/echo", code), method, body="x" * 100_000)
        assert (response.redirected, response.url) == (True, f"{site.url}/echo")
        return await response.json()

    seen = run(main)
    kept = becomes != "GET"
    assert (seen["method"], seen["size"]) == (becomes, 100_000 * kept)
    assert ("content-type" in seen["headers"]) == kept


def test_credentials_follow_a_redirect_only_within_the_origin(run, site):
    secrets = {"authorization": "a", "cookie": "b=1", "proxy-authorization": "c"}

    def arriving(to):
        seen = run(echo(redirect(site, to), headers={**secrets, "x-plain": "d"}))["headers"]
        return seen.keys() & {*secrets, "x-plain"}

    assert arriving(f"{site.url}/echo") == {*secrets, "x-plain"}
    assert arriving(f"{site.other_url}/echo") == {"x-plain"}
    assert arriving(f"{site.other_url}/redirect?to={site.url}/echo") == {"x-plain"}


def test_redirects_can_be_left_alone_or_refused(run, site):
    response = run(lambda: fetch(redirect(site, "/echo"), redirect="manual"))
    assert (response.status, response.headers["location"]) == (302, "/echo")
    with pytest.raises(FetchError, match="redirect='error'"):
        run(lambda: fetch(redirect(site, "/echo"), redirect="error"))


def test_a_redirect_that_cannot_be_followed_rejects(run, site):
    async def parts():
        yield b"gone"

    with pytest.raises(FetchError, match="more than 20 redirects"):
        run(fetch, f"{site.url}/loop")
    with pytest.raises(FetchError, match="starts with http"):
        run(fetch, redirect(site, "file:///nothing"))
    with pytest.raises(FetchError, match="used up"):
        run(lambda: fetch(redirect(site, "/echo", 307), "POST", body=parts()))


def test_certificates_are_checked(run, site):
    assert run(echo(f"{site.secure_url}/echo", ssl=site.trust))["method"] == "GET"
    with pytest.raises(FetchError) as caught:
        run(fetch, f"{site.secure_url}/echo")
    assert isinstance(caught.value.cause, ssl.SSLCertVerificationError)


def test_a_made_up_response_reads_like_a_real_one(run, log):
    async def main():
        response = Response('{"a": 1}', status=404, headers={"X-Id": 7})
        set_timeout(log, 0, "timer")
        log((response.ok, response.headers["x-id"], await response.json()))
        log([chunk async for chunk in Response(b"ab").body])

    run(main)
    assert log == [(False, "7", {"a": 1}), [b"ab"], "timer"]
    with pytest.raises(ValueError, match="from 200 to 599"):
        Response(status=99)


def test_headers_have_the_webs_methods_and_are_a_mapping(log):
    headers = Headers([("B", "1"), ("a", " 2 ")])
    headers.append("b", "3")
    assert dict(headers.entries()) == {"a": "2", "b": "1, 3"}
    headers.set("B", "4")
    headers.delete("A")
    headers.delete("absent")
    headers.for_each(lambda value, name: log((name, value)))
    assert (log, headers.has("b"), "A" in headers, len(headers)) == ([("b", "4")], True, False, 1)


def test_a_malformed_chunk_rejects_a_waiting_read(run):
    async def main():
        async with answered_by_hand(b"Transfer-Encoding: chunked\r\n\r\n") as (response, writer):
            text = response.text()
            writer.write(b"3\r\nabc\r\nzz\r\n")
            await text

    with pytest.raises(FetchError):
        run(main)


def test_a_reset_during_a_read_is_reported_only_as_its_rejection(run, caplog):
    async def main():
        async with answered_by_hand(b"Content-Length: 9\r\n\r\n") as (response, writer):
            text = response.text()
            at_once = struct.pack("ii", 1, 0)
            writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, at_once)
            writer.transport.abort()
            return await text.catch(type)

    assert run(main) is FetchError
    gc.collect()
    assert not caplog.records


def test_a_body_may_end_with_its_connection(run):
    async def main():
        async with answered_by_hand(b"\r\n") as (response, writer):
            text = response.text()
            writer.write(b"all")
        return await text

    assert run(main) == "all"


def test_received_headers_are_latin1(run):
    async def main():
        head = b"A: caf\xe9\r\nB: \xc3\xa9\r\nContent-Length: 0\r\n\r\n"
        async with answered_by_hand(head) as (response, _):
            return response.headers["a"], response.headers["b"]

    assert run(main) == ("café", "Ã©")


def test_a_response_may_have_many_headers(run, site):
    response = run(lambda: mirror(site, "", *[("a", "1")] * 150))
    assert response.headers["a"].count("1") == 150


@pytest.mark.parametrize(
    ("to", "target"),
    [("y?a=/b", "/redirect/%41//y?a=/b"), ("../y//z", "/redirect/%41/y//z"), ("/a//b", "/a//b")],
)
def test_a_relative_redirect_keeps_empty_segments_and_escapes(site, to, target):
    request = Outgoing(f"{site.url}/redirect/%41//x?from=/here", "GET", None, None, "follow")
    request.follow(302, to)
    assert request.address.text == site.url + target


def test_a_range_is_asked_for_uncompressed(run, site):
    seen = run(echo(f"{site.url}/echo", headers={"range": "bytes=0-1"}))
    assert seen["headers"]["accept-encoding"] == "identity"


@pytest.mark.parametrize(("method", "code"), [("GET", 204), ("GET", 304), ("HEAD", 200)])
def test_a_response_without_a_body_reads_as_empty_every_time(run, site, method, code):
    async def main():
        response = await fetch(f"{site.url}/status?code={code}", method)
        return response.body, await response.text(), await response.text(), response.body_used

    assert run(main) == (None, "", "", False)


def test_a_loop_goes_on_where_a_reader_stopped(run):
    async def main():
        async with answered_by_hand(b"Content-Length: 2\r\n\r\na") as (response, writer):
            reader = response.body.get_reader()
            first = await reader.read()
            reader.release_lock()
            with pytest.raises(TypeError, match="read already"):
                await response.text()
            writer.write(b"b")
            return first.value, [chunk async for chunk in response.body]

    assert run(main) == (b"a", [b"b"])


def test_a_requests_stream_may_give_text_but_nothing_else(run, site):
    async def parts(last):
        yield "é"
        yield last

    assert run(echo(f"{site.url}/echo", method="POST", body=parts(b"!")))["body"] == "é!"
    with pytest.raises(FetchError, match="text or bytes, not int"):
        run(lambda: fetch(f"{site.url}/echo", "POST", body=parts(5)))


@pytest.mark.parametrize("query", ["", "&gzip"])
def test_a_slow_reader_gets_the_whole_body_from_a_server_that_hangs_up(run, site, query):
    async def main():
        response = await fetch(f"{site.secure_url}/last?size=3000000{query}", ssl=site.trust)
        return sum([await asyncio.sleep(0.005, len(chunk)) async for chunk in response.body])

    assert run(main) == 3_000_000
