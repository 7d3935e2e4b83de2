"""Reading another tool's predictions: labels, numbers, probabilities or logits."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mlassess import limits
from mlassess.assessment.predictions import Predictions, decide
from mlassess.config.dataset import Reading
from mlassess.datasets import Kind, Table, label_key, read_columns
from mlassess.errors import UserError, listing, quote
from mlassess.metrics import METRICS, Task
from mlassess.pipeline.problem import against_rest, find_class

_PREFIX = "probability_"
_MOST_INFERRED_CLASSES = 20
_ROUNDING = 0.005  # for each probability, if it was written with two decimals
_OPPOSITES = {"0": "1", "-1": "1", "false": "true", "no": "yes", "n": "y", "f": "t"}


@dataclass(frozen=True)
class Sources:
    """Which columns of the file hold what."""

    truth: list[str]
    prediction: str | None
    outputs: list[str]  # of probabilities, or of logits
    are_logits: bool
    id: str | None
    time: str | None
    group: str | None


@dataclass
class Outside:
    path: Path
    sources: Sources
    reading: Reading
    warnings: list[str] = field(default_factory=list)

    def read(self, task: Task, others: list[str]) -> Table:
        sources = self.sources
        kinds: dict[str, Kind] = dict.fromkeys(others, "category")
        roles: list[tuple[str | None, Kind]] = [
            (sources.group, "category"),
            (sources.time, "time"),
            (sources.id, "id"),
        ]
        answer: Kind = "number" if task == "regression" else "label"
        roles += [(name, answer if len(sources.truth) == 1 else "number") for name in sources.truth]
        roles += [(sources.prediction, answer), *((name, "number") for name in sources.outputs)]
        needed = {name: kind for name, kind in roles if name}
        table = read_columns(
            self.path, needed | {n: k for n, k in kinds.items() if n not in needed}, self.reading
        )
        for name in needed:
            self.refuse(
                table, name, table.columns[name].isna(), "is empty. Fill it in or remove the row"
            )
        return table

    def refuse(self, table: Table, name: str, wrong: Any, problem: str) -> None:
        if len(rows := np.flatnonzero(wrong)):
            value = table.columns[name].iloc[rows[0]]
            shown = "the cell" if pd.isna(value) else quote(value)
            raise UserError(
                f"{table.place(int(rows[0]))}, column {quote(name)}: {shown} {problem}."
            )

    def infer_task(self, metrics: list[str], positive: str | None) -> Task:
        sources = self.sources
        if sources.outputs or len(sources.truth) > 1 or positive is not None:
            return "classification"
        if metrics and metrics[0] in METRICS:
            return METRICS[metrics[0]].task
        kinds: dict[str, Kind] = {
            name: "auto" for name in (*sources.truth, sources.prediction) if name
        }
        columns = read_columns(self.path, kinds, self.reading).columns
        if any(isinstance(kind, pd.CategoricalDtype) for kind in columns.dtypes):
            return "classification"
        distinct = np.unique(columns.dropna())
        if len(distinct) > _MOST_INFERRED_CLASSES or (distinct % 1).any():
            return "regression"
        self.warnings.append(
            "The whole numbers are taken as classes; --task regression changes that."
        )
        return "classification"

    def about(self, table: Table) -> pd.DataFrame:
        columns, sources = table.columns, self.sources
        about = pd.DataFrame({"row": np.arange(len(columns))})
        for role, name in (("id", sources.id), ("time", sources.time), ("group", sources.group)):
            if name:
                about[role] = pd.factorize(columns[name])[0] if role == "group" else columns[name]
        return about

    def values(self, table: Table) -> Predictions:
        truth, predicted = (
            table.columns[n].to_numpy() for n in (*self.sources.truth, self.sources.prediction)
        )
        return Predictions(self.about(table), truth, predicted, [])

    def labels(self, table: Table, positive: str | None) -> Predictions:
        sources = self.sources
        named = [
            name[len(_PREFIX) :] for name in sources.outputs if name.lower().startswith(_PREFIX)
        ]
        named = named if len(named) == len(sources.outputs) else []
        given = table.columns[sources.prediction].array if sources.prediction else None
        true = self._truth(table, [*named, *([] if given is None else given.categories)])
        classes = _in_order(
            [*true.categories, *([] if given is None else given.categories), *named]
        )
        outputs = self._outputs(table) if sources.outputs else None
        if outputs is not None and len(sources.outputs) > 1:
            owners = named or [str(code) for code in range(len(sources.outputs))]
            remedy = f"has no column among those of {listing(owners)}. Name them {_PREFIX}<class>"
            self.refuse(table, sources.truth[0], _codes(true, owners) < 0, remedy)
            classes = _in_order([*classes, *owners])
            outputs = outputs @ np.eye(len(classes))[_codes(pd.Categorical(owners), classes)]
        elif outputs is not None:
            owner = named[0] if named else positive
            classes = _with_opposite(classes, owner)
            if len(classes) > 2 and owner is None:
                raise UserError(
                    f"{self.path}: one column of probabilities, but the classes are "
                    f"{listing(classes)}. Name its class with --positive, or give a column for each."
                )
            if (
                owner is None
                and _OPPOSITES.get(label_key(classes[0]).lower()) != label_key(classes[1]).lower()
            ):
                self.warnings.append(
                    f"The column is taken as the probability of {quote(classes[1])}; --positive changes that."
                )
            code = 1 if owner is None else find_class(owner, classes, "--positive")
            if (
                len(classes) > 2
                and positive
                and find_class(positive, classes, "--positive") != code
            ):
                raise UserError(
                    f"--positive: the file has no probability for {quote(positive)}. Give its column."
                )
            outputs = np.where(
                np.arange(len(classes)) == code, outputs, (1 - outputs) / (len(classes) - 1)
            )
            positive = positive or classes[code]
        classes = _with_opposite(classes, positive)
        if len(classes) > limits.CLASSES:
            raise UserError(
                f"{self.path}: {len(classes):,} classes, past the limit of {limits.CLASSES:,}. "
                "If these are amounts, give --task regression."
            )
        truth, predicted = _codes(true, classes), None if given is None else _codes(given, classes)
        if positive is not None:
            code = find_class(positive, classes, "--positive")
            classes, truth = against_rest(classes, code), (truth == code).astype(np.int32)
            predicted = None if predicted is None else (predicted == code).astype(np.int32)
            outputs = (
                None
                if outputs is None
                else np.column_stack([1 - outputs[:, code], outputs[:, code]])
            )
        if predicted is None:
            assert outputs is not None
            predicted = decide(outputs)
        return Predictions(self.about(table), truth, predicted, classes, outputs)

    def _truth(self, table: Table, mentioned: list[str]) -> pd.Categorical:
        names = self.sources.truth
        if len(names) == 1:
            return table.columns[names[0]].array
        hot = table.columns[names].to_numpy()
        wrong = ~np.isin(hot, (0, 1)).all(axis=1) | (hot.sum(axis=1) != 1)
        self.refuse(
            table,
            names[0],
            wrong,
            f"starts a row that is not one-hot. Put one 1 among 0s in {listing(names)}",
        )
        by_name = mentioned and set(mentioned) <= set(names)
        return pd.Categorical.from_codes(
            hot.argmax(axis=1), names if by_name else [*map(str, range(len(names)))]
        )

    def _outputs(self, table: Table) -> NDArray[np.float64]:
        """(rows, columns) probabilities."""
        from scipy.special import expit, softmax

        names = self.sources.outputs
        outputs: NDArray[np.float64] = table.columns[names].to_numpy()
        if self.sources.are_logits:
            return np.asarray(expit(outputs) if len(names) == 1 else softmax(outputs, axis=1))
        for name, column in zip(names, outputs.T, strict=True):
            self.refuse(
                table,
                name,
                (column < 0) | (column > 1),
                "is not between 0 and 1. For logits, use --logits",
            )
        if len(names) == 1:
            return outputs
        totals = outputs.sum(axis=1, keepdims=True)
        wrong = np.abs(totals - 1) > min(0.05, _ROUNDING * len(names) + 1e-9)
        self.refuse(
            table,
            names[0],
            wrong,
            "starts probabilities that do not add up to 1. Give a column for every class",
        )
        return np.asarray(outputs / totals)


def _in_order(labels: list[str]) -> list[str]:
    """Each label once, in its first spelling: by value if all are numbers, else as text."""
    spelled = {label_key(label): label for label in reversed(labels)}
    try:
        return [spelled[key] for key in sorted(spelled, key=float)]
    except ValueError:
        return sorted(spelled.values())


def _with_opposite(classes: list[str], positive: str | None) -> list[str]:
    """A file may show only one of its two classes."""
    if len(classes) > 1:
        return classes
    key = label_key(classes[0]).lower()
    if positive is not None and label_key(positive) != label_key(classes[0]):
        return [classes[0], positive]
    if key in _OPPOSITES:
        return [classes[0], _OPPOSITES[key]]
    negative = next((no for no, yes in _OPPOSITES.items() if yes == key), f"not {classes[0]}")
    return [negative, classes[0]]


def _codes(labels: pd.Categorical, classes: list[str]) -> NDArray[np.int32]:
    """Each label's place among `classes`, however it is spelled; -1 if it has none."""
    code_of = {label_key(label): code for code, label in enumerate(classes)}
    codes = np.array([code_of.get(label_key(label), -1) for label in labels.categories], np.int32)
    return np.asarray(codes[labels.codes])
