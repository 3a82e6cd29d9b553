from jsloop import fs, set_immediate, set_timeout


def on_read(error, data):
    print("file read")
    set_timeout(lambda: print("timer"), 0)
    set_immediate(lambda: print("immediate"))


fs.read_file(__file__, on_read)
print("end")
