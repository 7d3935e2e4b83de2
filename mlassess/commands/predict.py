"""`predict`: new rows through a saved run, a batch at a time."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, partial
from numbers import Integral, Real
from pathlib import Path
from typing import Any, NotRequired, TypedDict

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mlassess.assessment.conformal import Intervals, fit_intervals
from mlassess.config.dataset import Reading
from mlassess.datasets import Batch, read_new_rows
from mlassess.errors import UserError, quote
from mlassess.experiment.held_out import saved_errors, saved_rows
from mlassess.experiment.saved import require_model
from mlassess.inspection.reasons import Explainer, in_words
from mlassess.record import describe_fitted
from mlassess.store import files
from mlassess.store.outputs import OutputGuard
from mlassess.store.run import Run, has_file
from mlassess.store.table_file import TableFile
from mlassess.threads import thread_pool
from mlassess.workflow.pipeline import Pipeline
from mlassess.workflow.saving import load_predictor

_MEMBER_CELLS_AT_ONCE = 4_000_000
_MOST_NAMED = 5
_SURPRISES = {
    "unseen": "Cells with a category that training never saw are taken as missing",
    "gap": "Gaps in columns that had none in training are filled in",
    "far": "Numbers lie far outside the range that training saw; check their unit",
}

Surprises = Counter[tuple[str, str]]  # cells, by kind and column
Column = tuple[str, Any]  # a name and its values


class Predicted(TypedDict):
    id: str
    run: str
    output: str
    rows: int
    columns: list[str]
    learnt_from: str
    reason_scale: NotRequired[str]
    warnings: list[str]


@dataclass(frozen=True)
class Options:
    reading: Reading = field(default_factory=lambda: Reading.model_validate({}))
    probabilities: bool = True
    spread: bool = False
    interval: float | None = None  # the share of rows that intervals are to hold
    reasons: int = 0  # how many for each row

    def __post_init__(self) -> None:
        level, count = self.interval, self.reasons
        if level is not None and not (isinstance(level, Real) and 0 < float(level) < 1):
            raise UserError(
                f"--interval: {quote(level)} is not between 0 and 1. For 90% intervals give 0.9."
            )
        if not isinstance(count, Integral) or count < 0:
            raise UserError(f"--reasons: {quote(count)} is not a count. Give one such as 3.")


class SavedModel:
    """A run's predictor, loaded once. Predicting changes nothing in it, so threads may share it."""

    def __init__(self, run: Run) -> None:
        self.run = require_model(run)
        self.predictor, self.layout = load_predictor(run, files.PREDICTOR)
        self.id_name: str | None = run.record["config"]["dataset"]["id"]
        self.target = run.record["data"]["target"]
        self.classes = run.record.get("classes", [])
        self.intervals = lru_cache(self._fit_intervals)

    def frame(
        self, rows: pd.DataFrame, options: Options, jobs: int
    ) -> tuple[pd.DataFrame, list[str]]:
        """The command's columns on the index of `rows`, and any warnings."""
        surprises = Surprises()
        tables = list(self.tables(rows, options, jobs, surprises))
        table = tables[0] if len(tables) == 1 else pd.concat(tables)
        table.index = rows.index
        if options.reasons:
            table.attrs["reason_scale"] = self.reason_scale
        return table, self.warnings(options, surprises)

    def tables(
        self, source: Path | pd.DataFrame, options: Options, jobs: int, surprises: Surprises
    ) -> Iterator[pd.DataFrame]:
        """The command's columns for each batch of rows. Adds to `surprises` as it goes."""
        self._check(options)
        batches = read_new_rows(source, self.layout, options.reading)
        for batch in _read_ahead(batches) if jobs > 1 else batches:
            surprises.update(self.predictor.surprises(batch.columns))
            table: dict[str, Any] = {}
            for name, values in self._columns(batch, options, jobs):
                table[name + "_" * (name in table)] = values  # the target may be called spread
            yield pd.DataFrame(table, copy=False)

    def warnings(self, options: Options, surprises: Surprises) -> list[str]:
        found = list(surprise_warnings(surprises))
        if options.interval and self.run.record["config"]["split"]["type"] == "time":
            found.append(
                "The intervals come from the latest validation errors. Errors may change with "
                "time, so the share of later rows that they hold cannot be promised."
            )
        if not self.run.passed:
            found.append(f"Run {self.run.id} failed its gates.")
        return found

    @property
    def reason_scale(self) -> str:
        """What `reason_base`, the effects and `reason_other` add up to."""
        if not self.classes:
            return f"the predicted {quote(self.target)}, in its own units"
        output = "score (0 to 1)" if self.predictor.are_scores else "probability"
        label = quote(self.classes[1]) if len(self.classes) == 2 else "the predicted class"
        return f"the {output} of {label}"

    def _check(self, options: Options) -> None:
        """Refuse what this run cannot give, before any row is read."""
        single = self.predictor.single
        if options.spread and not (single and single.model.n_members > 1):
            remedy = "Leave the flag out" if self.classes else "Use --interval"
            raise UserError(
                f"--spread: run {self.run.id} has no trees or bagged members that vote "
                f"({self.run.record['model']}). {remedy}, or train a forest."
            )
        if options.interval:
            self.intervals(options.interval)
        if options.reasons and not has_file(self.run, files.ROWS):
            raise UserError(
                f"--reasons: run {self.run.id} kept no rows to compare new ones with. Train it "
                "again."
            )

    def _fit_intervals(self, level: float) -> Intervals:
        try:
            columns = [] if self.layout.image else self.predictor.columns
            return fit_intervals(saved_errors(self.run, columns), level)
        except UserError as error:
            raise UserError(f"--interval: {error}") from None

    @cached_property
    def _explainer(self) -> Explainer:
        typical = saved_rows(self.run, self.predictor.columns)
        return Explainer.of(partial(self.predictor.outputs, jobs=1), typical)

    def _columns(self, batch: Batch, options: Options, jobs: int) -> Iterator[Column]:
        predictor, classes, table = self.predictor, self.classes, batch.columns
        outputs = predictor.outputs(table, jobs)
        predicted = predictor.decide(outputs, table)
        if batch.ids is not None and self.id_name:
            yield self.id_name, batch.ids.array
        yield self.target, pd.array(classes, "string").take(predicted) if classes else predicted
        if classes and options.probabilities and not predictor.are_scores:
            yield from zip((f"probability_{label}" for label in classes), outputs.T, strict=True)
        if options.interval:
            low, high = self.intervals(options.interval).bounds(predicted, table)
            yield f"{self.target}_low", low
            yield f"{self.target}_high", high
        if options.spread and predictor.single:
            yield "spread", _spread(predictor.single, table, predicted, jobs)
        if options.reasons:
            # For each row, the output that `reason_scale` names.
            explained = predicted if len(classes) > 2 else np.full(len(table), len(classes) // 2)
            yield from self._reasons(table[predictor.columns], explained, options.reasons, jobs)

    def _reasons(
        self, table: pd.DataFrame, explained: NDArray[Any], count: int, jobs: int
    ) -> Iterator[Column]:
        found = self._explainer.explain(table, explained, count, jobs)
        for rank, effects in enumerate(found.effects.T):
            words = in_words(table, found.columns[:, rank])
            words[effects == 0] = None  # fewer columns than were asked for moved this row
            yield f"reason_{rank + 1}", pd.array(words, "string")
            yield f"reason_{rank + 1}_effect", effects
        yield "reason_other", found.other
        yield "reason_base", found.base


def predict(
    run: Run,
    source: Path,
    output: Path,
    options: Options,
    runs_dir: Path,
    jobs: int,
    verbatim: bool = False,
    force: bool = False,
) -> Predicted:
    """Write one row to `output` for each row of `source`."""
    model = SavedModel(run)
    file = TableFile(output, OutputGuard(force, [source, run.source], runs_dir), verbatim)
    surprises = Surprises()
    columns, rows = file.write(model.tables(source, options, jobs, surprises))
    result: Predicted = {
        "id": run.id,
        "run": run.id,
        "output": str(output),
        "rows": rows,
        "columns": columns,
        "learnt_from": describe_fitted(run.record),
        "warnings": model.warnings(options, surprises),
    }
    if model.id_name and model.id_name not in columns:
        no_id = f"The file has no {quote(model.id_name)} column; rows keep their order."
        result["warnings"].append(no_id)
    if options.reasons:
        result["reason_scale"] = model.reason_scale
    return result


def _read_ahead(batches: Iterator[Batch]) -> Iterator[Batch]:
    """The same batches, each read in a thread while the one before it is being predicted."""
    with thread_pool(1) as pool:
        coming = pool.submit(next, batches, None)
        while batch := coming.result():
            coming = pool.submit(next, batches, None)
            yield batch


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


def surprise_warnings(surprises: Surprises) -> Iterator[str]:
    for kind, words in _SURPRISES.items():
        counts = [(name, n) for (what, name), n in surprises.most_common() if what == kind]
        if counts:
            named = ", ".join(f"{quote(name)} {n:,}" for name, n in counts[:_MOST_NAMED])
            if len(counts) > _MOST_NAMED:
                named += f" and {len(counts) - _MOST_NAMED} more columns"
            yield f"{words} ({sum(n for _, n in counts):,} in all): {named}."
