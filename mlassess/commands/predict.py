"""`predict`: new rows through a saved run, a batch at a time."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Any, NotRequired, TypedDict

import numpy as np
import pandas as pd

from mlassess.array_types import Array, Floats
from mlassess.assessment.conformal import Intervals, check_level
from mlassess.commands.input_columns import identified, rejects_of
from mlassess.config.dataset import Reading
from mlassess.datasets.new_rows import NewBatch, read_new_rows
from mlassess.errors import UserError, quote
from mlassess.experiment.held_out import load_whole_predictor
from mlassess.experiment.saved import require_model
from mlassess.features.arrays import Arrays
from mlassess.features.surprises import Surprises
from mlassess.inspection.reasons import DIRECTIONS, Explainer, in_words
from mlassess.locations import locate
from mlassess.record import describe_fitted
from mlassess.store.outputs import OutputGuard
from mlassess.store.run import SavedRun
from mlassess.store.table_file import TableFile
from mlassess.threads import thread_pool
from mlassess.workflow.predictor import Pipeline, Predictor

_MEMBER_CELLS_AT_ONCE = 4_000_000

NamedValues = tuple[str, Any]


class Predicted(TypedDict):
    id: str
    run: str
    output: str
    rows: int
    rejected: int
    columns: list[str]
    learnt_from: str
    reason_scale: NotRequired[str]
    warnings: list[str]


@dataclass(frozen=True)
class Options:
    reading: Reading = field(default_factory=Reading)
    probabilities: bool = True
    spread: bool = False
    interval: float | None = None  # the share of rows that intervals are to hold
    reasons: int = 0  # how many for each row
    direction: str | None = None  # of the reasons

    def __post_init__(self) -> None:
        check_level(self.interval)
        count = self.reasons
        if not isinstance(count, Integral) or count < 0:
            raise UserError(f"--reasons: {quote(count)} is not a count. Give one such as 3.")
        if self.direction not in (None, *DIRECTIONS):
            raise UserError(f"--direction: {quote(self.direction)} is unknown. Give up or down.")
        if self.direction and not count:
            raise UserError("--direction chooses among reasons. Add --reasons 3.")


@dataclass(frozen=True)
class Destination:
    output: Path
    keep: Sequence[str] = ()  # input columns to copy
    rejects: Path | None = None  # for rows that cannot be read; without it they are refused
    verbatim: bool = False
    force: bool = False


class SavedModel:
    """A run's predictor, loaded once. Predicting changes nothing in it, so threads may share it."""

    def __init__(self, run: SavedRun) -> None:
        if "backtest" in run.record:
            raise UserError(
                f"run {run.id} is a forecast, made from each series' history. Use `mlassess "
                f"forecast {run.id} -o OUT`, with --history for newer rows."
            )
        self.run = require_model(run)
        self.predictor, self.layout = load_whole_predictor(run)
        self.id_name: str | None = run.record["config"]["dataset"]["id"]
        self.target = run.record["data"]["target"]
        self.classes = run.record.get("classes", [])
        self._layout_without_id = self.layout.model_copy(update={"id": None})
        self._labels = pd.array(self.classes, "string")
        self.typed_labels = _typed_labels(self.classes)

    def frame(
        self, rows: pd.DataFrame, options: Options, jobs: int, typed: bool = False
    ) -> tuple[pd.DataFrame, list[str]]:
        """The command's columns on the index of `rows`, and any warnings.

        If `typed`, the ids are the caller's own, and classes such as 0 and 1 are not text.
        """
        surprises = Surprises()
        labels = self.typed_labels if typed and self.typed_labels is not None else self._labels
        keeps_ids = typed and self.id_name is not None and self.id_name in rows.columns
        layout = self._layout_without_id if keeps_ids else self.layout
        self.check(options)
        new_rows = _read_ahead(read_new_rows(rows, layout, options.reading), jobs)
        batches = []
        for batch in new_rows:
            batches.append(self.columns(batch, options, jobs, surprises, labels))
        columns = batches[0]
        if len(batches) > 1:
            joined = pd.concat(map(pd.DataFrame, batches))
            columns = {name: column.array for name, column in joined.items()}
        if keeps_ids and self.id_name:
            columns = {self.id_name: rows[self.id_name].array.copy(), **columns}
        table = pd.DataFrame(columns, rows.index, copy=False)
        if options.reasons:
            table.attrs["reason_scale"] = self.reason_scale
        return table, [*batch.warnings, *self.warnings(options, surprises)]

    def warnings(self, options: Options, surprises: Surprises) -> list[str]:
        found = list(self.predictor.training_values.warnings(surprises))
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

    def check(self, options: Options) -> None:
        """Refuse what this run cannot give, before any row is read."""
        single = self.predictor.single
        if options.spread and not (single and single.model.n_members > 1):
            remedy = "Leave the flag out" if self.classes else "Use --interval"
            raise UserError(
                f"--spread: run {self.run.id} has no trees or bagged members that vote "
                f"({self.run.record['model']}). {remedy}, or train a forest."
            )
        if options.interval:
            self._intervals(options.interval)
        if options.reasons and self.predictor.background is None:
            raise UserError(
                f"--reasons: run {self.run.id} kept no rows to compare new ones with. Train it "
                "again."
            )

    def _intervals(self, level: float) -> Intervals:
        intervals = self.predictor.intervals
        if self.classes:
            raise UserError(
                f"--interval: run {self.run.id} predicts classes, and intervals are for "
                "regression. Its probabilities say how sure it is; see calibrate in the config."
            )
        if intervals is None:
            raise UserError(
                f"--interval: run {self.run.id} has no errors on rows that its model had not seen. "
                "Train with validation rows, or a forest with model.oob_score: true."
            )
        try:
            intervals.radius(level)
        except UserError as error:
            raise UserError(f"--interval: {error}") from None
        return intervals

    def columns(
        self, batch: NewBatch, options: Options, jobs: int, surprises: Surprises, labels: Any = None
    ) -> dict[str, Any]:
        """The id and what is predicted, each (rows,). Adds to `surprises`."""
        table = Arrays(batch.features, batch.n_rows)
        self.predictor.training_values.count(table, surprises)
        columns: dict[str, Any] = {}
        if batch.ids is not None and self.id_name:
            columns[self.id_name] = batch.ids.array
        labels = self._labels if labels is None else labels
        for name, values in self._columns(table, options, jobs, labels):
            columns[name + "_" * (name in columns)] = values  # the target may be called spread
        return columns

    def _columns(
        self, table: Arrays, options: Options, jobs: int, labels: Any
    ) -> Iterator[NamedValues]:
        predictor, classes = self.predictor, self.classes
        outputs = predictor.outputs(table, jobs)
        predicted = predictor.decide(outputs, table)
        yield self.target, labels.take(predicted) if classes else predicted
        if classes and options.probabilities and not predictor.are_scores:
            yield from zip((f"probability_{label}" for label in classes), outputs.T, strict=True)
        if level := options.interval:
            low, high = self._intervals(level).bounds(level, predicted, table.frame(table.names))
            yield f"{self.target}_low", low
            yield f"{self.target}_high", high
        if options.spread and predictor.single:
            spread = _spread(predictor.single, table, predicted, jobs)
            yield "spread", predictor.scaled(spread[:, None], table)[:, 0]
        if options.reasons:
            # For each row, the output that `reason_scale` names.
            explained = predicted if len(classes) > 2 else np.full(len(table), len(classes) // 2)
            rows = table.frame(predictor.columns)
            yield from _reasons(predictor, rows, explained, options, jobs)


def predict(
    run: SavedRun, source: Path, to: Destination, options: Options, runs_dir: Path, jobs: int
) -> Predicted:
    """Write one row for each row of `source`, to the output or else to the rejects."""
    model = SavedModel(run)
    model.check(options)
    joined = [*(join.config.path for join in model.layout.joins), *options.reading.tables.values()]
    guard = OutputGuard(to.force, [source, run.source, *joined], runs_dir)
    output = TableFile(to.output, guard, to.verbatim)
    rejects = TableFile(to.rejects, guard, to.verbatim) if to.rejects else None
    if to.rejects and to.rejects.resolve() == to.output.resolve():
        raise UserError(f"--rejects: {to.rejects} is also the output. Name another file.")
    batches = read_new_rows(source, model.layout, options.reading, lenient=bool(rejects))
    surprises, rows, rejected, reason = Surprises(), 0, 0, ""
    with output.writing() as add, rejects.writing() if rejects else nullcontext() as add_rejects:
        for batch in _read_ahead(batches, jobs):
            if add_rejects:
                add_rejects(rejects_of(batch))
            if batch.n_rows:
                predicted = model.columns(batch, options, jobs, surprises)
                table = identified(predicted, batch, to.keep, output.is_typed)
                add(table)
            rows, rejected = rows + batch.n_rows, rejected + len(batch.rejected)
            reason = reason or next(iter(batch.rejected.values()), "")
        if not rows:
            raise UserError(f"{locate(source)}: no row can be read, so none was written. {reason}")
    columns = list(table)
    result: Predicted = {
        "id": run.id,
        "run": run.id,
        "output": str(to.output),
        "rows": rows,
        "rejected": rejected,
        "columns": columns,
        "learnt_from": describe_fitted(run.record),
        "warnings": [*batch.warnings, *model.warnings(options, surprises)],
    }
    if model.id_name and model.id_name not in columns:
        no_id = f"The file has no {quote(model.id_name)} column, so the output has no ids."
        result["warnings"].append(no_id)
    if rejected:
        share = f"{rejected:,} of {rows + rejected:,} rows"
        result["warnings"].append(f"{share} could not be read: see {to.rejects}.")
    if options.reasons:
        result["reason_scale"] = model.reason_scale
    return result


def _read_ahead(batches: Iterator[NewBatch], jobs: int) -> Iterator[NewBatch]:
    """The same batches, each read in a thread while the one before it is being predicted."""
    if jobs == 1:
        yield from batches
        return
    with thread_pool(1) as pool:
        coming = pool.submit(next, batches, None)
        while batch := coming.result():
            coming = pool.submit(next, batches, None)
            yield batch


def _reasons(
    predictor: Predictor, table: pd.DataFrame, explained: Array, options: Options, jobs: int
) -> Iterator[NamedValues]:
    outputs = partial(predictor.outputs, jobs=1)
    explainer = Explainer(outputs, predictor.background, direction=options.direction)
    if proxy := predictor.proxy:
        cheap = partial(predictor.alone(proxy.pipeline).outputs, jobs=1)
        explainer = replace(explainer, proxy=cheap, model_walks=proxy.model_walks)
    found = explainer.explain(table, explained, options.reasons, jobs)
    for rank, effects in enumerate(found.effects.T):
        words = in_words(table, found.columns[:, rank])
        words[effects == 0] = None  # fewer columns than were asked for moved this row
        yield f"reason_{rank + 1}", pd.array(words, "string")
        yield f"reason_{rank + 1}_effect", effects
    yield "reason_other", found.other
    yield "reason_base", found.base


def _spread(pipeline: Pipeline, table: Arrays, predicted: Array, jobs: int) -> Floats:
    """The members' standard deviation: of the value, or of the predicted class's probability."""
    model, target = pipeline.model, pipeline.target
    matrix = pipeline.features.transform(table)
    step = max(1, _MEMBER_CELLS_AT_ONCE // (model.n_members * model.n_outputs))
    blocks = (matrix[start : start + step] for start in range(0, len(table), step))
    spreads = [target.decode(model.predict_members(block, jobs)).std(axis=0) for block in blocks]
    output = predicted if target.n_classes else 0
    return np.asarray(np.vstack(spreads)[np.arange(len(table)), output])


def _typed_labels(classes: list[str]) -> Array | None:
    """The classes as booleans or whole numbers, if that is how all of them are written."""
    if set(classes) == {"False", "True"}:
        return np.array([label == "True" for label in classes])
    with suppress(ValueError):
        if classes and all(str(int(label)) == label for label in classes):
            return np.array([int(label) for label in classes])
    return None
