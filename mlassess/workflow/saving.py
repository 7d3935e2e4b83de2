"""A predictor as plain files in a run, and back."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from mlassess.config.model import MODELS
from mlassess.datasets.layout import Layout
from mlassess.features.blocks import Features
from mlassess.features.target import Target
from mlassess.models.base import load_model
from mlassess.store.documents import document_bytes
from mlassess.store.run import SavedRun, damaged, read_document, read_file
from mlassess.workflow.predictor import Pipeline, Predictor, PredictorData


@dataclass(frozen=True)
class SavedPipeline:
    model_type: str
    features: Features
    target: Target
    files: dict[str, str]  # the model's own name for each of its files, and the run's


@dataclass(frozen=True)
class SavedColumn:
    """A few rows' values. A date is written as in ISO 8601, and a missing value as null."""

    name: str
    dtype: Literal["float64", "datetime64[us]", "category"]
    values: list[float | None] | list[str | None]

    @classmethod
    def of(cls, column: pd.Series) -> "SavedColumn":
        if column.dtype.kind in "fiu":
            numbers = column.to_numpy(np.float64).tolist()
            return cls(column.name, "float64", [None if np.isnan(n) else n for n in numbers])
        texts = [None if pd.isna(value) else str(value) for value in column]
        return cls(column.name, "datetime64[us]" if column.dtype.kind == "M" else "category", texts)

    def array(self) -> Any:
        if self.dtype == "category":
            return pd.Categorical(pd.array(self.values, dtype="str"))
        return np.array(self.values, self.dtype)


@dataclass(frozen=True)
class SavedPredictor(PredictorData):
    pipelines: list[SavedPipeline]
    layout: Layout  # how the training file was read
    background: list[SavedColumn] | None = None


def _plain(predictor: PredictorData) -> dict[str, Any]:
    return {one.name: getattr(predictor, one.name) for one in fields(PredictorData)}


def predictor_files(
    predictor: Predictor, layout: Layout, name: str, prefix: str = ""
) -> Iterator[tuple[str, bytes]]:
    """The models' files, whose names start with `prefix`, and then the document `name`."""
    pipelines = []
    for index, pipeline in enumerate(predictor.pipelines):
        number = "" if predictor.single else f"-{index + 1}"
        names = {}
        for own_name, content in pipeline.model.to_files().items():
            names[own_name] = prefix + own_name.replace(".", f"{number}.", 1)
            yield names[own_name], content
        pipelines.append(
            SavedPipeline(pipeline.model_type, pipeline.features, pipeline.target, names)
        )
    rows = predictor.background
    background = None if rows is None else [SavedColumn.of(one) for _, one in rows.items()]
    saved = SavedPredictor(pipelines, layout, background, **_plain(predictor))
    yield name, document_bytes(SavedPredictor, saved)


def load_predictor(run: SavedRun, name: str) -> tuple[Predictor, Layout]:
    """The predictor that the document `name` describes, and how to read rows for it."""
    saved = read_document(run, name, SavedPredictor)
    if not 0 < len(saved.pipelines) == len(saved.weights):
        raise damaged(run, name, "it needs one weight for each pipeline")
    if saved.proxy and saved.proxy.pipeline not in range(len(saved.pipelines)):
        raise damaged(run, name, "its proxy is none of its pipelines")
    if saved.calibration and len(saved.calibration.biases) != len(run.record.get("classes", [])):
        raise damaged(run, name, "its calibration needs one bias for each class")
    pipelines = [_load_pipeline(run, name, pipeline) for pipeline in saved.pipelines]
    predictor = Predictor(pipelines, **_plain(saved))
    try:
        _check_columns(saved, predictor.columns)
        if saved.background:
            rows = pd.DataFrame({column.name: column.array() for column in saved.background})
            predictor = replace(predictor, background=rows)
    except ValueError as error:
        raise damaged(run, name, error) from None
    return predictor, saved.layout


def _check_columns(saved: SavedPredictor, columns: list[str]) -> None:
    effects = saved.intervals.log_size.effects if saved.intervals else []
    if not {*saved.missing_shares, *(effect.column for effect in effects)} <= {None, *columns}:
        raise ValueError("it names a column that its models do not read")
    if saved.exposure != saved.layout.exposure:
        raise ValueError("its exposure is not that of its layout")
    if groups := saved.group_effects:
        shape = len(groups.groups), saved.pipelines[0].target.n_classes or 1
        if np.shape(groups.offsets) != shape or not set(groups.columns) <= set(columns):
            raise ValueError("its group effects do not fit its models")
    if saved.background and [column.name for column in saved.background] != columns:
        raise ValueError("its background rows need the columns that its models read")


def _load_pipeline(run: SavedRun, name: str, saved: SavedPipeline) -> Pipeline:
    target = saved.target
    if (
        saved.model_type not in MODELS
        or not saved.files
        or target.n_classes != len(run.record.get("classes", []))
        or not np.isin(target.seen, np.arange(target.n_classes)).all()
    ):
        raise damaged(run, name, "it does not fit the run's record")
    contents = {own_name: read_file(run, file) for own_name, file in saved.files.items()}
    try:
        model = load_model(saved.model_type, contents)
        if (model.n_features, model.n_outputs) != (saved.features.width, target.n_outputs):
            raise ValueError(f"its shape does not fit {name}")
    except (ValueError, NotImplementedError) as error:
        raise damaged(run, next(iter(saved.files.values())), error) from None
    return Pipeline(saved.model_type, saved.features, target, model)
