import copy

from hypothesis import given, settings
from hypothesis import strategies as st

from jsloop.workers.descriptors import nameless_file
from jsloop.workers.duplex import BLOCK, PAYLOAD, Duplex

sizes = st.sampled_from([1, 100, PAYLOAD - 1, PAYLOAD, PAYLOAD + 1, 5 * PAYLOAD, 40 * PAYLOAD])
steps = st.tuples(st.sampled_from(["write", "read", "move"]), st.sampled_from([0, 1]), sizes)


def ends():
    file = nameless_file()
    return [Duplex(file, 0), Duplex(file, 1)]


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.lists(steps, max_size=30), st.randoms(use_true_random=True))
def test_each_side_reads_what_the_other_wrote(steps, chance):
    sides, unread = ends(), [b"", b""]
    for action, side, size in steps:
        if action == "write":
            sides[side].write(data := chance.randbytes(size))
            unread[1 - side] += data
        elif action == "move":
            sides[side] = copy.copy(sides[side])
        else:
            assert sides[side].read(min(size, sides[side].unread())) == unread[side][:size]
            unread[side] = unread[side][size:]
    assert [side.read(side.unread()) for side in sides] == unread


def test_memory_follows_the_backlog_and_not_the_total():
    writer, reader = ends()
    for _ in range(2000):
        writer.write(bytes(50_000))
        reader.read(reader.unread())
    assert len(writer._map) < 10 * BLOCK
