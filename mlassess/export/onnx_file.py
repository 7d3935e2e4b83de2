"""The ONNX file of a run, which is tried in onnxruntime before anyone gets it."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
from onnx import helper

from mlassess.commands.predict import Options, SavedModel
from mlassess.config.dataset import Reading
from mlassess.datasets.layout import Layout
from mlassess.datasets.new_rows import read_new_rows
from mlassess.errors import UserError, listing
from mlassess.experiment.held_out import load_whole_predictor
from mlassess.export import trial
from mlassess.export.predictor import to_onnx
from mlassess.forecasting.series import joined
from mlassess.models.gaussian_process import KernelModel
from mlassess.reading.header import Names
from mlassess.reading.missing import NaValues
from mlassess.store.run import SavedRun
from mlassess.workflow.predictor import Predictor

_TOLERANCE = 1e-5
_USUAL_LEVEL = 0.9


def checked_onnx(run: SavedRun, level: float | None, jobs: int) -> tuple[bytes, dict[str, Any]]:
    """The file's content, and what to tell of it."""
    predictor, saved = load_whole_predictor(run)
    if level is not None:
        SavedModel(run).check(Options(interval=level))
    elif predictor.intervals:
        with suppress(UserError):  # too few errors
            predictor.intervals.radius(_USUAL_LEVEL)
            level = _USUAL_LEVEL
    layout, classes = plain_layout(saved), run.record.get("classes", [])
    model = to_onnx(predictor, layout, classes, level)
    about = {"run": run.id, "target": run.record["data"]["target"], "classes": json.dumps(classes)}
    helper.set_model_props(model, about | ({"interval": str(level)} if level else {}))
    content = model.SerializeToString()

    real = trial.real_columns(run, saved, layout.required)
    rows = trial.trial_rows(real, layout)
    table = joined(*(batch.columns for batch in read_new_rows(rows, layout, Reading())))
    errors = trial.differences(
        trial.run_file(content, rows, jobs), predictor, table, classes, level
    )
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
