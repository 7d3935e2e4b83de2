"""A regression's errors on rows that its model had not seen, from which intervals are made."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from mlassess.assessment.conformal import Errors
from mlassess.assessment.predictions import Predictions
from mlassess.errors import UserError, quote
from mlassess.experiment.saved import load_predictions
from mlassess.store import files
from mlassess.store.run import Run, damaged, has_file, read_table


def held_out_errors(
    parts: Mapping[str, Predictions], features: pd.DataFrame, log_target: bool
) -> Errors:
    """Those of the validation rows or else the out-of-bag ones, as far as `features` has them.

    `features` is indexed by the predictions' `row`.
    """
    held_out = parts["validation" if "validation" in parts else "oob"]
    lines = features.index.get_indexer(held_out.about["row"])
    known = np.flatnonzero(lines >= 0)
    never_negative = all(part.truth.min() >= 0 for part in parts.values())
    return Errors(held_out.take(known), features.iloc[lines[known]], log_target, never_negative)


def saved_errors(run: Run, columns: list[str]) -> Errors:
    """As `held_out_errors`, from a run's files, with these of its features."""
    if run.record["task"] != "regression":
        raise UserError(
            f"run {run.id} predicts classes, and intervals are for regression. Its probabilities "
            "say how sure it is; see calibrate in the config."
        )
    names: list[str] = [part for part in ("train", "oob", "validation") if part in run.metrics]
    if names == ["train"]:
        raise UserError(
            f"run {run.id} has no errors on rows that its model had not seen. Train with "
            "validation rows, or a forest with model.oob_score: true."
        )
    parts = {part: load_predictions(run, part) for part in names}
    rows = parts.get("validation", parts["train"]).about["row"]
    features = pd.DataFrame(index=rows)
    if columns and has_file(run, files.ROWS):
        features = saved_rows(run, columns)
        features.index = rows.take(features.index)
    return held_out_errors(parts, features, run.record["config"]["dataset"]["log_target"])


def saved_rows(run: Run, columns: list[str]) -> pd.DataFrame:
    """These columns of the rows that the run kept, indexed by line in their predictions."""
    table = read_table(run, files.ROWS)
    if missing := [name for name in columns if name not in table]:
        raise damaged(run, files.ROWS, f"it lacks {quote(missing[0])}")
    return table[columns]
