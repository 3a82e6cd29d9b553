import collections
import dataclasses
import datetime
import threading

import numpy
import pytest

from jsloop import DataCloneError, MessageChannel, Promise, SharedArrayBuffer, structured_clone


@pytest.mark.parametrize(
    "value",
    [
        None,
        10**40,
        "naïve \ud800",
        b"x" * 300_000,
        {"a": [1, (2.5, {3})], 4: frozenset("ab")},
        datetime.datetime(2020, 2, 29, tzinfo=datetime.UTC),
        collections.defaultdict(list, a=[1]),
        memoryview(b"abcdefgh").cast("i"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_clone_is_equal_and_of_the_same_type(value):
    clone = structured_clone(value)
    assert (clone, type(clone)) == (value, type(value))


def test_cycles_and_shared_parts_keep_their_shape():
    part = [1]
    value = {"a": part, "b": part}
    value["self"] = value
    clone = structured_clone(value)
    assert clone["self"] is clone is not value
    assert clone["a"] is clone["b"] is not part


def test_an_instance_of_a_local_class_keeps_that_class():
    @dataclasses.dataclass
    class Point:
        x: int

    assert structured_clone([Point(1)]) == [Point(1)]


@pytest.mark.parametrize("order", "CF")
def test_an_array_is_copied_and_stays_writable(order):
    array = numpy.arange(100_000).reshape((100, 1000), order=order)
    clone = structured_clone(array)
    clone += 1
    assert (clone == array + 1).all()


def test_an_error_with_its_own_constructor_survives():
    class HttpError(OSError):
        def __init__(self, status, url):
            super().__init__(f"{status} from {url}")
            self.status = status

    clone = structured_clone(HttpError(404, "/a"))
    assert (type(clone), str(clone), clone.status) == (HttpError, "404 from /a", 404)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: lambda: 1, "lambda"),
        (threading.Lock, "lock"),
        (lambda: (n for n in ()), "generator"),
        (Promise.resolve, "await it"),
        (lambda: MessageChannel().port1, r"transfer=\[port\]"),
    ],
)
def test_what_cannot_be_cloned_is_refused_with_the_cause(run, make, cause):
    def main():
        with pytest.raises(DataCloneError, match=cause):
            structured_clone({"deep": [make()]})
        return structured_clone(["next"])

    assert run(main) == ["next"]


def test_nesting_too_deep_is_refused():
    value = []
    for _ in range(1_000_000):
        value = [value]
    with pytest.raises(DataCloneError, match="nested too deeply"):
        structured_clone(value)


@pytest.mark.parametrize("size", [3, 300_000])
def test_a_transferred_bytearray_is_left_empty(size):
    buffer = bytearray(b"x" * size)
    assert structured_clone({"data": buffer}, transfer=[buffer]) == {"data": b"x" * size}
    assert buffer == b""


def test_a_failed_clone_transfers_nothing(run):
    def main():
        buffer, port = bytearray(b"abc"), MessageChannel().port1
        with pytest.raises(DataCloneError):
            structured_clone([buffer, port, threading.Lock()], transfer=[buffer, port])
        return buffer, repr(port)

    assert run(main) == (b"abc", "<MessagePort open>")


def test_a_bad_transfer_list_is_refused():
    buffer = bytearray(1)
    with pytest.raises(DataCloneError, match="twice"):
        structured_clone(1, transfer=[buffer, buffer])
    with pytest.raises(DataCloneError, match="no dict"):
        structured_clone(1, transfer=[{}])
    with pytest.raises(TypeError, match="must be a list"):
        structured_clone(1, transfer=buffer)


def test_a_clone_of_shared_memory_is_the_same_memory():
    shared = SharedArrayBuffer(3)
    structured_clone({"memory": shared})["memory"].buffer[1] = 7
    assert bytes(shared.buffer) == b"\0\7\0"


def test_shared_memory_may_be_empty_but_not_negative():
    assert structured_clone(SharedArrayBuffer(0)).byte_length == 0
    with pytest.raises(ValueError, match="negative"):
        SharedArrayBuffer(-1)


@pytest.mark.parametrize("slots", [False, True])
@pytest.mark.parametrize("frozen", [False, True])
def test_a_dataclass_exception_keeps_its_fields(slots, frozen):
    @dataclasses.dataclass(slots=slots, frozen=frozen)
    class StatusError(Exception):
        code: int

    assert structured_clone(StatusError(code=404)).code == 404


def test_an_exception_keeps_its_causes_even_in_a_cycle():
    outer, inner = ValueError("outer"), OSError(2, "inner", "file")
    outer.__cause__, inner.__cause__ = inner, outer
    clone = structured_clone(outer)
    assert (type(clone.__cause__), clone.__cause__.filename) == (FileNotFoundError, "file")
    assert clone.__cause__.__cause__ is clone


def test_a_cause_that_cannot_be_cloned_goes_as_text():
    error, buffer = ValueError("outer"), bytearray(b"abc")
    error.__cause__ = KeyError(threading.Lock())
    clone, moved = structured_clone((error, buffer), transfer=iter([buffer]))
    assert (clone.args, moved, buffer) == (("outer",), b"abc", b"")
    assert "KeyError: <unlocked _thread.lock" in str(clone.__cause__)


@pytest.mark.parametrize("dtype", [">i4", "S3"])
def test_a_view_that_python_cannot_rebuild_is_refused(dtype):
    with pytest.raises(DataCloneError, match="send the array"):
        structured_clone(memoryview(numpy.zeros(2, dtype)))


def test_a_view_of_shared_memory_stays_shared_or_is_refused():
    shared = SharedArrayBuffer(8)
    whole, part = structured_clone([shared.buffer, shared.buffer[2:6].cast("H")])
    whole[0], part[1] = 7, 0x0909
    assert (list(shared.buffer), part.shape) == ([7, 0, 0, 0, 9, 9, 0, 0], (2,))
    assert whole.obj is part.obj  # so that many views take few descriptors
    for view in (shared.buffer[::2], shared.buffer.toreadonly()):
        with pytest.raises(DataCloneError, match="send the SharedArrayBuffer"):
            structured_clone(view)


@pytest.mark.parametrize(
    "view",
    [
        lambda buffer: numpy.frombuffer(buffer, "i4"),
        lambda buffer: numpy.frombuffer(buffer[8:], ">i4").reshape(2, 5).T[::-2],
        lambda buffer: numpy.ndarray((2,), "f8", buffer, 16),
        lambda buffer: numpy.lib.stride_tricks.as_strided(numpy.asarray(buffer), (3,), (5,)),
    ],
)
def test_a_numpy_array_over_shared_memory_stays_shared(view):
    array = view(SharedArrayBuffer(48).buffer)
    clone = structured_clone(structured_clone(array))
    clone[...] = numpy.arange(1, array.size + 1).reshape(array.shape)
    assert (clone.dtype, list(array.flat)) == (array.dtype, list(range(1, array.size + 1)))


def test_other_arrays_are_copied_and_a_subclass_over_shared_memory_is_refused():
    array = numpy.frombuffer(SharedArrayBuffer(2).buffer.toreadonly(), "u1")
    assert not structured_clone(array).flags.writeable
    copy = array.copy()
    structured_clone(copy)[0] = 7
    assert not copy.any()
    with pytest.raises(DataCloneError, match="recarray over a SharedArrayBuffer"):
        structured_clone(array.view(numpy.recarray))
