"""`Content-Encoding`, undone as Node does it. Little may hold a lot, so it comes in pieces."""

import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any

type Decoder = Callable[[bytes], Iterator[bytes]]

PIECE = 1 << 18  # bytes
MOST_CODINGS = 5


def decoders_for(header: str) -> list[Decoder]:
    """In the order to apply them. With one unknown coding, the body stays as it is."""
    names = [name.strip() for name in header.lower().split(",")]
    if len(names) > MOST_CODINGS:
        raise ValueError(f"the response has {len(names)} content codings; {MOST_CODINGS} is most")
    if not all(name in _CODINGS for name in names):
        return []
    return [_CODINGS[name]() for name in reversed(names)]


def decode(pieces: Iterable[bytes], decoders: list[Decoder]) -> Iterator[bytes]:
    if not decoders:
        yield from filter(None, pieces)
        return
    for piece in filter(None, pieces):
        yield from decode(decoders[0](piece), decoders[1:])


class _Deflate:
    """With zlib's wrapper or, as some servers send it, without. What follows its end is dropped."""

    _stream: Any = None

    def __call__(self, data: bytes) -> Iterator[bytes]:
        if self._stream is None:
            self._stream = zlib.decompressobj(15 if data[0] & 0x0F == zlib.DEFLATED else -15)
        yield from _inflate(self._stream, data)


class _Gzip:
    """Any number of members, and then perhaps zeros."""

    def __init__(self) -> None:
        self._stream = zlib.decompressobj(31)
        self._is_over = False

    def __call__(self, data: bytes) -> Iterator[bytes]:
        while data and not self._is_over:
            if self._stream.eof:
                self._is_over = data[0] == 0
                self._stream = zlib.decompressobj(31)
            else:
                yield from _inflate(self._stream, data)
                data = self._stream.unused_data


def _inflate(stream: Any, data: bytes) -> Iterator[bytes]:
    while not stream.eof and (piece := stream.decompress(data, PIECE)):
        yield piece
        data = stream.unconsumed_tail


class _Brotli:
    def __init__(self) -> None:
        import brotlicffi

        self._stream = brotlicffi.Decompressor()

    def __call__(self, data: bytes) -> Iterator[bytes]:
        stream = self._stream
        while not stream.is_finished() and (
            piece := stream.process(data, output_buffer_limit=PIECE)
        ):
            yield piece
            data = b""


class _Zstd:
    """Any number of frames."""

    def __init__(self) -> None:
        from compression import zstd

        self._new_stream = zstd.ZstdDecompressor
        self._stream = self._new_stream()

    def __call__(self, data: bytes) -> Iterator[bytes]:
        while data or not self._stream.needs_input:
            yield self._stream.decompress(data, PIECE)
            data = b""
            if self._stream.eof:
                data, self._stream = self._stream.unused_data, self._new_stream()


_CODINGS: dict[str, Callable[[], Decoder]] = {
    "gzip": _Gzip,
    "x-gzip": _Gzip,
    "deflate": _Deflate,
    "br": _Brotli,
    "zstd": _Zstd,
}
