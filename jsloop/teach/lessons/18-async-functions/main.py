from jsloop import Promise, async_function, set_timeout


@async_function
async def work(name):
    print(name, "starts")
    await Promise.resolve()
    print(name, "resumes")


set_timeout(lambda: print("timer"), 0)
work("tea")
work("toast")
print("end")
