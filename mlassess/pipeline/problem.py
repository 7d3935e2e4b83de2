"""The data and its split: all that trials with the same data settings can share."""

import json
import zlib
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mlassess.assessment.predictions import fingerprint
from mlassess.config.schema import Config
from mlassess.datasets import Dataset, load_dataset
from mlassess.datasets.classes import against_rest, find_class
from mlassess.errors import UserError, listing, quote
from mlassess.metrics import METRICS
from mlassess.progress import Progress
from mlassess.record import Finding
from mlassess.splits.dividing import Indices, Split, make_split


@dataclass(eq=False)
class Problem:
    data: Dataset
    target: NDArray[Any]  # values, or codes into `classes`
    classes: list[str]  # of two, the second is the positive one
    times: NDArray[Any] | None
    groups: Indices | None
    split: Split
    # Work that later fits can reuse. Only a sweep keeps more than the latest matrices.
    keeps_all: bool = False
    prepared: dict[Any, Any] = field(default_factory=dict)
    findings: dict[tuple[str, ...], list[Finding]] = field(default_factory=dict)

    @cached_property
    def table(self) -> pd.DataFrame:
        """The feature columns."""
        return self.data.columns[self.data.features]

    def about(self, rows: Indices) -> pd.DataFrame:
        columns: dict[str, Any] = {"row": self.data.rows[rows]}
        if self.data.ids is not None:
            columns["id"] = self.data.ids.array.take(rows)
        if self.times is not None:
            columns["time"] = self.times[rows]
        if self.groups is not None:
            columns["group"] = self.groups[rows]
        return pd.DataFrame(columns)

    def row_sets(self) -> dict[str, Indices]:
        split = self.split
        return {"train": split.kept.train, "validation": split.validation, "test": split.test}

    def fingerprints(self) -> dict[str, str]:
        sets = {part: rows for part, rows in self.row_sets().items() if len(rows)}
        prints = {k: fingerprint(self.data.rows[v], self.data.target[v]) for k, v in sets.items()}
        if "test" in sets and (names := self._names(sets["test"])) is not None:
            # Unlike their places, these survive a change to the other rows of the file.
            truth = self.data.target[sets["test"]]
            order = np.lexsort((truth, names))
            prints["test_names"] = fingerprint(names[order], truth[order])
        return prints

    def _names(self, rows: Indices) -> NDArray[np.float64] | None:
        """A number that stands for each row's time, or else its id."""
        if self.times is not None:
            return self.times[rows].astype(np.float64)
        if self.data.ids is None:
            return None
        return np.array([zlib.crc32(name.encode()) for name in self.data.ids.iloc[rows]], float)


def data_key(config: Config) -> str:
    """Equal for configs that load the same Dataset."""
    dataset = config.dataset.model_dump(exclude={"sample", "log_target", "positive"})
    return json.dumps([config.task, dataset, config.split.time_column, config.split.group])


def problem_key(config: Config) -> str:
    """Equal for configs that pose the same Problem."""
    dataset = config.dataset
    return json.dumps([data_key(config), dataset.sample, dataset.positive, dict(config.split)])


def load_data(config: Config, progress: Progress) -> Dataset:
    return load_dataset(
        config.dataset,
        task=config.task,
        time_column=config.split.time_column,
        group_column=config.split.group,
        progress=progress,
    )


def pose(config: Config, data: Dataset) -> Problem:
    times = groups = None
    if column := config.split.time_column:
        times = _complete(data, column, "split.column", "a time").to_numpy()
    if column := config.split.group:
        groups = pd.factorize(_complete(data, column, "split.group", "a group"))[0]
    split = make_split(
        config.split,
        len(data.target),
        times=times,
        groups=groups,
        labels=data.target if data.classes else None,  # as in the file: `positive` moves no row
        sealed=data.sealed,
        sample=config.dataset.sample,
    )
    target, classes = data.target, data.classes
    if config.dataset.positive is not None:
        positive = find_class(config.dataset.positive, classes, "dataset.positive")
        target, classes = (target == positive).astype(np.int32), against_rest(classes, positive)
    return Problem(data, target, classes, times, groups, split)


def _complete(data: Dataset, column: str, key: str, what: str) -> pd.Series:
    values = data.columns[column]
    gaps = np.flatnonzero(values.isna())
    if len(gaps):
        raise UserError(
            f"{data.place(int(gaps[0]))}, column {quote(column)}: empty, as in {len(gaps):,} rows "
            f"in all, but {key} needs {what} for every row. Fill them in or remove those rows."
        )
    return values


def check(config: Config, problem: Problem) -> None:
    """Refuse what this config cannot do with these rows, before any fitting."""
    data, classes = problem.data, problem.classes
    users = [name for name in config.metrics if METRICS[name].takes_logs]
    users += ["dataset.log_target"] * config.dataset.log_target
    if users and (problem.target < 0).any():
        at = int((problem.target < 0).argmax())
        raise UserError(
            f"{data.place(at)}, column {quote(config.dataset.target)}: {problem.target[at]:g} is "
            f"negative, and a logarithm is needed by {' and '.join(users)}. If it stands for a "
            "gap, add it to dataset.na_values; otherwise use rmse or mae, without log_target."
        )
    counts = getattr(config.model, "criterion", None) == "poisson"
    if counts and (problem.target.min() < 0 or not problem.target.any()):
        raise UserError(
            f"model.criterion: poisson is for counts, but {quote(config.dataset.target)} is "
            "negative in some rows or 0 in all. Use squared_error."
        )
    if config.threshold and len(classes) > 2:
        raise UserError(
            f"threshold: this needs two classes, and there are {len(classes)}: {listing(classes)}. "
            "Set dataset.positive, or remove the threshold."
        )
    for fold in (problem.split.kept, *problem.split.folds):
        seen = problem.target[fold.train]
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
