import asyncio

from jsloop import (
    Promise,
    async_function,
    queue_microtask,
)


async def helper():
    pass


def microtask(n):
    print("microtask", n)
    if n < 3:
        queue_microtask(microtask, n + 1)


@async_function
async def main():
    await helper()
    print("after coroutine")
    await Promise.resolve()
    print("after promise")
    await asyncio.sleep(0)
    print("after sleep")


queue_microtask(microtask, 1)
main()
