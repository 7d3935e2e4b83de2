"""A data set and its split: all that runs with the same data settings can share."""

import json
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mlassess.array_types import Array, Floats, Hashes, Indices
from mlassess.assessment.predictions import Predictions
from mlassess.config.dataset import Reading
from mlassess.config.model import Average
from mlassess.config.schema import Config
from mlassess.datasets.dataset import Dataset
from mlassess.datasets.layout import Layout
from mlassess.datasets.loading import load_dataset
from mlassess.datasets.target import against_rest, find_class
from mlassess.errors import UserError, listing, quote
from mlassess.features.target import best_constant
from mlassess.forecasting.backtest import Backtest, plan_backtest
from mlassess.locations import locate
from mlassess.metrics import METRICS
from mlassess.models.base import Outputs
from mlassess.progress import Progress
from mlassess.reading.header import Names
from mlassess.record import Finding
from mlassess.rows import Rows
from mlassess.splits.choosing import Structures
from mlassess.splits.dividing import Fold
from mlassess.splits.plan import SplitPlan, plan_split, unsealed_structures
from mlassess.workflow.predictor import Predictor


@dataclass(eq=False)
class Resamples:
    data: Dataset
    plan: SplitPlan
    rows: Rows  # all of them, the sealed ones too
    backtest: Backtest | None = None  # of a forecast, whose `data` has a row for each step
    # Work that later fits can reuse. Only a sweep keeps more than the latest fold's.
    keeps_all: bool = False
    taken: dict[int | None, Rows] = field(default_factory=dict)
    findings: dict[Any, list[Finding]] = field(default_factory=dict)

    @property
    def folds(self) -> list[Fold]:
        return self.plan.split.folds

    @property
    def source(self) -> Dataset:
        """The table as it was read."""
        return self.backtest.source if self.backtest else self.data

    @cached_property
    def structures(self) -> Structures | None:
        return unsealed_structures(self.data, self.plan, self.rows.target)

    def training_indices(self, fold: int | None) -> Indices:
        """Of a fold or, for None, of the refit."""
        return self.plan.refit if fold is None else self.folds[fold].train

    def training_rows(self, fold: int | None) -> Rows:
        rows = self.taken.get(fold)
        if rows is None:
            if not self.keeps_all:
                self.taken.clear()
            rows = self.taken[fold] = self.rows.take(self.training_indices(fold))
        return rows

    def constant(self, indices: Indices, average: Average) -> Floats:
        """(outputs,) The guess without features that these rows give, for a unit of exposure."""
        rows = self.rows.as_rates()
        weights = None if rows.weights is None else rows.weights[indices]
        target = rows.target[indices]
        return best_constant(target, len(rows.classes), average, weights, rows.quantile)

    def predict(self, predictor: Predictor, indices: Indices, jobs: int) -> Predictions:
        table = self.rows.columns.iloc[indices]
        outputs = predictor.outputs(table, jobs)
        predicted = predictor.decide(outputs, table)
        return self.predictions(indices, outputs, predicted, predictor.are_scores)

    def predictions(
        self, indices: Indices, outputs: Outputs, predicted: Array, are_scores: bool = False
    ) -> Predictions:
        """`outputs` (indices, outputs) and `predicted` (indices,) beside the truth."""
        about = identify(self.data, self.rows, self.plan.keys, indices)
        if self.backtest:
            about = about.assign(**self.backtest.about.iloc[indices].reset_index(drop=True))
        truth, classes = self.rows.target[indices], self.rows.classes
        probabilities = outputs if classes else None
        return Predictions(about, truth, predicted, classes, probabilities, are_scores)


def identify(data: Dataset, rows: Rows, keys: Hashes, indices: Indices) -> pd.DataFrame:
    """The `Predictions.about` of the rows at `indices`."""
    identity = {"key": keys} if data.ids is None else {"id": data.ids.array}
    known = {"row": data.rows, **identity, **rows.about}
    return pd.DataFrame({name: values[indices] for name, values in known.items()})


def load_data(
    config: Config,
    progress: Progress,
    frame: pd.DataFrame | None = None,
    layout: Layout | None = None,
) -> Dataset:
    """The config's table, or `frame` in its place. With `layout`, read as it was in training."""
    return load_dataset(
        config.dataset,
        task=config.task,
        time_column=config.split.time_column,
        group_column=config.split.group,
        progress=progress,
        frame=frame,
        layout=layout,
    )


def load_labelled(
    config: Config, table: Path | pd.DataFrame, reading: Reading, layout: Layout, progress: Progress
) -> Dataset:
    """Another table of labelled rows, read as the config's own was in training."""
    path, frame = (locate(table), None) if isinstance(table, Path) else (None, table)
    config = config.model_copy(update={"dataset": config.dataset.for_file(path, reading)})
    return load_data(config, progress, frame, layout)


def make_resamples(config: Config, data: Dataset) -> Resamples:
    backtest = None
    if config.forecast:
        data, plan, backtest = plan_backtest(config, data)
    else:
        plan = plan_split(config.split, data, config.dataset.sample)
    target, classes = data.target, data.classes
    if config.dataset.positive is not None:  # after the split, so that it moves no row
        positive = find_class(config.dataset.positive, classes, "dataset.positive")
        target = (target == positive).astype(np.int32)
        classes = against_rest(classes, positive)
    features, monotone, notes = _monotone_features(config, data, plan.features, classes)
    plan, exposure = replace(plan, warnings=[*plan.warnings, *notes]), data.layout.exposure
    rows = Rows(
        columns=data.columns[[*features, exposure] if exposure else features],
        target=target,
        classes=classes,
        weights=data.weights,
        times=plan.times,
        groups=plan.groups,
        gap=plan.config.gap,
        text=tuple(name for name in data.text if name in features),
        full_scale=data.image.full_scale if data.image else None,
        exposure=exposure,
        quantile=config.quantile,
        monotone=monotone,
    )
    return Resamples(data, plan, rows, backtest)


def data_key(config: Config) -> str:
    """Equal for configs that load the same Dataset."""
    dataset = config.dataset.model_dump(exclude={"sample", "log_target", "positive"})
    return json.dumps([config.task, dataset, config.split.time_column, config.split.group])


def resamples_key(config: Config) -> str:
    """Equal for configs that make the same Resamples."""
    dataset = config.dataset
    sections = [dict(config.split), dict(config.forecast or {}), config.quantile, config.monotone]
    return json.dumps([data_key(config), dataset.sample, dataset.positive, sections])


def check_target(config: Config, data: Dataset) -> None:
    """Refuse a target that a metric or the logarithm cannot take."""
    dividing = [name for name in config.metrics if METRICS[name].divides_by_truth]
    if dividing and not data.target.all():
        raise UserError(
            f"{data.place(int((data.target == 0).argmax()))}, column "
            f"{quote(config.dataset.target)}: {dividing[0]} divides by the true value, and this "
            "is 0. Use mae or rmsle."
        )
    users = [name for name in config.metrics if METRICS[name].takes_logs]
    users += ["dataset.log_target"] * config.dataset.log_target
    users += [name for name in config.metrics if METRICS[name].needs_amounts]
    if users and (data.target < 0).any():
        at = int((data.target < 0).argmax())
        raise UserError(
            f"{data.place(at)}, column {quote(config.dataset.target)}: {data.target[at]:g} is "
            f"negative, and amounts from 0 up are needed by {' and '.join(users)}. If it is a "
            "missing value, add it to dataset.na_values; otherwise use rmse or mae, without "
            "log_target."
        )


def check_trainable(config: Config, resamples: Resamples) -> None:
    """Refuse what this config cannot do with these rows, before any fitting."""
    data, target, classes = resamples.data, resamples.rows.target, resamples.rows.classes
    check_target(config, resamples.source)
    if config.threshold and len(classes) > 2:
        raise UserError(
            f"threshold: this needs two classes, and there are {len(classes)}: {listing(classes)}. "
            "Set dataset.positive, or remove the threshold."
        )
    for fold in (resamples.plan.split.kept, *resamples.folds):
        seen = target[fold.train]
        if len(seen) < 2:
            raise UserError(
                f"{data.source}: only one row is left to train on. Add rows, or hold out fewer."
            )
        if classes and not np.ptp(seen):
            raise UserError(
                f"{data.source}, column {quote(config.dataset.target)}: the training rows hold "
                f"only one class, {quote(classes[seen[0]])}. Add rows of another, or change the "
                "split or dataset.sample."
            )
        weights = resamples.rows.as_rates().weights
        if weights is not None and not weights[fold.train].any():
            key = "exposure" if data.weights is None else "weight"
            raise UserError(
                f"dataset.{key}: every training row has a weight of 0. Change the split or the "
                f"{key}s."
            )


def _monotone_features(
    config: Config, data: Dataset, features: list[str], classes: list[str]
) -> tuple[list[str], dict[str, int], list[str]]:
    """The features that may stay, the sign that some of them must keep, and notes."""
    if not config.monotone:
        return features, {}, []
    if len(classes) > 2 or data.image:
        raise UserError(
            "monotone: this needs a table with an amount or two classes to predict. Set "
            "dataset.positive, or remove monotone."
        )
    columns, signs = list(data.columns), {}
    names = Names("the table", columns)
    times = [*config.split.time_columns, config.dataset.as_of or ""]
    matched = [key for join in config.dataset.join for key in (*join.keys, *times)]
    join_keys = {index for key in matched for index in names.every(key)}
    sources = {name: data.layout.formulas.needed_for([name], columns) for name in features}
    for written, direction in config.monotone.items():
        index = names.find(written, "monotone")
        name, key = columns[index], f"monotone: {quote(written)}"
        if not any(name in used for used in sources.values()):
            raise UserError(f"{key} is not a feature. Remove it.")
        if index in join_keys:
            raise UserError(f"{key} picks the rows of dataset.join, so it cannot hold. Remove it.")
        if data.columns[name].dtype.kind != "f" and name not in config.dataset.ordered:
            raise UserError(
                f"{key} has no order of its own. List its levels in dataset.ordered, or derive a "
                "number from it and name that."
            )
        signs[name] = 1 if direction == "increasing" else -1

    notes, kept = [], []
    for name in features:
        inputs = sources[name] - {name}
        if named := sorted(inputs & signs.keys()):
            notes.append(
                f"The feature {quote(name)} is left out: it is derived from {listing(named)}, so "
                "it could break monotone."
            )
            continue
        kept.append(name)
        moving = [one for one in features if one != name and inputs & sources[one]]
        if name in signs and moving:
            notes.append(
                f"monotone holds for {quote(name)} while the other features stay as they are, but "
                f"its inputs also move {listing(moving)}. To prevent that, use dataset.drop."
            )
    return kept, {name: sign for name, sign in signs.items() if name in kept}, notes
