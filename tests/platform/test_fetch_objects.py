"""`Request`, the clones, `Response.json(value)` and `data:` URLs."""

import asyncio
import gc
import json

import aiohttp
import pytest
from engines import run_on_node

import jsloop
from jsloop import AbortController, FetchError, Promise, Request, Response, fetch

DATA_URLS = [
    "data:,Hello%2C%20W%zz é?q#part", " DATA:Text/HTML; Charset=UTF-8;a=\"b\";a=c;d=e f;g,<p>",
    "data:;charset=x,a", "data:nonsense,a", "data:text/plain;base64,SGk=", "data:; BASE64,S G%0Ak",
    "data:;base64,SGk==", "data:;base64,S", "data:;base64,S*k=", "data:;base64,/w==",
    "data:;base64;a=b,SGk", "data:,", "data:;base64,", "data:;base64,====", "data:no comma",
]  # fmt: skip


@pytest.mark.slow
def test_data_urls_are_read_as_in_node(node):
    source = f"""
        for (const url of {json.dumps(DATA_URLS)}) {{
          const read = fetch(url).then(async it => [
            it.status, it.statusText, it.url, it.headers.get("content-type"),
            [...new Uint8Array(await it.arrayBuffer())],
          ]);
          console.log(JSON.stringify(await read.catch(() => "failed")));
        }}
    """

    async def read(url):
        try:
            it = await fetch(url)
        except FetchError:
            return "failed"
        return [it.status, it.status_text, it.url, it.headers["content-type"], [*await it.bytes()]]

    ours = jsloop.run(lambda: Promise.all(map(read, DATA_URLS)))
    assert ours == list(map(json.loads, run_on_node(node, source, name="main.mjs")))


@pytest.mark.slow
def test_requests_and_clones_behave_as_in_node(node, site, log):
    source = """
        const log = (...values) => console.log(JSON.stringify(values));
        const fails = async call => { try { await call() } catch (e) { return e instanceof TypeError } };
        const first = new Request(url + "/a/../echo#x", { method: "post", body: "é", headers: { A: "1" } });
        const [twin, third] = [first.clone(), first.clone()];
        twin.headers.set("a", "2");
        log(first.url, first.method, [...first.headers], first.redirect, first.signal.aborted);
        const response = await fetch(first), copy = response.clone();
        const seen = await response.json();
        log(seen.method, seen.body, seen.headers.a, first.bodyUsed, twin.bodyUsed, copy.bodyUsed);
        log(copy.url, copy.status, (await copy.json()).size, await twin.text());
        for (const call of [() => fetch(first), () => twin.clone(), () => copy.clone(), () => first.text(),
          () => new Request(third, { method: "GET" }), () => new Request("/path")]) log(await fails(call));
        const other = await (await fetch(third, { method: "PUT", headers: { b: "3" } })).json();
        log(other.method, other.body, "a" in other.headers, other.headers.b);
        const plain = new Request(url + "/echo");
        log((await fetch(plain)).ok, (await fetch(plain)).ok, plain.body, await plain.text());
        const made = Response.json({ a: ["é\\ud800", null] }, { status: 201 });
        log(made.status, [...made.headers], await made.clone().text(), await made.json());
        log([...Response.json(1, { headers: { "Content-Type": "a/b" } }).headers]);
    """  # noqa: E501

    async def fails(call):
        try:
            await Promise.try_(call)
        except TypeError:
            return True

    async def main():
        first = Request(site.url + "/a/../echo#x", "post", {"A": "1"}, "é")
        twin, third = first.clone(), first.clone()
        twin.headers.set("a", "2")
        log(
            [
                first.url,
                first.method,
                [*first.headers.items()],
                first.redirect,
                first.signal.aborted,
            ]
        )
        response = await fetch(first)
        copy = response.clone()
        seen = await response.json()
        used = [first.body_used, twin.body_used, copy.body_used]
        log([seen["method"], seen["body"], seen["headers"]["a"], *used])
        log([copy.url, copy.status, (await copy.json())["size"], await twin.text()])
        for call in (
            lambda: fetch(first), twin.clone, copy.clone, first.text,
            lambda: Request(third, "GET"), lambda: Request("/path"),
        ):  # fmt: skip
            log([await fails(call)])
        other = await (await fetch(third, "PUT", {"b": "3"})).json()
        log([other["method"], other["body"], "a" in other["headers"], other["headers"]["b"]])
        plain = Request(site.url + "/echo")
        log([(await fetch(plain)).ok, (await fetch(plain)).ok, plain.body, await plain.text()])
        made = Response.json({"a": ["é\ud800", None]}, status=201)
        log([made.status, [*made.headers.items()], await made.clone().text(), await made.json()])
        log([[*Response.json(1, headers={"Content-Type": "a/b"}).headers.items()]])

    jsloop.run(main)
    lines = run_on_node(node, f"const url = {site.url!r};{source}", name="main.mjs")
    assert json.loads(json.dumps(log)) == list(map(json.loads, lines))


@pytest.mark.parametrize("query", ["", "&gzip"])
def test_clones_of_a_large_body_are_read_in_any_way_and_at_any_time(run, site, query):
    async def in_chunks(response):
        return b"".join([chunk async for chunk in response.body])

    async def main():
        response = await fetch(f"{site.url}/last?size=3000000{query}")
        chunked, late, cancelled, _ = (response.clone() for _ in range(4))
        await cancelled.body.read()
        waiting = cancelled.body.read()
        cancelled.body.cancel()
        del _
        bodies = await Promise.all([response.bytes(), in_chunks(chunked), waiting])
        assert (await cancelled.body.read()).done
        return [*bodies[:2], await late.bytes()]

    assert run(main) == [bytes(3_000_000)] * 3


def test_the_connection_lasts_until_the_last_clone_is_given_up(run, site):
    async def main():
        response = await fetch(f"{site.url}/endless")
        twin = response.clone()
        await response.body.cancel()
        assert (await twin.body.read()).value == b"first"
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(twin.body.read(), 0.01)
        del twin
        gc.collect()
        return await site.hang_up()

    assert run(main) == "/endless"


def test_a_requests_signal_aborts_every_clone(run, site):
    async def main():
        controller = AbortController()
        response = await fetch(Request(f"{site.url}/endless", signal=controller.signal).clone())
        reads = Promise.all_settled([response.clone().text(), response.text()])
        controller.abort("stop")
        refused = fetch("data:,", signal=controller.signal).catch(str)
        return [each.reason for each in await reads], await refused

    assert run(main) == (["stop", "stop"], "stop")


def test_a_request_takes_any_body_that_fetch_does(run, site):
    async def parts():
        yield "a"
        yield b"b"

    async def main():
        for make in (parts, lambda: Response("ab").body, lambda: aiohttp.FormData({"ab": ""})):
            sent, read = (Request(f"{site.url}/echo", "POST", body=make()) for _ in range(2))
            assert (await fetch(sent).then(Response.json))["body"].startswith("ab")
            assert (await read.text()).startswith("ab")
            assert (sent.body_used, read.body_used) == (True, True)
        with pytest.raises(TypeError, match="async iterable cannot be cloned"):
            Request(site.url, "POST", body=parts()).clone()

    run(main)


def test_a_received_header_can_be_sent_on_unchanged(run, site):
    async def main():
        query = json.dumps([["ETag", "grün"]])
        tag = (await fetch(f"{site.url}/raw?headers={query}")).headers["ETag"]
        return await fetch(f"{site.url}/echo", headers={"a": tag, "b": "grün"}).then(Response.json)

    assert run(main)["headers"].items() >= {("a", "grün"), ("b", "grün")}
