from _server import serve
from jsloop import AbortSignal, Promise, fetch


async def main(url):
    def get(path, timeout):
        signal = AbortSignal.timeout(timeout)
        return fetch(url + path, signal=signal)

    requests = [
        get("/slow", 200),
        get("/user", 60_000),
        get("/missing", 60_000),
    ]
    print("requests started")
    results = await Promise.all_settled(requests)
    for result in results:
        if result.status == "fulfilled":
            print("answered:", result.value.status)
    for result in results:
        if result.status == "rejected":
            name = type(result.reason).__name__
            print("failed:", name)


serve(main)
