"""`predict`: new rows through a saved run, a batch at a time."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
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
from mlassess.pipeline.predictor import Predictor, load_predictor
from mlassess.store.files import RECORD, replacing
from mlassess.store.run import Run

_SEPARATORS = {".csv": ",", "": ",", ".txt": ",", ".tsv": "\t"}
_PARQUET = (".parquet", ".pq")
_MEMBER_CELLS_AT_ONCE = 4_000_000
_MOST_NAMED = 5
_SURPRISES = {
    "unseen": "Cells with a category that training never saw are taken as missing",
    "gap": "Gaps in columns that had none in training are filled in",
}


class Predicted(TypedDict):
    id: str
    output: str
    rows: int
    columns: list[str]
    warnings: list[str]


@dataclass(frozen=True)
class Request:
    source: Path
    output: Path
    reading: Reading
    probabilities: bool
    spread: bool


def predict(run: Run, request: Request, jobs: int) -> Predicted:
    predictor = load_predictor(run)
    _check(run, predictor, request)
    result: Predicted = {
        "id": run.id,
        "output": str(request.output),
        "rows": 0,
        "columns": [],
        "warnings": [],
    }
    surprises: Counter[tuple[str, str]] = Counter()
    id_name = run.record["config"]["dataset"]["id"]

    def tables() -> Iterator[pd.DataFrame]:
        for batch in read_new_rows(request.source, predictor.recipe.layout, request.reading):
            surprises.update(predictor.recipe.features.surprises(batch.columns))
            table = _predict_batch(run, predictor, batch, request, jobs)
            result["rows"] += len(table)
            result["columns"] = list(table)
            yield table

    _write(tables(), request.output)
    result["warnings"] = list(_warnings(surprises))
    if id_name and id_name not in result["columns"]:
        result["warnings"].append(
            f"The file has no {quote(id_name)} column; rows keep their order."
        )
    return result


def _check(run: Run, predictor: Predictor, request: Request) -> None:
    output = request.output
    if output.suffix.lower() not in (*_SEPARATORS, *_PARQUET):
        raise UserError(
            f"{output}: predictions are written as .csv, .tsv or .parquet. Use one of those."
        )
    for kept in (request.source, run.record["data"]["source"]):
        if os.path.exists(output) and os.path.exists(kept) and output.samefile(kept):
            raise UserError(f"{output}: that would overwrite the data. Give -o another file.")
    if output.exists() and output.with_name(RECORD).exists() and output.suffix == ".parquet":
        raise UserError(f"{output}: that would overwrite part of a run. Give -o another file.")
    if request.spread and predictor.model.n_members < 2:
        raise UserError(
            f"--spread: run {run.id} is a single model ({run.record['model']}). Leave the flag "
            "out, or train a forest or a bagged model."
        )


def _predict_batch(
    run: Run, predictor: Predictor, batch: Batch, request: Request, jobs: int
) -> pd.DataFrame:
    recipe, classes = predictor.recipe, run.record.get("classes", [])
    matrix = recipe.features.transform(batch.columns)
    outputs = recipe.target.decode(predictor.model.predict(matrix, jobs))
    predicted = predictor.decide(outputs)
    columns: list[tuple[str, Any]] = []
    if batch.ids is not None:
        columns.append((run.record["config"]["dataset"]["id"], batch.ids.array))
    labels = pd.array(classes, dtype="string").take(predicted) if classes else predicted
    columns.append((run.record["data"]["target"], labels))
    if classes and request.probabilities and not recipe.are_scores:
        columns += zip((f"probability_{label}" for label in classes), outputs.T, strict=True)
    if request.spread:
        columns.append(("spread", _spread(predictor, matrix, predicted, jobs)))
    table: dict[str, Any] = {}
    for name, values in columns:
        table[name + "_" * (name in table)] = values  # the target itself may be called spread
    return pd.DataFrame(table)


def _spread(predictor: Predictor, matrix: Any, predicted: NDArray[Any], jobs: int) -> NDArray[Any]:
    """The members' standard deviation: of the value, or of the predicted class's probability."""
    model, target = predictor.model, predictor.recipe.target
    step = max(1, _MEMBER_CELLS_AT_ONCE // (model.n_members * model.n_outputs))
    spread = np.vstack(
        [
            target.decode(model.predict_members(matrix[start : start + step], jobs)).std(axis=0)
            for start in range(0, len(predicted), step)
        ]
    )
    return np.asarray(spread[np.arange(len(predicted)), predicted if target.n_classes else 0])


def _write(tables: Iterator[pd.DataFrame], output: Path) -> None:
    suffix = output.suffix.lower()
    first = next(tables)  # a file that is refused outright leaves nothing behind
    with replacing(output) as draft, draft.open("wb") as file:
        if suffix in _PARQUET:
            schema = pyarrow.Schema.from_pandas(first, preserve_index=False)
            with pyarrow.parquet.ParquetWriter(file, schema) as writer:
                for table in chain([first], tables):
                    writer.write_table(pyarrow.Table.from_pandas(table, schema))
        else:
            for table in chain([first], tables):
                table.to_csv(file, sep=_SEPARATORS[suffix], index=False, header=table is first)


def _warnings(surprises: Counter[tuple[str, str]]) -> Iterable[str]:
    for kind, words in _SURPRISES.items():
        counts = [(name, n) for (what, name), n in surprises.most_common() if what == kind]
        if counts:
            named = ", ".join(f"{quote(name)} {n:,}" for name, n in counts[:_MOST_NAMED])
            more = (
                f" and {len(counts) - _MOST_NAMED} more columns"
                if len(counts) > _MOST_NAMED
                else ""
            )
            yield f"{words} ({sum(n for _, n in counts):,} in all): {named}{more}."
