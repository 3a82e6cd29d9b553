def inner():
    print("enter inner")
    print("leave inner")


def outer():
    print("enter outer")
    inner()
    print("leave outer")


outer()
print("end")
