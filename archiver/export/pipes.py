"""Stdout and other outputs from which nothing can be taken back."""

import io
from typing import IO, Any

_HELD_BYTES = 64 << 10


class Pipe(io.BufferedIOBase):
    """Holds back the first bytes, such as a header, so that an export which fails early can start again."""

    def __init__(self, stream: IO[bytes]) -> None:
        self.has_delivered = False
        self._stream = stream
        self._held = bytearray()

    def writable(self) -> bool:
        return True

    def write(self, content: Any) -> int:
        if self.has_delivered:
            return self._stream.write(content)
        self._held.extend(content)
        if len(self._held) > _HELD_BYTES:
            self.deliver()
        return memoryview(content).nbytes

    def fileno(self) -> int:
        self.deliver()
        return self._stream.fileno()

    def deliver(self) -> None:
        held, self._held, self.has_delivered = self._held, bytearray(), True
        self._stream.write(held)
        self._stream.flush()
