"""An experiment's files."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from mlassess.assessment.predictions import worst_rows
from mlassess.pipeline.diagnostics import diagnose
from mlassess.pipeline.outcome import Outcome
from mlassess.store import files
from mlassess.store.writing import table_bytes

_IMAGES_KEPT, _MISTAKES_KEPT = 2000, 24


def run_files(outcome: Outcome, scored_parts: Iterable[str]) -> Iterator[tuple[str, bytes]]:
    """Each file's name and content, one at a time to spare memory."""
    for part in scored_parts:
        if part in outcome.parts:
            yield files.predictions_file(part), table_bytes(outcome.parts[part].to_frame())
    if "validation" in outcome.parts or outcome.problem.data.image:
        yield files.ROWS, table_bytes(_scored_rows(outcome))
    yield files.DIAGNOSTICS, files.json_bytes(diagnose(outcome))
    yield from outcome.predictor.to_files().items()


def _scored_rows(outcome: Outcome) -> pd.DataFrame:
    """The validation rows' columns, indexed by line in their predictions.

    Of images: a sample and the most confident mistakes, from the training rows if need be.
    """
    split, data = outcome.problem.split, outcome.problem.data
    part, rows = ("validation", split.validation) if split.folds else ("train", split.kept.train)
    lines = np.arange(len(rows))
    if data.image:
        sample = np.random.default_rng(0).permutation(lines)[:_IMAGES_KEPT]
        lines = np.union1d(sample, worst_rows(outcome.parts[part])[:_MISTAKES_KEPT])
        if part == "train" and (oob := outcome.parts.get("oob")):  # the page shows these instead
            worst = oob.about["row"].to_numpy()[worst_rows(oob)[:_MISTAKES_KEPT]]
            lines = np.union1d(lines, np.flatnonzero(np.isin(data.rows[rows], worst)))
    return data.columns.iloc[rows[lines]].set_axis(pd.Index(lines))
