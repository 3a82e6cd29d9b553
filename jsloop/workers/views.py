"""How a `memoryview` is cloned: one of shared memory stays shared, and any other is copied."""

from __future__ import annotations

from typing import Any

from jsloop.workers.parcels import DataCloneError, address_of
from jsloop.workers.shared import SharedArrayBuffer, SharedMap


def is_shared_view(value: object) -> bool:
    return type(value) is memoryview and type(value.obj) is SharedMap and value.nbytes > 0


def reduce_view(view: memoryview) -> Any:
    try:
        _shaped(bytes(view.itemsize), view.format, (1,))
    except ValueError:
        raise DataCloneError(
            f"a memoryview of format {view.format!r} cannot be cloned, as Python cannot make one; "
            "send the array that it views"
        ) from None
    if not is_shared_view(view):
        return _shaped, (bytearray(view), view.format, view.shape)
    if view.readonly or not view.c_contiguous:
        raise DataCloneError(
            "a read-only or strided view of a SharedArrayBuffer cannot be cloned; "
            "send the SharedArrayBuffer to share it, or bytes(view) for a copy"
        )
    start = address_of(view) - address_of(view.obj)
    return _part_of, (view.obj, start, start + view.nbytes, view.format, view.shape)


def _part_of(shared: SharedArrayBuffer, start: int, end: int, format: str, shape: Any) -> Any:
    return _shaped(shared.buffer[start:end], format, shape)


def _shaped(data: Any, format: Any, shape: tuple[int, ...]) -> memoryview:
    return memoryview(data).cast(format, shape) if data else memoryview(data).cast(format)
