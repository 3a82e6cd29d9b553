from jsloop import set_timeout

print("start")
set_timeout(lambda: print("2 s timer"), 2000)
set_timeout(lambda: print("0 ms timer"), 0)
print("end")
