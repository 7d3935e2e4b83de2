"""Trying an ONNX file in onnxruntime, on a run's rows, against its predictor."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import pandas as pd

from mlassess.config.dataset import Reading
from mlassess.datasets.layout import Layout
from mlassess.datasets.new_rows import read_new_rows
from mlassess.errors import UserError
from mlassess.store import files
from mlassess.store.run import SavedRun, has_file, read_table
from mlassess.workflow.predictor import Predictor

_MOST_ROWS, _ALTERED_ROWS = 10_000, 300
_STAND_INS = {"number": [0.0, 1.0], "date": pd.date_range("2020", periods=400, freq="25h")}


def real_columns(run: SavedRun, saved: Layout, names: list[str]) -> dict[str, Any]:
    """A run keeps its derived columns, but those that they come from are only in its table."""
    kept = read_table(run, files.ROWS) if has_file(run, files.ROWS) else pd.DataFrame()
    found = {name: kept[name] for name in names if name in kept}
    if absent := [name for name in names if name not in found]:
        fields = {key: getattr(saved, key) for key in Layout.model_fields}
        whole = Layout.model_validate(fields | {"features": [*saved.kinds.values()], "inputs": []})
        with suppress(UserError):
            batches = read_new_rows(Path(run.source or ""), whole.keeping(absent), Reading())
            found |= next(batches).features
    return found


def trial_rows(real: dict[str, Any], layout: Layout) -> pd.DataFrame:
    """The real rows, and then some with missing and unseen values. Other columns are made up."""
    count = min(max(map(len, real.values()), default=_ALTERED_ROWS), _MOST_ROWS)
    columns, random = {}, np.random.default_rng(0)
    for name in layout.required:
        kind = layout.kinds[name]
        cells = real.get(name, _STAND_INS.get(kind.kind, getattr(kind, "levels", None) or "a"))
        dtype: Any = {"number": float, "date": "M8[us]"}.get(kind.kind, object)
        values = pd.Series(np.resize(np.asarray(cells, dtype), count + _ALTERED_ROWS), dtype=dtype)
        chance = np.append(np.ones(count), random.random(_ALTERED_ROWS))
        if dtype is object and name in layout.feature_names:
            values = values.mask(chance < 0.2, "an unseen category")
        columns[name] = values if layout.image else values.mask(chance < 0.1)
    return pd.DataFrame(columns)


def run_file(content: bytes, rows: pd.DataFrame, jobs: int) -> list[Any]:
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = jobs
    session = onnxruntime.InferenceSession(content, settings, ["CPUExecutionProvider"])
    inputs = {}
    for name, cells in rows.items():
        if cells.dtype.kind == "M":
            cells = (cells - pd.Timestamp("1970")) / pd.Timedelta(seconds=1)
        inputs[name] = (cells if cells.dtype.kind == "f" else cells.fillna("")).to_numpy()[:, None]
    return list(session.run(None, inputs))


def differences(
    found: list[Any], predictor: Predictor, table: pd.DataFrame, classes: list[str], level: Any
) -> Any:
    """(rows,) How far the file's outputs are from `predict`'s: relative, or in probability."""
    outputs = predictor.outputs(table, 1)
    predicted = predictor.decide(outputs, table)
    if classes:
        # Rounding may decide a tie either way, so another class counts by its margin.
        chosen = pd.Index(classes).get_indexer(found[0])
        margins = outputs.max(axis=1) - outputs[np.arange(len(table)), chosen]
        if predictor.threshold is not None:
            margins = np.abs(outputs[:, 1] - predictor.threshold)
        errors = [np.abs(probabilities - outputs).max(axis=1) for probabilities in found[1:]]
        return np.max([np.where(chosen == predicted, 0, margins), *errors], axis=0)
    expected = np.array([predicted])
    if level and predictor.intervals:
        expected = np.array([predicted, *predictor.intervals.bounds(level, predicted, table)])
    least = np.nanmedian(np.abs(predicted)) / 100 or 1.0  # near 0, no digit is significant
    shares = np.abs(found - expected) / np.maximum(np.abs(expected), least)
    return np.where(np.isnan(found) & np.isnan(expected), 0, shares).max(axis=0)
