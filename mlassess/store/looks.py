"""How often each set of sealed rows has been scored, across all the runs of a runs folder.

Each set has a ledger with a line for each look, so that counting needs no heavy import. For sets
that only overlap, a run keeps the keys of the rows that it seals, and each look those that it saw.
"""

import hashlib
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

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
    other_keys: "NDArray[np.uint64]"  # as a run with the other `split.hash_as_written` has them

    def take(self, rows: "NDArray[Any]") -> "KnownRows":
        return KnownRows(*(values[rows] for values in self))

    def among(self, path: Path) -> "NDArray[np.bool_]":
        """(rows,): which of them the file holds."""
        import numpy as np

        content = path.read_bytes()
        keys, truths = np.frombuffer(content, "<u8", len(content) // 16 * 2).reshape(-1, 2).T
        held = np.zeros(len(self.keys), bool)
        for own in (self.keys, self.other_keys):
            _, ours, theirs = np.intersect1d(own, keys, return_indices=True)
            agree = self.truths[ours] == truths[theirs]
            held[ours[agree]] |= agree.sum() >= _AGREEING * len(agree)
        return held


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


def keep_count(runs_dir: Path, fingerprints: Mapping[str, str], total: int) -> None:
    """Make sure that the folder knows of as many looks as a run does."""
    with _locked(runs_dir):
        _raise_to(total, _ledgers(runs_dir, fingerprints))


def look_at(runs_dir: Path, rows: KnownRows) -> list[str]:
    """Count a look at every sealed set that holds some of `rows`. Gives a warning if any does."""
    import numpy as np

    sets = _overlapping(runs_dir, rows)
    if not sets:
        return []
    sealed = np.any(list(sets.values()), axis=0)
    with _locked(runs_dir):
        _add_look(runs_dir, rows.take(sealed), sets)
    count = int(sealed.sum())
    return [f"{count:,} of the scored rows are sealed by a run, so this counts as a look at them."]


def sealed_sets(runs_dir: Path) -> dict[str, Path]:
    """By its ledger's name, the file of each set of rows that a run in the folder seals."""
    return {path.stem: path for path in sorted(runs_dir.glob(f"*/{'[0-9a-f]' * 16}{_SEALED}"))}


def learning_from(runs_dir: Path, rows: KnownRows) -> list[str]:
    """A warning if a run has sealed some of these training rows. It names the newest such run."""
    for path in sorted(sealed_sets(runs_dir).values(), reverse=True):
        if not (held := rows.among(path)).any():
            continue
        as_before = rows._replace(other_keys=rows.keys).among(path)
        remedy = "Keep that run's split to leave them sealed."
        if as_before.sum() < held.sum():
            remedy = (
                "That run hashed this table's rows in another way. To leave them sealed, keep its "
                "split, with split.hash_as_written: true if it has run format 2."
            )
        return [
            f"This model learns from {held.sum():,} rows that run {path.parent.name} sealed, so "
            f"they are no test of it. {remedy}"
        ]
    return []


def _looks_so_far(runs_dir: Path, fingerprints: Mapping[str, str], rows: KnownRows) -> int:
    overlapping = sum(
        bool(rows.among(look).any()) for look in runs_dir.glob(f"{files.LOOKS}/*.look")
    )
    return max(overlapping, count_looks(runs_dir, fingerprints))


def _overlapping(runs_dir: Path, rows: KnownRows) -> "dict[str, NDArray[np.bool_]]":
    """By its ledger's name, each sealed set that holds some of `rows`, and which those are."""
    shared = {name: rows.among(path) for name, path in sealed_sets(runs_dir).items()}
    return {name: held for name, held in shared.items() if held.any()}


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

    files.write_whole(path, np.column_stack([rows.keys, rows.truths]).astype("<u8").tobytes())


@contextmanager
def _locked(runs_dir: Path) -> Iterator[None]:
    from filelock import FileLock

    (runs_dir / files.LOOKS).mkdir(parents=True, exist_ok=True)
    with FileLock(runs_dir / files.LOOKS / files.LOCK):
        yield
