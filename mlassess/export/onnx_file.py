"""The ONNX file of a run, which is tried in onnxruntime before anyone gets it."""

import json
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
from mlassess.errors import UserError, listing, quote
from mlassess.export.predictor import to_onnx
from mlassess.features.arrays import Arrays
from mlassess.models.gaussian_process import KernelModel
from mlassess.reading.header import Names
from mlassess.reading.missing import NaValues
from mlassess.store import files
from mlassess.store.run import SavedRun, has_file, read_table

_TOLERANCE = 1e-5
_USUAL_LEVEL = 0.9
_MOST_ROWS, _ALTERED_ROWS = 10_000, 300


def checked_onnx(model: SavedModel, level: float | None, jobs: int) -> tuple[bytes, dict[str, Any]]:
    """The file's content, and what to tell of it."""
    model.check(Options(interval=level))
    with suppress(UserError):
        model.check(Options(interval=level or _USUAL_LEVEL))
        level = level or _USUAL_LEVEL
    layout = plain_layout(model.layout)
    proto = to_onnx(model.predictor, layout, model.classes, level)
    about = {"run": model.run.id, "target": model.target, "classes": json.dumps(model.classes)}
    helper.set_model_props(proto, about | ({"interval": str(level)} if level else {}))
    content = proto.SerializeToString()

    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = jobs
    session = onnxruntime.InferenceSession(content, settings, ["CPUExecutionProvider"])
    rows, made_up = _trial_rows(model.run, layout)
    found = session.run(None, {name: _as_input(column) for name, column in rows.items()})
    return content, {
        "inputs": list(rows),
        "outputs": [output.name for output in proto.graph.output],
        "interval": level,
        "checked_rows": len(rows),
        "largest_difference": _compare(model, layout, rows, level, found, jobs),
        "warnings": _warnings(model, made_up),
    }


def plain_layout(layout: Layout) -> Layout:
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


def _as_input(column: pd.Series) -> Any:
    if column.dtype.kind == "M":
        column = (column - pd.Timestamp(0)) / pd.Timedelta(seconds=1)
    return (column if column.dtype.kind == "f" else column.fillna("")).to_numpy()[:, None]


def _trial_rows(run: SavedRun, layout: Layout) -> tuple[pd.DataFrame, list[str]]:
    """The run's rows, then some with missing and unseen values; and the made-up columns."""
    random = np.random.default_rng(0)
    kept = read_table(run, files.ROWS) if has_file(run, files.ROWS) else pd.DataFrame()
    known = {name: kept[name] for name in layout.required if name in kept}
    if absent := [layout.kinds[name] for name in layout.required if name not in known]:
        # A run keeps its derived columns, but not those that they come from.
        source = layout.keeping([kind.name for kind in absent])
        with suppress(UserError):
            known |= next(read_new_rows(Path(run.source or ""), source, Reading())).features
    count = min(max(map(len, known.values()), default=_ALTERED_ROWS), _MOST_ROWS)
    columns = {}
    for name in layout.required:
        kind = layout.kinds[name]
        stand_ins = {"number": [0.0, 1.0], "date": pd.date_range("2020", periods=400, freq="25h")}
        values = pd.Series(known.get(name, stand_ins.get(kind.kind, getattr(kind, "levels", "a"))))
        values = values.astype({"number": float, "date": "M8[us]"}.get(kind.kind, object))
        values = pd.Series(np.resize(values.to_numpy(), count + _ALTERED_ROWS), dtype=values.dtype)
        chance = np.append(np.ones(count), random.random(_ALTERED_ROWS))
        if kind.kind in ("category", "text") and name in layout.feature_names:
            values = values.mask(chance < 0.2, "an unseen category")
        columns[name] = values if layout.image else values.mask(chance < 0.1)
    return pd.DataFrame(columns), [name for name in layout.required if name not in known]


def _compare(
    model: SavedModel,
    layout: Layout,
    rows: pd.DataFrame,
    level: float | None,
    found: list[Any],
    jobs: int,
) -> float:
    """The largest difference from `predict`, relative or in probability. Refuses a large one."""
    predictor = model.predictor
    features = pd.concat(batch.columns for batch in read_new_rows(rows, layout, Reading()))
    table = Arrays.of(features)
    outputs = predictor.outputs(table, jobs)
    predicted = predictor.decide(outputs, table)
    if model.classes:
        chosen = outputs[np.arange(len(rows)), pd.Index(model.classes).get_indexer(found[0])]
        # Rounding may decide a tie either way.
        margins = np.abs(chosen - outputs.max(axis=1))
        if predictor.threshold is not None:
            margins = np.abs(outputs[:, 1] - predictor.threshold)
        is_same = np.take(model.classes, predicted) == found[0]
        errors = [
            np.where(is_same, 0, margins),
            *(np.abs(one - outputs).max(1) for one in found[1:]),
        ]
    else:
        ends = predictor.intervals.bounds(level, predicted, features) if level else ()  # type: ignore[union-attr]
        least = np.median(np.abs(predicted)) / 100 or 1.0  # near 0, no digit is significant
        pairs = zip(found, [predicted, *ends], strict=True)
        errors = [np.abs(one - right) / np.maximum(np.abs(right), least) for one, right in pairs]
    worst = np.max(errors, axis=0)
    if wrong := np.count_nonzero(~(worst <= _TOLERANCE)):
        raise UserError(
            f"run {model.run.id}: in onnxruntime, its ONNX form differs from `predict` on "
            f"{wrong:,} of {len(rows):,} rows, by up to {worst.max():.2g}, so nothing was written. "
            "Export this run with --format mlflow."
        )
    return float(worst.max())


def _warnings(model: SavedModel, made_up: list[str]) -> list[str]:
    found = []
    models = [pipeline.model for pipeline in model.predictor.pipelines]
    if count := sum(len(one.centres) for one in models if isinstance(one, KernelModel)):
        found.append(f"The file holds {count:,} training rows, encoded, in a Gaussian process.")
    if groups := model.predictor.group_effects:
        found.append(f"The file holds the training rows' values of {listing(groups.columns)}.")
    for name in model.layout.required:
        if getattr(model.layout.kinds[name], "zone", None) == "local":
            found.append(f"Give {quote(name)} as its local clock shows it, as if that were UTC.")
    if made_up:
        found.append(
            f"The run's table is gone, so {listing(made_up)} had made-up values in the check."
        )
    return found
