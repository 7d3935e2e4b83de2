"""How often each set of sealed rows has been scored, across all the runs of a runs folder.

Each set has a ledger with a line for each look, so that counting needs no heavy import. For sets
that only overlap, a run keeps the keys of the rows that it seals, and each look those that it saw.
"""

import hashlib
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from mlassess.advice import finding
from mlassess.record import Finding
from mlassess.store import files

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

_SEALED = ".sealed"
_AGREEING = 0.95  # of the truths of rows with equal keys; fewer, and they are of another table


class KnownRows(NamedTuple):
    """Each is (rows,)."""

    keys: "NDArray[np.uint64]"
    truths: "NDArray[np.uint64]"  # hashes

    def shared_with(self, other: "KnownRows") -> "KnownRows":
        import numpy as np

        _, ours, theirs = np.intersect1d(self.keys, other.keys, return_indices=True)
        agree = self.truths[ours] == other.truths[theirs]
        shared = ours[agree] if agree.sum() >= _AGREEING * len(agree) else ours[:0]
        return KnownRows(self.keys[shared], self.truths[shared])


def count_looks(runs_dir: Path, fingerprints: Mapping[str, str]) -> int:
    return max(map(_length, _ledgers(runs_dir, fingerprints)), default=0)


def with_test_reuse(findings: list[Finding], looks: int, silence: Sequence[str]) -> list[Finding]:
    """The findings, with the one that changes after training brought up to date."""
    code = "test-reused"
    others = [found for found in findings if found["code"] != code]
    if looks < 2 or code in silence:
        return others
    message = (
        f"The test rows have been scored {looks} times. "
        "Each choice made after a look makes their score more optimistic."
    )
    return [*others, finding(code, message, looks=looks)]


def seal(folder: Path, fingerprints: Mapping[str, str], rows: KnownRows) -> int:
    """Note that the run in `folder` seals these rows. Gives how often some have been scored."""
    runs_dir = folder.parent
    for ledger in _ledgers(runs_dir, fingerprints):
        _write(folder / f"{ledger.name}{_SEALED}", rows)
    if not (runs_dir / files.LOOKS).exists():
        return 0
    with _locked(runs_dir):
        total = _looks_so_far(runs_dir, fingerprints, rows)
        _raise_to(total, _ledgers(runs_dir, fingerprints))
    return total


def unseal(runs_dir: Path, fingerprints: Mapping[str, str], rows: KnownRows, so_far: int) -> int:
    """Count a look at a run's own sealed rows, and give their total.

    `so_far` is what the run remembers from before it was moved here.
    """
    with _locked(runs_dir):
        total = max(so_far, _looks_so_far(runs_dir, fingerprints, rows)) + 1
        _add_look(runs_dir, rows, _overlapping(runs_dir, rows))
        _raise_to(total, _ledgers(runs_dir, fingerprints))
    return total


def look_at(runs_dir: Path, rows: KnownRows) -> list[str]:
    """Count a look at every sealed set that holds some of `rows`. Gives a warning if any does."""
    import numpy as np

    sets = _overlapping(runs_dir, rows)
    if not sets:
        return []
    sealed = np.isin(rows.keys, np.concatenate(list(sets.values())))
    with _locked(runs_dir):
        _add_look(runs_dir, KnownRows(rows.keys[sealed], rows.truths[sealed]), sets)
    count = int(sealed.sum())
    return [f"{count:,} of the scored rows are sealed by a run, so this counts as a look at them."]


def _looks_so_far(runs_dir: Path, fingerprints: Mapping[str, str], rows: KnownRows) -> int:
    earlier = (_read(path) for path in (runs_dir / files.LOOKS).glob("*.look"))
    overlapping = sum(bool(len(rows.shared_with(look).keys)) for look in earlier)
    return max(overlapping, count_looks(runs_dir, fingerprints))


def _overlapping(runs_dir: Path, rows: KnownRows) -> "dict[str, NDArray[np.uint64]]":
    """By its ledger's name, each sealed set that holds some of `rows`, with the keys of those."""
    paths = {path.stem: path for path in runs_dir.glob(f"*/{'[0-9a-f]' * 16}{_SEALED}")}
    shared = {name: rows.shared_with(_read(path)).keys for name, path in paths.items()}
    return {name: keys for name, keys in shared.items() if len(keys)}


def _add_look(runs_dir: Path, rows: KnownRows, ledger_names: Iterable[str]) -> None:
    folder = runs_dir / files.LOOKS
    _write(folder / f"{os.urandom(8).hex()}.look", rows)
    for name in ledger_names:
        _raise_to(_length(folder / name) + 1, [folder / name])


def _ledgers(runs_dir: Path, fingerprints: Mapping[str, str]) -> list[Path]:
    """One for each way of recognising a set: by its places in the file, and by its names."""
    # Hashed again because a record's text must never choose a path.
    return [
        runs_dir / files.LOOKS / hashlib.sha256(fingerprints[key].encode()).hexdigest()[:16]
        for key in ("test", "test_names")
        if key in fingerprints
    ]


def _length(ledger: Path) -> int:
    return ledger.read_bytes().count(b"\n") if ledger.exists() else 0


def _raise_to(total: int, ledgers: list[Path]) -> None:
    for ledger in ledgers:
        with ledger.open("ab") as file:
            file.write(b"look\n" * (total - _length(ledger)))


def _write(path: Path, rows: KnownRows) -> None:
    import numpy as np

    files.write_whole(path, np.column_stack(rows).astype("<u8").tobytes())


def _read(path: Path) -> KnownRows:
    import numpy as np

    content = path.read_bytes()
    return KnownRows(*np.frombuffer(content, "<u8", len(content) // 16 * 2).reshape(-1, 2).T)


@contextmanager
def _locked(runs_dir: Path) -> Iterator[None]:
    from filelock import FileLock

    (runs_dir / files.LOOKS).mkdir(parents=True, exist_ok=True)
    with FileLock(runs_dir / files.LOOKS / files.LOCK):
        yield
