"""How often each set of test rows has been scored, across all the runs of a runs folder."""

import hashlib
from pathlib import Path

from mlassess.record import Record

_FOLDER = ".test-looks"


def _ledgers(runs_dir: Path, record: Record) -> list[Path]:
    """One for each way of recognising the rows: by their places in the file, and by their names."""
    fingerprints = record.get("fingerprints", {})
    # Hashed again because a record's text must never choose a path.
    return [
        runs_dir / _FOLDER / hashlib.sha256(fingerprints[key].encode()).hexdigest()[:16]
        for key in ("test", "test_names")
        if key in fingerprints
    ]


def _length(ledger: Path) -> int:
    return ledger.read_bytes().count(b"\n") if ledger.exists() else 0


def count_looks(runs_dir: Path, record: Record) -> int:
    """No fewer than the run remembers from before it was moved here."""
    return max([record.get("test_looks", 0), *map(_length, _ledgers(runs_dir, record))])


def add_look(runs_dir: Path, record: Record) -> int:
    """Count one more, and give the total."""
    from filelock import FileLock

    (runs_dir / _FOLDER).mkdir(parents=True, exist_ok=True)
    with FileLock(runs_dir / _FOLDER / ".lock"):
        total = count_looks(runs_dir, record) + 1
        for ledger in _ledgers(runs_dir, record):
            with ledger.open("a", encoding="utf-8") as file:
                file.write(f"{record['id']!r}\n" * (total - _length(ledger)))
    return total
