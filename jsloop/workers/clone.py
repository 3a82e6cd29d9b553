"""The structured clone: what a message may hold, and the snapshot that is taken of it."""

import pickle
import reprlib
from collections.abc import Iterable, Mapping
from types import BuiltinMethodType, FunctionType, MethodType, SimpleNamespace
from typing import Any, Self

from jsloop.kernel import BasePromise
from jsloop.workers.definitions import CachedFunction, Recipes, is_importable
from jsloop.workers.exceptions import reduce_error
from jsloop.workers.imports import can_import, reference_to_method
from jsloop.workers.parcels import (
    LARGE,
    PROTOCOL,
    Attachable,
    Attachment,
    DataCloneError,
    Lost,
    Packed,
    attached,
    unpack,
    wrap,
)
from jsloop.workers.shared import mapped_buffers
from jsloop.workers.views import reduce_array, reduce_view

__all__ = ["DataCloneError", "Transferable", "pack", "structured_clone"]


_SCALARS = frozenset({type(None), bool, int, float})


class Transferable(Attachable):
    """What moves to the receiver, and is of no use to the sender afterwards."""

    def _check_transfer(self) -> None:
        raise NotImplementedError

    def _detach(self) -> Attachment:
        raise NotImplementedError


def structured_clone[T](value: T, transfer: Iterable[object] = ()) -> T:
    """A deep copy of `value`, made as for a message. What is in `transfer` moves instead."""
    clone: T = unpack(pack(value, transfer))
    return clone


def pack(
    value: object,
    transfer: Iterable[object] = (),
    is_leaving: bool = False,
    takes_closures: bool = False,
    keeps_causes: bool = True,
) -> Packed:
    """A snapshot of `value`. `is_leaving` says that another process will get it.

    `takes_closures` is for calls and their results, which may hold any function.
    """
    if transfer == () and (type(value) in _SCALARS or (type(value) is str and len(value) < LARGE)):
        return pickle.dumps(value, PROTOCOL)
    try:
        packer = _spare_packers.pop()
    except IndexError:
        packer = _Packer()
    chunks = packer.chunks
    packer.is_leaving = is_leaving
    packer.takes_closures = takes_closures
    packer.keeps_causes = keeps_causes
    if transfer != ():
        packer.move(_checked(transfer))
    try:
        packer.dump(value)
    except MemoryError:
        raise
    except Exception as error:
        if keeps_causes and packer.has_met_a_cause:  # then its text goes in its place
            return pack(value, packer.moving, is_leaving, takes_closures, keeps_causes=False)
        if isinstance(error, DataCloneError):
            raise
        if isinstance(error, RecursionError):
            raise DataCloneError("the value is nested too deeply to be cloned") from None
        if packer.copied:
            raise DataCloneError(
                f"{packer.copied} cannot be copied, because of a value that it uses: {error}. "
                "A function in a module is not copied, but its arguments always are."
            ) from error
        raise DataCloneError(f"the value cannot be cloned: {error}") from error
    packed: Packed = chunks[0]
    if (
        len(chunks) > 1
        or packer.moving
        or packer.attachments
        or packer.copied
        or len(packed) >= LARGE
    ):
        return packer.finish()  # and let it go: its tables have grown, and would stay so
    chunks.clear()
    packer.memo = {}
    _spare_packers.append(packer)
    return packed


class _Packer(pickle.Pickler):
    """The attachments are the transferred ports first, then whatever the pickle meets."""

    is_leaving: bool
    takes_closures: bool
    keeps_causes: bool
    has_met_a_cause = False
    copied = ""  # the name of the first function or class that goes by value

    def __init__(self) -> None:
        self.chunks: list[Any] = []
        self.attachments: list[Attachment] = []
        self.moving: tuple[Any, ...] = ()
        self.ports: dict[Any, int] = {}
        super().__init__(SimpleNamespace(write=self.chunks.append), PROTOCOL)

    def move(self, moving: tuple[Any, ...]) -> None:
        self.moving = moving
        ports = (each for each in moving if isinstance(each, Transferable))
        self.ports = {port: index for index, port in enumerate(ports)}

    def reducer_override(self, value: Any) -> Any:
        kind = type(value)
        if kind is FunctionType or kind is CachedFunction or isinstance(value, type):
            return NotImplemented if is_importable(value) else self._reduce_definition(value)
        if kind in _METHODS and (reference := reference_to_method(value)):
            return reference.__reduce__()
        if not isinstance(value, _SPECIAL):
            if mapped_buffers and (recipe := reduce_array(value)) is not NotImplemented:
                return recipe
            return self._recipes.of_part(value) if self.copied else NotImplemented
        if isinstance(value, Attachable):
            if value in self.ports:
                return attached, (self.ports[value],)
            return self._attach(value._attachment())
        if isinstance(value, BaseException):
            self.has_met_a_cause |= value.__cause__ is not None
            return reduce_error(value, self.keeps_causes)
        if isinstance(value, memoryview):
            return reduce_view(value)
        raise DataCloneError("a Promise cannot be cloned; await it, and send its value")

    def finish(self) -> Packed:
        ports = self.ports
        attachments: list[Any] = [*ports, *self.attachments]
        packed = wrap(self.chunks, attachments, self.is_leaving)
        self.chunks.clear()
        self.memo = {}
        for buffer in self.moving:
            if type(buffer) is bytearray:
                try:
                    buffer.clear()
                except BufferError:
                    continue  # a view still needs it, so it has only been copied
        attachments[: len(ports)] = [port._detach() for port in ports]  # nothing can fail now
        return packed

    def _attach(self, attachment: Attachment) -> Any:
        self.attachments.append(attachment)
        return attached, (len(self.ports) + len(self.attachments) - 1,)

    def _reduce_definition(self, value: Any) -> Any:
        if self.takes_closures:
            if not self.copied:
                self.copied, self._recipes = value.__qualname__, Recipes()
            can_import(value.__module__)  # which tells cloudpickle of a module that cannot be
            return self._recipes.of_definition(value)
        if type(value) is FunctionType and "<" in value.__qualname__:
            raise DataCloneError(
                f"the function {value.__qualname__} cannot be cloned: a message holds data, "
                "and no lambda or local function"
            )
        return self._attach(Snapshot(value) if self.is_leaving else _Local(value))


_METHODS = (MethodType, BuiltinMethodType)
_SPECIAL = (Attachable, BaseException, memoryview, BasePromise)
_spare_packers: list[_Packer] = []


class Snapshot(Attachable):
    """Stands for a function or class as it is now, in later messages to other processes."""

    def __init__(self, definition: Any) -> None:
        self._packed = pack(definition, is_leaving=True, takes_closures=True)

    def open(self) -> Any:
        return unpack(self._packed)

    def _attachment(self) -> Self:
        return self


class _Local:
    """A function or class that stays itself, unless its message ends up leaving the process."""

    def __init__(self, definition: Any) -> None:
        self._definition = definition

    def open(self) -> Any:
        return self._definition

    def __reduce__(self) -> Any:
        try:
            return _same, (Snapshot(self._definition),)
        except DataCloneError as error:  # the sender is long gone, so the receiver is told
            return Lost, (f"{self._definition!r} cannot leave its process: {error}",)


def _same[T](value: T) -> T:
    return value


def _checked(transfer: Any) -> tuple[Any, ...]:
    if isinstance(transfer, Mapping) and set(transfer) == {"transfer"}:
        transfer = transfer["transfer"]  # the web's other spelling
    if isinstance(transfer, Attachable | str | bytes | bytearray) or not isinstance(
        transfer, Iterable
    ):
        raise TypeError(f"transfer must be a list, such as [port], not {reprlib.repr(transfer)}")
    moving = tuple(transfer)
    if len(set(map(id, moving))) < len(moving):
        raise DataCloneError("transfer lists the same object twice")
    for each in moving:
        if isinstance(each, Transferable):
            each._check_transfer()
        elif isinstance(each, Attachable) or not _is_buffer(each):
            kind = type(each).__name__
            raise DataCloneError(f"only ports and buffers can be transferred, and no {kind}")
    return moving


def _is_buffer(value: Any) -> bool:
    try:
        memoryview(value).release()
    except TypeError:
        return False
    return True
