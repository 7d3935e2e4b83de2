"""The names of a run's files, and writing a file so that it is whole or absent."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

RECORD = "run.json"
CONFIG = "config.yaml"
PREDICTOR = "predictor.json"  # the one that `predict` uses
VALIDATED = "validated.json"  # the last fold's, where that is another
VALIDATED_PREFIX = "validated-"
TRAINING = "training.json"
KNOWN_ROWS = "known-rows.parquet"
ROWS = "rows.parquet"
DIAGNOSTICS = "diagnostics.json"
EXPLANATION = "explanation.json"
LOOKS = ".test-looks"  # beside the runs
OUTPUTS = ".outputs"  # beside the runs: the checksums of tables that were written
PROMOTIONS = ".promotions.json"  # beside the runs
LOCK = ".lock"
TABLE_SUFFIXES = (".csv", ".tsv", ".parquet", ".pq", ".xlsx", ".xls", ".zip", ".gz")


def predictions_file(part: str) -> str:
    return "predictions.parquet" if part == "validation" else f"predictions-{part}.parquet"


def json_bytes(value: object, indent: int | None = None) -> bytes:
    return json.dumps(value, indent=indent, allow_nan=False).encode()


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A path to write to, which takes the place of `path` only once the block has succeeded."""
    if path.exists() and not path.is_file() and not path.is_dir():
        yield path  # a pipe or a device, such as /dev/stdout
        return
    path = Path(os.path.realpath(path))
    draft = path.with_name(f".{os.urandom(4).hex()}.partial")
    try:
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, draft)  # a private file stays private
        draft.replace(path)
    except OSError as error:
        if error.filename in (None, str(draft)):
            raise OSError(error.errno, error.strerror or str(error), str(path)) from error
        raise
    finally:
        if os.path.lexists(draft):
            draft.unlink()


def write_whole(path: Path, content: bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(content)
