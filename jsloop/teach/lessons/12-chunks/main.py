from jsloop import request_animation_frame, set_timeout

numbers = [1] * 1_000_000
done = 0


def double(count):
    global done
    chunk = slice(done, done + count)
    numbers[chunk] = [n * 2 for n in numbers[chunk]]
    done += count
    return done < len(numbers)


def by_timer():
    global done
    if double(50_000):
        set_timeout(by_timer, 0)
    else:
        print("timers: last is", numbers[-1])
        done = 0
        request_animation_frame(by_frame)


def by_frame():
    if double(250_000):
        request_animation_frame(by_frame)
    print(f"frames: {done // 10_000}%")


by_timer()
set_timeout(lambda: print(f"other work, {done} done"))
