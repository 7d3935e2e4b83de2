"""A page is passed around, so it names files without the folders of the machine that made it."""

import re
from pathlib import Path
from typing import TypeVar, cast

T = TypeVar("T")

# The folders of an absolute path. Their names may hold spaces, but do not end in one.
_FOLDERS = re.compile(
    r"""(?<![^\s'"=(\[,])  (?: /(?!\s) | [A-Za-z]:[\\/] | \\\\ )
    (?: (?:(?!:\s)[^/\\"=\n])* [^/\\\s'"=(] [/\\] )+""",
    re.VERBOSE,
)
# What these keys hold comes from the table, where a value may well look like a path.
_OF_THE_TABLE = {"classes", "class_reports", "by", "target", "positive", "derive", "train_where"}


def without_folders(value: T) -> T:
    """A copy of a record with each absolute path made relative, or else cut to its last name."""
    cleaned: object = value
    if isinstance(value, str):
        cleaned = _FOLDERS.sub(_relative, value)
    elif isinstance(value, list):
        cleaned = [without_folders(item) for item in value]
    elif isinstance(value, dict):
        cleaned = {k: v if k in _OF_THE_TABLE else without_folders(v) for k, v in value.items()}
    return cast(T, cleaned)


def _relative(folders: re.Match[str]) -> str:
    folder, here = Path(folders[0]), Path.cwd()
    if here == here.parent or not folder.is_relative_to(here):
        return "…/"
    return "".join(f"{name}/" for name in folder.relative_to(here).parts)
