"""A value on its way: a pickle, beside the things that cannot be bytes, such as ports."""

import mmap
import pickle
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from contextvars import ContextVar
from typing import Any, Protocol

from jsloop.workers.descriptors import Descriptor, allowance, nameless_file

PROTOCOL = 5  # hands large buffers to the file as they are, without a copy
LARGE = 256 * 1024  # bytes from which shared memory is quicker than the wire
HUGE_PAGE = 2 * 1024 * 1024


class DataCloneError(TypeError):
    """A value cannot be copied into a message."""

    name = "DataCloneError"


class Attachment(Protocol):
    def open(self) -> Any:
        """The object that the receiver gets."""


class Attachable:
    """What goes beside a message's pickle, and not into it."""

    __slots__ = ()

    def _attachment(self) -> Attachment:
        raise DataCloneError(f"a {type(self).__name__} cannot be cloned")


class Moved:
    """An attachment that its sender has given up, so that nobody else can close it."""

    def close(self) -> None:
        raise NotImplementedError


class Lost:
    def __init__(self, reason: str) -> None:
        self._reason = reason

    def open(self) -> Any:
        raise DataCloneError(self._reason)


class Parcel:
    __slots__ = ("attachments", "body", "size")

    def __init__(self, body: bytes | Descriptor, size: int, attachments: Sequence[Attachment]):
        self.body = body
        self.size = size
        self.attachments = attachments

    def __len__(self) -> int:
        return self.size

    def __reduce__(self) -> tuple[Any, ...]:
        return _arrived, (self.body, self.size, self.attachments)

    def inline(self) -> Parcel:
        """The same, with its body as bytes and so with a descriptor less."""
        if isinstance(self.body, bytes):
            return self
        return Parcel(_Reader(self.body, self.size).read(self.size), self.size, self.attachments)


type Packed = bytes | Parcel  # most values need nothing but their pickle

_opened: ContextVar[list[Any]] = ContextVar("jsloop.attachments")


def wrap(chunks: list[Any], attachments: Sequence[Attachment], is_leaving: bool) -> Packed:
    """Copy what a pickler wrote. Until now, its large chunks were the sender's own buffers."""
    if is_leaving and Descriptor.open_count < allowance():
        size = sum(memoryview(chunk).nbytes for chunk in chunks)
        if size >= LARGE:
            with suppress(OSError):  # no descriptor is left, and the wire can carry it too
                memory = nameless_file()
                with open(memory.number, "wb", closefd=False) as file:
                    file.writelines(map(_flat, chunks))
                return Parcel(memory, size, attachments)
    body = b"".join(map(_flat, chunks))
    return Parcel(body, len(body), attachments) if attachments else body


def unpack(packed: Packed, opened: list[Any] | None = None) -> Any:
    """The value. Its attachments are added to `opened`."""
    if not isinstance(packed, Parcel):
        return pickle.loads(packed)
    opened = [] if opened is None else opened
    opened += [attachment.open() for attachment in packed.attachments]
    token = _opened.set(opened)
    try:
        if isinstance(packed.body, bytes):
            return pickle.loads(packed.body)
        return pickle.load(_Reader(packed.body, packed.size))
    finally:
        _opened.reset(token)


def rebuild(packed: Packed, opened: list[Any] | None = None) -> Any:
    """As `unpack`, for a receiver that has to go on whatever the value's own code raises."""
    try:
        return unpack(packed, opened)
    except KeyboardInterrupt:
        raise
    except BaseException as cause:
        discard([packed])
        raise unreadable(cause) from cause


def unreadable(cause: BaseException) -> DataCloneError:
    error = DataCloneError(f"a message arrived that cannot be rebuilt here: {cause!r}")
    error.__cause__ = cause
    return error


def lost(reason: str) -> Parcel:
    """Takes the place of a message that did not make it, so that its receiver gets an error."""
    return Parcel(b"", 0, [Lost(reason)])


def discard(items: Iterable[object]) -> None:
    """For messages that nobody will read: close the ports in them, whose peers are waiting."""
    for parcel in [item for item in items if type(item) is Parcel]:
        for attachment in parcel.attachments:
            if isinstance(attachment, Moved):
                attachment.close()


def attached(index: int) -> Any:
    """Stands in a pickle for an attachment."""
    return _opened.get()[index]


def _flat(chunk: Any) -> Any:
    return chunk.raw() if type(chunk) is pickle.PickleBuffer else chunk


def _arrived(body: bytes | Descriptor, size: int, attachments: Sequence[Attachment]) -> Parcel:
    parcel = Parcel(body, size, attachments)
    is_piling_up = Descriptor.open_count > 2 * allowance()  # and descriptors are scarce
    return parcel.inline() if is_piling_up else parcel


def address_of(buffer: Any) -> int:
    import ctypes

    return ctypes.addressof(ctypes.c_char.from_buffer(buffer))


def _use_huge_pages(view: memoryview) -> None:
    """Filling fresh memory is mostly page faults, and this hint, NumPy's too, spares them."""
    import ctypes

    if sys.platform == "linux":
        address = address_of(view)
        skip = -address % mmap.PAGESIZE
        start, size = ctypes.c_void_p(address + skip), ctypes.c_size_t(len(view) - skip)
        ctypes.CDLL(None).madvise(start, size, mmap.MADV_HUGEPAGE)


class _Reader:
    """Keeps its own position, as other processes may be reading the same descriptor."""

    def __init__(self, memory: Descriptor, size: int) -> None:
        self._rest = memoryview(mmap.mmap(memory.number, size, access=mmap.ACCESS_READ))

    def read(self, size: int) -> bytes:
        part, self._rest = self._rest[:size], self._rest[size:]
        return bytes(part)

    def readinto(self, buffer: Any) -> int:
        view = memoryview(buffer)
        if len(view) >= 2 * HUGE_PAGE:
            _use_huge_pages(view)
        view[:], self._rest = self._rest[: len(view)], self._rest[len(view) :]
        return len(view)

    def readline(self) -> bytes:
        raise pickle.UnpicklingError("a binary pickle has no lines")
