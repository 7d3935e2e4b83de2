"""Where a table is: a file, a folder, a glob, stdin or an `s3://` address."""

import os
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import Any

from mlassess.errors import UserError

STDIN = "/dev/stdin"
S3 = "s3://"
_ADDRESS = re.compile(r"([A-Za-z][\w+]+):/+(.*)", re.DOTALL)  # a Path keeps only one slash
_WILDCARD = re.compile(r"[*?[]")
_NOT_DATA = (".", "_", "~$", "README", "LICENSE")
_DATA_SUFFIXES = {"", ".csv", ".tsv", ".parquet", ".pq", ".json", ".jsonl", ".ndjson", ".xlsx"}
_PACKED_SUFFIXES = {".gz", ".zip", ".bz2", ".xz", ".zst"}


def locate(table: Path | str, folder: Path | None = None) -> str:
    """In the form that holds from any working folder. A relative path starts at `folder`."""
    if str(table) == "-":
        return STDIN
    path = os.path.normpath((folder or Path()).absolute() / os.path.expanduser(table))
    address = _ADDRESS.fullmatch(str(table))
    if not address or os.path.exists(path):
        return path
    scheme, rest = address.groups()
    if scheme != "s3" or re.match(r"[^/]*[:@]", rest):  # not quoted, as it may hold a password
        raise UserError(
            f"this {scheme}:// address cannot name a table. Give s3://BUCKET/KEY, with any keys in "
            "the environment. For a database, put its address in MLASSESS_DATABASE, and name a "
            ".sql file that holds the query."
        )
    return S3 + rest.rstrip("/")


def file_system(location: str) -> Any:
    from pyarrow import fs

    if not location.startswith(S3):
        return fs.LocalFileSystem()
    if endpoint := os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL"):
        return fs.S3FileSystem(endpoint_override=endpoint)
    return fs.FileSystem.from_uri(S3 + location.removeprefix(S3).partition("/")[0])[0]


def find_files(system: Any, location: str) -> tuple[str, list[str]]:
    """The part before any wildcard, and the files that a file, a folder or a glob stands for.

    They are in natural order: `month=2` comes before `month=10`.
    """
    root = PurePosixPath(location.removeprefix(S3))
    patterns: list[str] = []
    while _WILDCARD.search(str(root)) and system.get_file_info(str(root)).type.name == "NotFound":
        patterns.insert(0, root.name)
        root = root.parent
    if system.get_file_info(str(root)).is_file:
        return str(root), [] if patterns else [str(root)]
    return str(root), sorted(set(_walk(system, str(root), patterns)), key=_natural)


def _walk(system: Any, folder: str, patterns: list[str]) -> Iterator[str]:
    """Without patterns, every file at any depth that may hold a table."""
    from pyarrow import fs

    pattern, *rest = patterns or ["*"]
    if pattern == "**":
        yield from _walk(system, folder, rest)
        rest = patterns
    for entry in system.get_file_info(fs.FileSelector(folder, allow_not_found=True)):
        name = entry.base_name
        if name in ("_delta_log", ".hoodie"):
            raise UserError(
                f"{folder} is a Delta or Hudi table, whose files also hold rows that were since "
                "changed or deleted. Export its present rows as Parquet."
            )
        is_hidden = name.startswith(_NOT_DATA) and pattern[0] in "*?["
        if is_hidden or not fnmatchcase(name, pattern):
            continue
        suffix = PurePosixPath(name).suffix.lower()
        if entry.type == fs.FileType.Directory:
            yield from _walk(system, entry.path, rest)
        elif entry.size and not rest and (patterns or suffix in _DATA_SUFFIXES | _PACKED_SUFFIXES):
            yield entry.path


def _natural(path: str) -> tuple[list[int | str], str]:
    pieces = re.split(r"([0-9]+)", path)
    return [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)], path
