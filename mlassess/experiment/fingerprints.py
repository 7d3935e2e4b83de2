"""Short hashes by which two runs know that they hold the same rows."""

import zlib
from pathlib import Path

import numpy as np
import pandas as pd

from mlassess.array_types import Floats, Hashes, Indices
from mlassess.assessment.predictions import Predictions, fingerprint
from mlassess.datasets.dataset import Dataset
from mlassess.experiment.resamples import Resamples
from mlassess.record import Assessment
from mlassess.splits.keys import content_hashes, id_keys, row_keys, target_values
from mlassess.store import looks
from mlassess.store.looks import KnownRows


def row_sets(resamples: Resamples) -> dict[str, Indices]:
    split = resamples.plan.split
    return {"train": split.kept.train, "validation": split.validation, "test": split.test}


def split_fingerprints(resamples: Resamples) -> dict[str, str]:
    """For each part, of its rows' places in the file and their targets."""
    data = resamples.data
    sets = {part: rows for part, rows in row_sets(resamples).items() if len(rows)}
    prints = {part: fingerprint(data.rows[rows], data.target[rows]) for part, rows in sets.items()}
    if "test" in sets and (names := _names(resamples, sets["test"])) is not None:
        # Unlike their places, these survive a change to the other rows of the file.
        truth = data.target[sets["test"]]
        order = np.lexsort((truth, names))
        prints["test_names"] = fingerprint(names[order], truth[order])
    return prints


def _names(resamples: Resamples, rows: Indices) -> Floats | None:
    """A number that stands for each row's time, or else its id."""
    times, ids = resamples.rows.times, resamples.data.ids
    if times is not None:
        return times[rows].astype(np.float64)
    if ids is None:
        return None
    return np.array([zlib.crc32(name.encode()) for name in ids.iloc[rows]], float)


def pairing_fingerprints(scored: Predictions) -> dict[str, str]:
    """Of the validation rows and their truth, in any order, by each way that `compare` pairs."""
    truth, ways = _truth(scored), scored.about.columns.intersection(["id", "key", "row"])
    hashes = {way: content_hashes(scored.about[[way]], truth, as_written=True) for way in ways}
    return {f"by_{way}": f"{values.sum():016x}" for way, values in hashes.items()}


def known_rows(data: Dataset, keys: Hashes) -> KnownRows:
    """The rows of a table, which have these `keys`, as the ledger of looks knows them."""
    other_keys = row_keys(data, as_written=True)
    if np.array_equal(keys, other_keys):
        other_keys = row_keys(data)
    return KnownRows(keys, _truth_hashes(target_values(data)), other_keys)


def known_by_id(scored: Predictions) -> KnownRows:
    """The same for another tool's predictions, which must have ids."""
    ids = scored.about["id"]
    return KnownRows(id_keys(ids), _truth_hashes(_truth(scored)), id_keys(ids, as_written=True))


def track_sealed_rows(resamples: Resamples, folder: Path, assessment: Assessment) -> int:
    """Seal the test rows of the run in `folder`, and give how often they have been scored.

    Adds a warning to `assessment` if it validates on, or learns from, rows that another run seals.
    """
    split, runs_dir = resamples.plan.split, folder.parent
    if not len(split.test) and not looks.sealed_sets(runs_dir):
        return 0
    known = known_rows(resamples.data, resamples.plan.keys)
    assessment["warnings"] += looks.look_at(runs_dir, known.take(split.validation))
    learnt = split.refit if assessment["rows"]["fitted"] == len(split.refit) else split.kept.train
    assessment["warnings"] += looks.learning_from(runs_dir, known.take(learnt))
    if not len(split.test):
        return 0
    return looks.seal(folder, assessment["fingerprints"], known.take(split.test))


def _truth_hashes(truth: pd.Series) -> Hashes:
    return content_hashes(truth.to_frame()[[]], _single_precision(truth), as_written=True)


def _truth(scored: Predictions) -> pd.Series:
    if scored.classes:
        return pd.Series(pd.Categorical.from_codes(scored.truth, scored.classes))
    return _single_precision(pd.Series(scored.truth))


def _single_precision(truth: pd.Series) -> pd.Series:
    """As another tool may have written the true values."""
    return truth.astype(np.float32) if truth.dtype.kind == "f" else truth
