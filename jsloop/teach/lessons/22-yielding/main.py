from jsloop import Promise, async_function, scheduler


@async_function
async def job():
    print("job begins")
    await Promise.resolve()
    print("job after promise")
    await scheduler.yield_()
    print("job after yield")


scheduler.post_task(lambda: print("ordinary"))
scheduler.post_task(
    lambda: print("urgent"), priority="user-blocking"
)
job()
