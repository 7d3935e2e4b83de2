"""Reading another tool's predictions from a table."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mlassess import limits
from mlassess.assessment.predictions import Predictions
from mlassess.config.dataset import Reading
from mlassess.errors import UserError, quote
from mlassess.metrics import METRICS, Task
from mlassess.reading.selection import Kind, column_names, read_columns

_MOST_INFERRED_CLASSES = 20
_ESCAPE = r"^'([=+\-@\t\r])"  # as `predict` keeps a spreadsheet from running text as a formula


class ScoreRequest(NamedTuple):
    """The command's options, as typed: a list of metrics or of columns is joined by commas."""

    path: Path
    task: Task | None
    metrics: str | None
    positive: str | None
    name: str | None
    quantile: float | None
    truth: str
    prediction: str | None
    probability: str | None
    logits: str | None
    id: str | None
    time: str | None
    group: str | None
    exposure: str | None


class PredictionsFile:
    def __init__(self, named: ScoreRequest, reading: Reading) -> None:
        self.path, self.named, self.reading = named.path, named, reading
        self.warnings: list[str] = []
        typed = filter(None, [named.truth, named.prediction, named.probability, named.logits])
        header = column_names(named.path, reading, ",".join(typed).split(","))
        self.truth = split_names(named.truth, header)
        self.outputs = split_names(named.probability or named.logits, header)
        used = [name.casefold() for name in (*self.truth, *self.outputs, named.prediction) if name]
        if named.probability and named.logits:
            raise UserError("--probability and --logits say the same thing. Give one of them.")
        if not self.truth or not (self.outputs or named.prediction):
            raise UserError(
                "score needs --truth, and one of --prediction, --probability and --logits."
            )
        if len(set(used)) < len(used):
            raise UserError(
                "one column is named twice among the truth and the predictions. Name each once."
            )
        if named.time and named.group:
            raise UserError(
                "--time and --group each choose what the intervals resample. Give one of them."
            )

    def read(self, task: Task) -> None:
        """Sets `table` and `columns` to the named columns, which must have no missing values."""
        named = self.named
        answer: Kind = "number" if task == "regression" else "label"
        roles: dict[str | None, Kind] = {
            named.group: "category",
            named.time: "time",
            named.id: "id",
            named.exposure: "number",
        }
        roles |= dict.fromkeys(self.truth, answer if len(self.truth) == 1 else "category")
        roles[named.prediction] = answer
        roles |= dict.fromkeys(self.outputs, "number")
        kinds = {name: kind for name, kind in roles.items() if name}
        self.table = read_columns(self.path, kinds, self.reading)
        self.columns = self.table.columns
        for name in kinds:
            self.refuse(name, self.columns[name].isna(), "is empty. Fill it in or remove the row")
            self.columns[name] = _unescaped(self.columns[name])

    def refuse(self, name: str, wrong: Any, problem: str) -> None:
        """Raises at the first row where `wrong`, (rows,), is true."""
        if len(rows := np.flatnonzero(wrong)):
            place, value = self.table.places(int(rows[0])), self.columns[name].iloc[rows[0]]
            shown = "the cell" if pd.isna(value) else quote(value)
            raise UserError(f"{place}, column {quote(name)}: {shown} {problem}.")

    def infer_task(self, metrics: list[str]) -> Task:
        if self.outputs or len(self.truth) > 1 or self.named.positive is not None:
            return "classification"
        if self.named.exposure:
            return "regression"
        if metrics and metrics[0] in METRICS:
            return METRICS[metrics[0]].task
        kinds: dict[str, Kind] = dict.fromkeys([*self.truth, str(self.named.prediction)], "auto")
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

    def about(self) -> pd.DataFrame:
        """Each row's position, and its id, time and group if those were named."""
        columns, named = self.columns, self.named
        about = pd.DataFrame({"row": np.arange(len(columns))})
        for role, name in (("id", named.id), ("time", named.time), ("group", named.group)):
            if name:
                about[role] = pd.factorize(columns[name])[0] if role == "group" else columns[name]
        if named.exposure:
            about["exposure"] = exposures = columns[named.exposure].to_numpy()
            self.refuse(named.exposure, exposures < 0, "is negative. Correct it or remove the row")
        return about

    def values(self) -> Predictions:
        names, most = (*self.truth, str(self.named.prediction)), limits.LARGEST_TARGET
        for name in names:
            huge = self.columns[name].abs() > most
            self.refuse(name, huge, f"is past the limit of {most:g}. Fix or remove the row")
        truth, predicted = (self.columns[name].to_numpy() for name in names)
        return Predictions(self.about(), truth, predicted, [])


def split_names(text: str | None, header: list[str]) -> list[str]:
    if text in header:  # a name with a comma in it
        return [str(text)]
    return [name.strip() for name in (text or "").split(",") if name.strip()]


def _unescaped(column: pd.Series) -> pd.Series:
    """Ids or labels without the apostrophe that `predict` puts before some."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes, levels = pd.factorize(column.cat.categories.str.replace(_ESCAPE, r"\1", regex=True))
        return pd.Series(pd.Categorical.from_codes(codes[column.cat.codes], levels))
    return column.str.replace(_ESCAPE, r"\1", regex=True) if column.dtype.kind == "O" else column
