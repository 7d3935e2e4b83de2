"""`predict`: new rows through a saved run, a batch at a time."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, TypedDict

import numpy as np
import pandas as pd
import pyarrow
import pyarrow.parquet
from numpy.typing import NDArray

from mlassess.config.dataset import Reading
from mlassess.datasets import Batch, read_new_rows
from mlassess.errors import UserError, quote
from mlassess.experiment.saved import require_model
from mlassess.record import describe_fitted
from mlassess.store import files, lookup
from mlassess.store.outputs import as_text, check_predictions_output
from mlassess.store.run import Run
from mlassess.workflow.pipeline import Pipeline
from mlassess.workflow.saving import load_predictor

_SEPARATORS = {".csv": ",", "": ",", ".txt": ",", ".tsv": "\t"}
_PARQUET = (".parquet", ".pq")
_MEMBER_CELLS_AT_ONCE = 4_000_000
_MOST_NAMED = 5
_SURPRISES = {
    "unseen": "Cells with a category that training never saw are taken as missing",
    "gap": "Gaps in columns that had none in training are filled in",
    "far": "Numbers lie far outside the range that training saw; check their unit",
}
# The columns that follow the id and the prediction.
_ADDED = re.compile(r"probability_.*|spread_?|reason_.*|.*_(low|high)", re.DOTALL)

Surprises = Counter[tuple[str, str]]  # cells, by kind and column


class Predicted(TypedDict):
    id: str
    output: str
    rows: int
    columns: list[str]
    learnt_from: str
    warnings: list[str]


@dataclass(frozen=True)
class Options:
    reading: Reading = field(default_factory=lambda: Reading.model_validate({}))
    probabilities: bool = True
    spread: bool = False


class SavedModel:
    """A run's predictor, loaded once. It keeps no state, so threads may share it."""

    def __init__(self, run: Run) -> None:
        self.run = require_model(run)
        self.predictor, self.layout = load_predictor(run, files.PREDICTOR)
        self.id_name: str | None = run.record["config"]["dataset"]["id"]

    def tables(
        self, source: Path | pd.DataFrame, options: Options, jobs: int, surprises: Surprises
    ) -> Iterator[pd.DataFrame]:
        """The command's columns for each batch of rows. Adds to `surprises` as it goes."""
        single = self.predictor.single
        if options.spread and not (single and single.model.n_members > 1):
            raise UserError(
                f"--spread: run {self.run.id} has no trees or bagged members that vote "
                f"({self.run.record['model']}). Use --interval, or train a forest."
            )
        for batch in read_new_rows(source, self.layout, options.reading):
            surprises.update(self.predictor.surprises(batch.columns))
            yield self._table(batch, options, jobs)

    def _table(self, batch: Batch, options: Options, jobs: int) -> pd.DataFrame:
        predictor, classes = self.predictor, self.run.record.get("classes", [])
        outputs = predictor.outputs(batch.columns, jobs)
        predicted = predictor.decide(outputs)
        columns: list[tuple[str, Any]] = []
        if batch.ids is not None and self.id_name:
            columns.append((self.id_name, batch.ids.array))
        labels = pd.array(classes, dtype="string").take(predicted) if classes else predicted
        columns.append((self.run.record["data"]["target"], labels))
        if classes and options.probabilities and not predictor.are_scores:
            columns += zip((f"probability_{label}" for label in classes), outputs.T, strict=True)
        if options.spread and predictor.single:
            columns.append(("spread", _spread(predictor.single, batch.columns, predicted, jobs)))
        table: dict[str, Any] = {}
        for name, values in columns:
            table[name + "_" * (name in table)] = values  # the target itself may be called spread
        return pd.DataFrame(table)


def predict(
    run: Run, source: Path, output: Path, options: Options, jobs: int, verbatim: bool = False
) -> Predicted:
    """Write one row to `output` for each row of `source`."""
    model = SavedModel(run)
    if output.suffix.lower() not in (*_SEPARATORS, *_PARQUET):
        raise UserError(
            f"{output}: predictions are written as .csv, .tsv or .parquet. Use one of those."
        )
    kept = source, run.record["data"]["source"]
    check_predictions_output(output, partial(_are_predictions, run), kept)
    surprises = Surprises()
    columns, rows = _write(model.tables(source, options, jobs, surprises), output, verbatim)
    warnings = list(surprise_warnings(surprises))
    if model.id_name and model.id_name not in columns:
        warnings.append(f"The file has no {quote(model.id_name)} column; rows keep their order.")
    if not run.passed:
        warnings.append(f"Run {run.id} failed its gates.")
    return {
        "id": run.id,
        "output": str(output),
        "rows": rows,
        "columns": columns,
        "learnt_from": describe_fitted(run.record),
        "warnings": warnings,
    }


def _are_predictions(run: Run, columns: list[str]) -> bool:
    """Whether this run, or one beside it, could have written a table with these columns."""

    def fits(other: Run) -> bool:
        target = other.record["data"]["target"]
        own = {other.record["config"].get("dataset", {}).get("id"), target}
        return target in columns and all(name in own or _ADDED.fullmatch(name) for name in columns)

    return fits(run) or any(
        fits(one) for one in lookup.list_runs(run.path.parent)[0] if one.finished
    )


def _spread(
    pipeline: Pipeline, table: pd.DataFrame, predicted: NDArray[Any], jobs: int
) -> NDArray[np.float64]:
    """The members' standard deviation: of the value, or of the predicted class's probability."""
    model, target = pipeline.model, pipeline.target
    matrix = pipeline.features.transform(table)
    step = max(1, _MEMBER_CELLS_AT_ONCE // (model.n_members * model.n_outputs))
    blocks = (matrix[start : start + step] for start in range(0, len(table), step))
    spreads = [target.decode(model.predict_members(block, jobs)).std(axis=0) for block in blocks]
    output = predicted if target.n_classes else 0
    return np.asarray(np.vstack(spreads)[np.arange(len(table)), output])


def _write(tables: Iterator[pd.DataFrame], output: Path, verbatim: bool) -> tuple[list[str], int]:
    """Gives the columns' names, and the number of rows."""
    suffix, rows = output.suffix.lower(), 0
    first = next(tables)  # a file that is refused outright leaves nothing behind
    with files.replacing(output) as draft, draft.open("wb") as file:
        if suffix in _PARQUET:
            schema = pyarrow.Schema.from_pandas(first, preserve_index=False)
            with pyarrow.parquet.ParquetWriter(file, schema) as writer:
                for table in chain([first], tables):
                    writer.write_table(pyarrow.Table.from_pandas(table, schema))
                    rows += len(table)
        else:
            for table in chain([first], tables):
                safe = table if verbatim else _for_spreadsheets(table)
                safe.to_csv(file, sep=_SEPARATORS[suffix], index=False, header=table is first)
                rows += len(table)
    return list(first), rows


def _for_spreadsheets(table: pd.DataFrame) -> pd.DataFrame:
    """With an apostrophe before each text and name that would be run as a formula."""
    safe = table.copy(deep=False)
    for name, cells in table.select_dtypes(exclude="number").items():
        suspect = cells.str.contains(r"^[-=+@\s]", na=False)
        if suspect.any():
            safe[name] = cells.mask(suspect, cells[suspect].map(as_text))
    return safe.rename(columns=as_text)


def surprise_warnings(surprises: Surprises) -> Iterator[str]:
    for kind, words in _SURPRISES.items():
        counts = [(name, n) for (what, name), n in surprises.most_common() if what == kind]
        if counts:
            named = ", ".join(f"{quote(name)} {n:,}" for name, n in counts[:_MOST_NAMED])
            if len(counts) > _MOST_NAMED:
                named += f" and {len(counts) - _MOST_NAMED} more columns"
            yield f"{words} ({sum(n for _, n in counts):,} in all): {named}."
