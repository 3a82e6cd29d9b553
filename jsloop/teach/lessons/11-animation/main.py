from jsloop import request_animation_frame

frames = set()
x = 0


def move(timestamp):
    global x
    frames.add(timestamp)
    x += 10
    print(f"frame {len(frames)}: box at {x}")
    if x < 30:
        request_animation_frame(move)


request_animation_frame(move)
request_animation_frame(lambda: print("shadow"))
print("end")
