from jsloop import (
    Promise,
    async_function,
    queue_microtask,
)


def count(n):
    print("round", n)
    if n < 3:
        queue_microtask(count, n + 1)


@async_function
async def promised():
    return Promise.resolve(1)


@async_function
async def awaited():
    return await Promise.resolve(1)


@async_function
async def plain():
    return 1


queue_microtask(count, 1)
promised().then(lambda: print("promised"))
awaited().then(lambda: print("awaited"))
plain().then(lambda: print("plain"))
