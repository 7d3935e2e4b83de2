"""Reading another tool's predictions from a table."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mlassess import limits
from mlassess.assessment.predictions import Predictions
from mlassess.config.dataset import Reading
from mlassess.datasets import Kind, Table, read_columns
from mlassess.errors import UserError, quote
from mlassess.metrics import METRICS, Task

_MOST_INFERRED_CLASSES = 20
_ESCAPE = r"^'([=+\-@\t\r])"  # as `predict` keeps a spreadsheet from running text as a formula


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

    def read(self, task: Task) -> Table:
        """The named columns, which must have no missing values."""
        sources = self.sources
        roles: list[tuple[str | None, Kind]] = [
            (sources.group, "category"),
            (sources.time, "time"),
            (sources.id, "id"),
        ]
        answer: Kind = "number" if task == "regression" else "label"
        roles += [
            (name, answer if len(sources.truth) == 1 else "category") for name in sources.truth
        ]
        roles += [(sources.prediction, answer), *((name, "number") for name in sources.outputs)]
        needed = {name: kind for name, kind in roles if name}
        table = read_columns(self.path, needed, self.reading)
        for name in needed:
            self.refuse(
                table, name, table.columns[name].isna(), "is empty. Fill it in or remove the row"
            )
            table.columns[name] = _unescaped(table.columns[name])
        return table

    def refuse(self, table: Table, name: str, wrong: Any, problem: str) -> None:
        """Raises at the first row where `wrong`, (rows,), is true."""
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
        """Each row's position, and its id, time and group if those were named."""
        columns, sources = table.columns, self.sources
        about = pd.DataFrame({"row": np.arange(len(columns))})
        for role, name in (("id", sources.id), ("time", sources.time), ("group", sources.group)):
            if name:
                about[role] = pd.factorize(columns[name])[0] if role == "group" else columns[name]
        return about

    def values(self, table: Table) -> Predictions:
        names, most = (*self.sources.truth, str(self.sources.prediction)), limits.LARGEST_TARGET
        for name in names:
            huge = table.columns[name].abs() > most
            self.refuse(table, name, huge, f"is past the limit of {most:g}. Mend or remove the row")
        truth, predicted = (table.columns[name].to_numpy() for name in names)
        return Predictions(self.about(table), truth, predicted, [])


def _unescaped(column: pd.Series) -> pd.Series:
    """Ids or labels without the apostrophe that `predict` puts before some."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes, levels = pd.factorize(column.cat.categories.str.replace(_ESCAPE, r"\1", regex=True))
        return pd.Series(pd.Categorical.from_codes(codes[column.cat.codes], levels))
    return column.str.replace(_ESCAPE, r"\1", regex=True) if column.dtype.kind == "O" else column
