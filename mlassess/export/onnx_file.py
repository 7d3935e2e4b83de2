"""The ONNX file of a run, which is tried in onnxruntime before anyone gets it."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import pandas as pd
from onnx import helper

from mlassess.commands.predict import Options, SavedModel
from mlassess.config.dataset import Reading
from mlassess.datasets.layout import Layout
from mlassess.datasets.new_rows import read_new_rows
from mlassess.errors import UserError, listing
from mlassess.experiment.held_out import load_whole_predictor
from mlassess.export.predictor import to_onnx
from mlassess.forecasting.series import joined
from mlassess.models.gaussian_process import KernelModel
from mlassess.reading.header import Names
from mlassess.reading.missing import NaValues
from mlassess.store import files
from mlassess.store.run import SavedRun, has_file, read_table
from mlassess.workflow.predictor import Predictor

_TOLERANCE = 1e-5
_USUAL_LEVEL = 0.9
_MOST_ROWS, _ALTERED_ROWS = 10_000, 300
_STAND_INS = {"number": [0.0, 1.0], "date": pd.date_range("2020", periods=400, freq="25h")}


def checked_onnx(run: SavedRun, level: float | None, jobs: int) -> tuple[bytes, dict[str, Any]]:
    """The file's content, and what to tell of it."""
    predictor, saved = load_whole_predictor(run)
    if level is not None:
        SavedModel(run).check(Options(interval=level))
    elif predictor.intervals:
        with suppress(UserError):  # too few errors
            predictor.intervals.radius(_USUAL_LEVEL)
            level = _USUAL_LEVEL
    layout, classes = _plain_layout(saved), run.record.get("classes", [])
    model = to_onnx(predictor, layout, classes, level)
    about = {"run": run.id, "target": run.record["data"]["target"], "classes": json.dumps(classes)}
    helper.set_model_props(model, about | ({"interval": str(level)} if level else {}))
    content = model.SerializeToString()

    real = _real_columns(run, saved, layout.required)
    rows = _trial_rows(real, layout)
    table = joined(*(batch.columns for batch in read_new_rows(rows, layout, Reading())))
    errors = _differences(_run_file(content, rows, jobs), predictor, table, classes, level)
    if wrong := np.count_nonzero(~(errors <= _TOLERANCE)):
        raise UserError(
            f"run {run.id}: in onnxruntime, its ONNX form differs from `predict` on {wrong:,} of "
            f"{len(rows):,} rows, by up to {errors.max():.2g}, so nothing was written. Export this "
            "run with --format mlflow."
        )
    return content, {
        "inputs": layout.required,
        "outputs": [output.name for output in model.graph.output],
        "interval": level,
        "checked_rows": len(rows),
        "largest_difference": float(errors.max()),
        "warnings": list(_warnings(predictor, saved, [name for name in rows if name not in real])),
    }


def _plain_layout(layout: Layout) -> Layout:
    """For columns that come typed, however the training file wrote them. Joined ones come too."""
    plain = {"units": None, "format": None, "zone": None}
    features, inputs = (
        [kind.model_copy(update=plain) for kind in kinds]
        for kinds in (layout.features, layout.inputs)
    )
    markers = NaValues(Names("the table", layout.required), (), layout.na_values)
    missing = {name: markers.words(index) for index, name in enumerate(layout.required)}
    return Layout(
        features=features,
        inputs=inputs,
        image=layout.image,
        derive=layout.derive,
        na_values=missing,
    ).keeping(layout.feature_names)


def _real_columns(run: SavedRun, saved: Layout, names: list[str]) -> dict[str, Any]:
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


def _trial_rows(real: dict[str, Any], layout: Layout) -> pd.DataFrame:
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


def _run_file(content: bytes, rows: pd.DataFrame, jobs: int) -> list[Any]:
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = jobs
    session = onnxruntime.InferenceSession(content, settings, ["CPUExecutionProvider"])
    inputs = {}
    for name, cells in rows.items():
        if cells.dtype.kind == "M":
            cells = (cells - pd.Timestamp("1970")) / pd.Timedelta(seconds=1)
        inputs[name] = (cells if cells.dtype.kind == "f" else cells.fillna("")).to_numpy()[:, None]
    return list(session.run(None, inputs))


def _differences(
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


def _warnings(predictor: Predictor, layout: Layout, made_up: list[str]) -> Iterator[str]:
    for model in (pipeline.model for pipeline in predictor.pipelines):
        if isinstance(model, KernelModel):
            count = len(model.experts.points if model.experts else model.centres)
            yield f"The file holds {count:,} training rows, encoded, in a Gaussian process."
    if groups := predictor.group_effects:
        yield f"The file holds the training rows' values of {listing(groups.columns)}."
    if local := [n for n, kind in layout.kinds.items() if getattr(kind, "zone", None) == "local"]:
        yield f"Give {listing(local)} as the local clock shows it, as if that were UTC."
    if made_up:
        yield f"The run's table was not at hand, so the check had made-up {listing(made_up)}."
