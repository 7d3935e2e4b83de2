"""The bytes of a file, which may be packed, or be a copy of what cannot be fetched twice."""

import gzip
import hashlib
import io
import shutil
import tempfile
import threading
import weakref
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import IO, Any, Literal, cast

from mlassess import limits
from mlassess.errors import UserError, listing

_GZIP, _ZIP, _PARQUET, _OLD_EXCEL = b"\x1f\x8b", b"PK\x03\x04", b"PAR1", b"\xd0\xcf\x11\xe0"
_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
_TABLE_SUFFIXES = {".csv", ".tsv", ".tab"}
_BEST_DEFLATE_RATIO = 1032
_SUSPECT_RATIO = 100

Opener = Callable[[], IO[bytes]]


@dataclass(frozen=True)
class File:
    path: Path
    format: Literal["plain", "gzip", "zip", "parquet", "workbook"] = "plain"
    member: str | None = None  # of a zip
    copy: Opener | None = None  # of bytes that are not at `path` on this computer
    label: str | None = None  # its name in messages, if its folders matter

    @classmethod
    def at(cls, path: Path, copy: Opener | None = None) -> "File":
        """Goes by the first bytes, since names lie. Refuses what unpacks past the limit."""
        if not copy and path.is_dir():
            raise UserError(f"{path} is a folder. Name a file in it.")
        if not copy and path.exists() and not path.is_file():
            raise UserError(f"{path} is a pipe or a device. Pipe the table to stdin, and give -.")
        file = cls(path, copy=copy)
        with file.raw() as stream:
            start = stream.read(4)
        if start == _ZIP:
            names = zip_members(file)
            if _WORKBOOK_PARTS.intersection(names):
                return replace(file, format="workbook")
            return replace(file, format="zip", member=_only_table(path, names))
        if start.startswith(_GZIP):
            _check_gzip_size(file)
            return replace(file, format="gzip")
        if start == _PARQUET:
            return replace(file, format="parquet")
        return replace(file, format="workbook") if start == _OLD_EXCEL else file

    @property
    def name(self) -> str:
        name = self.label or self.path.name
        return f"{name}/{self.member}" if self.member else name

    @contextmanager
    def raw(self) -> Iterator[IO[bytes]]:
        path = self.path
        try:
            with self.copy() if self.copy else path.open("rb") as raw:
                yield raw
        except FileNotFoundError:
            raise UserError(f"{path} does not exist. Check the path.") from None
        except (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError) as error:
            raise UserError(f"{path} is damaged or cut short ({error}). Get a new copy.") from None
        except OSError as error:
            raise UserError(f"{path} cannot be read: {error.strerror or error}.") from None

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The unpacked bytes."""
        with self.raw() as raw:
            if self.member:
                with zipfile.ZipFile(raw) as archive, archive.open(self.member) as stream:
                    yield stream
            elif self.format == "gzip":
                with gzip.open(raw) as unpacked:
                    yield cast(IO[bytes], unpacked)
            else:
                yield raw

    def size(self) -> int:
        """Unpacked bytes, for progress: a gzip file only records them modulo 4 GiB."""
        with self.raw() as stream:
            if self.member:
                return zipfile.ZipFile(stream).getinfo(self.member).file_size
            if self.format == "gzip":
                stream.seek(-4, io.SEEK_END)
                return int.from_bytes(stream.read(), "little")
            return stream.seek(0, io.SEEK_END)


def checksum(*files: File) -> str:
    """SHA-256 of the files' bytes, one file after another."""
    digest = hashlib.sha256()
    for file in files:
        with file.raw() as stream:
            while chunk := stream.read(2**20):
                digest.update(chunk)
    return digest.hexdigest()


def zip_members(file: File) -> list[str]:
    with file.raw() as raw, zipfile.ZipFile(raw) as archive:
        entries = archive.infolist()
    # zipfile stops at the declared size, so a false one gains nothing.
    if sum(entry.file_size for entry in entries) > limits.UNPACKED_BYTES:
        raise _too_large(file.path)
    methods = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)
    if any(entry.flag_bits & 1 or entry.compress_type not in methods for entry in entries):
        raise UserError(f"{file.path} has a password or an unknown compression. Unpack it first.")
    return [
        entry.filename
        for entry in entries
        if not entry.is_dir() and not PurePosixPath(entry.filename).name.startswith(".")
    ]


def _only_table(path: Path, names: list[str]) -> str:
    tables = [name for name in names if PurePosixPath(name).suffix.lower() in _TABLE_SUFFIXES]
    if len(tables or names) != 1:
        held = listing(names) or "no file"
        raise UserError(f"{path} holds {held}. Unpack it and name the one table to read.")
    return (tables or names)[0]


def _check_gzip_size(file: File) -> None:
    """Only unpacking tells the size. Do that first, so that none of it is held in memory."""
    size = file.size()
    if size * _BEST_DEFLATE_RATIO <= limits.UNPACKED_BYTES:
        return
    with file.raw() as packed, gzip.open(packed) as stream:
        while stream.read(2**20):
            unpacked, ratio = stream.tell(), stream.tell() / packed.tell()
            # Tables shrink about tenfold. Far beyond that, the start is evidence enough.
            if unpacked > limits.UNPACKED_BYTES / 32 and ratio > _SUSPECT_RATIO:
                unpacked = int(ratio * size)
            if unpacked > limits.UNPACKED_BYTES:
                raise _too_large(file.path)


def _too_large(path: Path) -> UserError:
    limit = f"{limits.UNPACKED_BYTES / 2**30:g} GiB"
    return UserError(f"{path} unpacks to more than the limit of {limit}. Unpack it yourself.")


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
