"""Opening a file that may be packed."""

import gzip
import hashlib
import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO, Literal, cast

from mlassess import limits
from mlassess.errors import UserError, listing

_GZIP, _ZIP, _PARQUET, _OLD_EXCEL = b"\x1f\x8b", b"PK\x03\x04", b"PAR1", b"\xd0\xcf\x11\xe0"
_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
_TABLE_SUFFIXES = {".csv", ".tsv", ".tab"}
_BEST_DEFLATE_RATIO = 1032
_SUSPECT_RATIO = 100


@dataclass(frozen=True)
class File:
    path: Path
    format: Literal["plain", "gzip", "zip", "parquet", "workbook"]
    member: str | None = None  # of a zip

    @classmethod
    def at(cls, path: Path, member: str | None = None) -> "File":
        """Goes by the first bytes, since names lie. Refuses what unpacks past the limit."""
        if path.is_dir():
            raise UserError(f"{path} is a folder. Name a file in it.")
        if path.exists() and not path.is_file():
            raise UserError(f"{path} is a pipe or a device. Save the table as a file first.")
        with reading_errors(path), path.open("rb") as stream:
            start = stream.read(4)
            if start == _ZIP:
                names = zip_members(path)
                if _WORKBOOK_PARTS.intersection(names):
                    return cls(path, "workbook")
                return cls(path, "zip", member or _only_table(path, names))
            if start.startswith(_GZIP):
                _check_gzip_size(path)
                return cls(path, "gzip")
        if start == _PARQUET:
            return cls(path, "parquet")
        return cls(path, "workbook" if start == _OLD_EXCEL else "plain")

    @property
    def name(self) -> str:
        return f"{self.path.name}/{self.member}" if self.member else self.path.name

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The unpacked bytes."""
        with reading_errors(self.path):
            if self.member:
                with zipfile.ZipFile(self.path) as archive, archive.open(self.member) as stream:
                    yield stream
            elif self.format == "gzip":
                with gzip.open(self.path) as unpacked:
                    yield cast(IO[bytes], unpacked)
            else:
                with self.path.open("rb") as stream:
                    yield stream

    def size(self) -> int:
        """Unpacked bytes, for progress: a gzip file only records them modulo 4 GiB."""
        with reading_errors(self.path), self.path.open("rb") as stream:
            if self.member:
                return zipfile.ZipFile(stream).getinfo(self.member).file_size
            if self.format == "gzip":
                stream.seek(-4, io.SEEK_END)
                return int.from_bytes(stream.read(), "little")
            return stream.seek(0, io.SEEK_END)


def checksum(*paths: Path) -> str:
    """SHA-256 of the files' bytes, one file after another."""
    digest, buffer = hashlib.sha256(), memoryview(bytearray(2**20))
    for path in paths:
        with reading_errors(path), path.open("rb") as stream:
            while size := stream.readinto(buffer):
                digest.update(buffer[:size])
    return digest.hexdigest()


@contextmanager
def reading_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise UserError(f"{path} does not exist. Check the path.") from None
    except (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise UserError(f"{path} is damaged or cut short ({error}). Get a new copy.") from None
    except OSError as error:
        raise UserError(f"{path} cannot be read: {error.strerror or error}.") from None


def zip_members(path: Path) -> list[str]:
    with reading_errors(path), zipfile.ZipFile(path) as archive:
        entries = archive.infolist()
    # zipfile stops at the declared size, so a false one gains nothing.
    if sum(entry.file_size for entry in entries) > limits.UNPACKED_BYTES:
        raise _too_large(path)
    methods = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)
    if any(entry.flag_bits & 1 or entry.compress_type not in methods for entry in entries):
        raise UserError(f"{path} has a password or an unknown compression. Unpack it first.")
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


def _check_gzip_size(path: Path) -> None:
    """Only unpacking tells the size. Do that first, so that none of it is held in memory."""
    size = path.stat().st_size
    if size * _BEST_DEFLATE_RATIO <= limits.UNPACKED_BYTES:
        return
    with path.open("rb") as packed, gzip.open(packed) as stream:
        while stream.read(2**20):
            unpacked, ratio = stream.tell(), stream.tell() / packed.tell()
            # Tables shrink about tenfold. Far beyond that, the start is evidence enough.
            if unpacked > limits.UNPACKED_BYTES / 32 and ratio > _SUSPECT_RATIO:
                unpacked = int(ratio * size)
            if unpacked > limits.UNPACKED_BYTES:
                raise _too_large(path)


def _too_large(path: Path) -> UserError:
    limit = f"{limits.UNPACKED_BYTES / 2**30:g} GiB"
    return UserError(f"{path} unpacks to more than the limit of {limit}. Unpack it yourself.")
