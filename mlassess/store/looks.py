"""How often each set of test rows has been scored, across all the runs of a runs folder."""

import hashlib
from pathlib import Path


def _ledger(runs_dir: Path, fingerprint: str) -> Path:
    # Hashed again because a record's text must never choose a path.
    return runs_dir / ".test-looks" / hashlib.sha256(fingerprint.encode()).hexdigest()[:16]


def count_looks(runs_dir: Path, fingerprint: str) -> int:
    ledger = _ledger(runs_dir, fingerprint)
    return ledger.read_bytes().count(b"\n") if ledger.exists() else 0


def add_look(runs_dir: Path, fingerprint: str, run_id: str, at_least: int) -> int:
    """Count one more. `at_least` is what a run remembers from before it was moved here."""
    from filelock import FileLock

    ledger = _ledger(runs_dir, fingerprint)
    ledger.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(ledger.with_suffix(".lock")):
        looks = count_looks(runs_dir, fingerprint)
        total = max(looks, at_least) + 1
        with ledger.open("a", encoding="utf-8") as file:
            file.write(f"{run_id!r}\n" * (total - looks))
    return total
