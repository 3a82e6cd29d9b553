"""How views and NumPy arrays are cloned: those of shared memory stay shared, others are copied."""

import sys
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


def reduce_array(array: Any) -> Any:
    """`NotImplemented` unless it is a NumPy array that lies in shared memory."""
    numpy = sys.modules.get("numpy")
    if numpy is None or not isinstance(array, numpy.ndarray) or not array.size:
        return NotImplemented
    owner = array
    while not isinstance(owner, SharedMap | None):
        owner = owner.obj if type(owner) is memoryview else getattr(owner, "base", None)
    if owner is None:
        return NotImplemented
    if type(array) is not numpy.ndarray:
        raise DataCloneError(
            f"a {type(array).__name__} over a SharedArrayBuffer cannot be cloned; "
            "send numpy.asarray(array) to share it, or array.copy() for a copy"
        )
    layout = (array.shape, array.dtype, array.ctypes.data - address_of(owner), array.strides)
    return _array_over, (numpy.ndarray, owner, array.flags.writeable, *layout)


def _array_over(
    make: Any, shared: SharedArrayBuffer, is_writable: bool, shape: Any, dtype: Any, *place: Any
) -> Any:
    array = make(shape, dtype, shared.buffer, *place)
    array.flags.writeable = is_writable
    return array


def _part_of(shared: SharedArrayBuffer, start: int, end: int, format: str, shape: Any) -> Any:
    return _shaped(shared.buffer[start:end], format, shape)


def _shaped(data: Any, format: Any, shape: tuple[int, ...]) -> memoryview:
    return memoryview(data).cast(format, shape) if data else memoryview(data).cast(format)
