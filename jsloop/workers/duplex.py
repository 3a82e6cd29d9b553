"""Two streams of bytes, one each way, in a file that both ends have mapped.

The file grows as needed, so a writer never waits, and what it has written outlives it. Each stream
is a chain of blocks, and a block ends with the number of the next. The writer uses a block again
once the reader has left it. The file's first block is the header, with each side's counters.

Python has no memory barrier, but releasing a lock and taking it again is one. That is why some
`with` blocks here follow each other directly.
"""

import mmap
import threading
from collections import deque
from collections.abc import Iterable
from typing import Any

from jsloop.workers import system
from jsloop.workers.descriptors import Descriptor

BLOCK = 64 * 1024
PAYLOAD = BLOCK - 8
KEPT_BLOCKS = 32  # of each stream; the memory of any others goes back to the system after use

# A side's counters, 64 bytes apart so that each has a cache line of its own.
COUNTERS = 56
WRITTEN, READ, WANTS_SIGNAL, LENT, CLAIMED, CALL, WANTS_BROADCASTS = range(0, COUNTERS, 8)


class Duplex:
    """One end, which is side 0 or side 1. Any thread may write, and one may read."""

    def __init__(
        self,
        file: Descriptor,
        side: int,
        reading: int = 0,
        chain: Iterable[int] = (0,),
        free: Iterable[int] = (),
        chain_start: int = 0,
    ) -> None:
        self._file = file
        self._side = side
        self._lock = threading.RLock()  # a finaliser or a signal handler may write
        self._capacity = 0
        self._reading = reading  # the block that the next read starts in
        self._chain = deque(chain)  # the blocks that were written and may still be unread
        self._chain_start = chain_start  # the stream's position at the start of the chain
        self._free = list(free)
        self._blocks = max((*self._chain, *self._free)) + 1
        self._cover(max(reading, self._blocks - 1))
        self._written: int = self.ours[WRITTEN]
        self._block_end = 0  # the position at which the last block ends, once that is worked out
        self._shift = 0  # from a position in that block to its place in the file
        self._is_writing = False
        self._deferred: list[bytes] = []

    def __reduce__(self) -> tuple[Any, ...]:
        blocks = (self._reading, self._chain, self._free, self._chain_start)
        return Duplex, (self._file, self._side, *blocks)

    def write(self, data: bytes) -> bool:
        """Add all of `data` or nothing. Return whether the reader has to be woken."""
        lock = self._lock
        with lock:
            if self._is_writing:
                self._deferred.append(data)
                return False
            try:
                self._is_writing = True
                start = self._written
                end = start + len(data)
                if end < self._block_end:
                    self._map[start + self._shift : end + self._shift] = data
                    self._written = end
                else:
                    self._write_across_blocks(data)
                while self._deferred:
                    self._write_across_blocks(self._deferred.pop(0))
            finally:
                self._is_writing = False
        with lock:
            self.ours[WRITTEN] = self._written
        with lock:
            if not self.theirs[WANTS_SIGNAL]:
                return False
            self.theirs[WANTS_SIGNAL] = 0
            return True

    def unread(self) -> int:
        return self.theirs[WRITTEN] - self.ours[READ]

    def unread_by_peer(self) -> int:
        return self._written - self.theirs[READ]

    def read(self, count: int) -> bytes:
        """Take `count` of the bytes that `unread` has counted."""
        position, parts = self.ours[READ], []
        with self._lock:
            while count:
                block, offset = self._place(self._reading, 1 - self._side), position % PAYLOAD
                size = min(count, PAYLOAD - offset)
                parts.append(self._map[block + offset : block + offset + size])
                position += size
                count -= size
                if offset + size == PAYLOAD:
                    self._leave(block)
        with self._lock:
            self.ours[READ] = position
        return b"".join(parts)

    def exchange(self, counter: int, value: int, their_counter: int) -> int:
        """Set a counter and then read one of theirs. If both sides do, one sees the other's."""
        with self._lock:
            self.ours[counter] = value
        with self._lock:
            return self.theirs[their_counter]

    def _leave(self, block: int) -> None:
        left = self._reading
        self._reading = int.from_bytes(self._map[block + PAYLOAD : block + BLOCK], "little")
        self._cover(self._reading)
        if left >= KEPT_BLOCKS and hasattr(mmap, "MADV_REMOVE"):
            self._map.madvise(mmap.MADV_REMOVE, block, BLOCK)

    def _write_across_blocks(self, data: bytes) -> None:
        position, end = self._written, self._written + len(data)
        self._extend_chain(end)
        rest = memoryview(data)
        while True:
            index, offset = divmod(position - self._chain_start, PAYLOAD)
            start = self._place(self._chain[index], self._side) + offset
            part, rest = rest[: PAYLOAD - offset], rest[PAYLOAD - offset :]
            self._map[start : start + len(part)] = part
            if offset + len(part) < PAYLOAD:
                break
            position += len(part)
        # All at once, so that Ctrl-C cannot leave half of the data in the stream.
        self._written, self._shift = end, start - position
        self._block_end = position - offset + PAYLOAD

    def _extend_chain(self, end: int) -> None:
        """Make the chain hold the position `end`, so that a full block always has a next one."""
        chain, free = self._chain, self._free
        while self._chain_start + PAYLOAD <= self.theirs[READ]:
            self._chain_start += PAYLOAD
            free.append(chain.popleft())
        while self._chain_start + len(chain) * PAYLOAD <= end:
            if not free:
                self._cover(self._blocks)
                self._blocks += 1
                free.append(self._blocks - 1)
            number = free.pop()
            link = self._place(chain[-1], self._side) + PAYLOAD
            self._map[link : link + 8] = number.to_bytes(8, "little")
            chain.append(number)

    @staticmethod
    def _place(number: int, side: int) -> int:
        return (1 + 2 * number + side) * BLOCK

    def _cover(self, number: int) -> None:
        """Map enough of the file to reach both streams' blocks of this number."""
        if number >= self._capacity:
            capacity = 1 << max(number, 1).bit_length()
            # The file may grow by having its last byte zeroed, which no block's number reaches.
            self._map = system.map_file(self._file, self._place(capacity, 0))
            counters = memoryview(self._map)[:BLOCK].cast("q")
            self.ours = counters[COUNTERS * self._side :]
            self.theirs = counters[COUNTERS * (1 - self._side) :]
            self._capacity = capacity
