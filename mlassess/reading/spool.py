"""Bytes that are costly or impossible to fetch twice, kept on disk for as long as they are used."""

import io
import shutil
import tempfile
import threading
import weakref
from collections.abc import Callable
from typing import IO, Any

Opener = Callable[[], IO[bytes]]


class Spool:
    """One temporary file without a name, so that not even a killed process leaves data behind."""

    def __init__(self) -> None:
        self.file = tempfile.TemporaryFile()  # noqa: SIM115
        self.lock = threading.Lock()
        weakref.finalize(self, self.file.close)

    def add(self, stream: IO[bytes]) -> Opener:
        """Copies the stream, and gives a function that opens the copy."""
        start = self.file.seek(0, io.SEEK_END)
        shutil.copyfileobj(stream, self.file, 2**23)
        size = self.file.tell() - start
        return lambda: io.BufferedReader(_Stretch(self, start, size), 2**16)


class _Stretch(io.RawIOBase):
    """A part of a spool, as a file with a position of its own."""

    def __init__(self, spool: Spool, start: int, size: int) -> None:
        self._spool, self._start, self._size, self._position = spool, start, size, 0

    def readable(self) -> bool:
        return True

    seekable = readable

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self._size)[whence])
        return self._position

    def readinto(self, buffer: Any) -> int:
        left = max(0, self._size - self._position)
        with self._spool.lock:
            self._spool.file.seek(self._start + self._position)
            count = self._spool.file.readinto(memoryview(buffer)[:left])
        self._position += count
        return count
