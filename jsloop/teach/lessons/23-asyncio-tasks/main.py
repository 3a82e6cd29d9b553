import asyncio

from jsloop import async_function, queue_microtask


async def work(name):
    print(name, "starts")


forgotten = work("forgotten")
task = asyncio.create_task(work("asyncio task"))
queue_microtask(lambda: print("microtask"))
async_function(work)("async function")
print("end")
forgotten.close()  # or Python warns of it
