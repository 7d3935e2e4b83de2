"""A saved model and a table of new labelled rows: which rows count, and how it scores on them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from mlassess.array_types import Array, Floats, Hashes, Indices, Integers, Mask
from mlassess.assessment.predictions import Predictions
from mlassess.assessment.weak_spots import weak_spots
from mlassess.config.dataset import Reading
from mlassess.config.schema import Config
from mlassess.datasets.dataset import Dataset
from mlassess.datasets.layout import Layout
from mlassess.errors import UserError, listing, quote
from mlassess.experiment.fingerprints import known_rows
from mlassess.experiment.memory import Memory, load_memory, remember
from mlassess.experiment.original import original_resamples
from mlassess.experiment.personal_ids import personal_id_warning
from mlassess.experiment.recognising import Recognised, recognise
from mlassess.experiment.recording import data_record, new_assessment
from mlassess.experiment.resamples import (
    check_target,
    identify,
    load_labelled,
)
from mlassess.experiment.running import Runtime
from mlassess.experiment.saved import load_predictions, saved_config
from mlassess.findings.drift import drift_from, later_dates
from mlassess.findings.model import model_findings
from mlassess.metrics import METRICS
from mlassess.progress import Progress
from mlassess.reading.labels import label_key
from mlassess.record import Assessment, Finding, headline_part
from mlassess.rows import Rows
from mlassess.splits.dividing import written_time
from mlassess.splits.keys import row_keys
from mlassess.splits.units import split_groups, split_times
from mlassess.store import files, looks
from mlassess.store.run import SavedRun, has_file, home_of
from mlassess.workflow.predictor import Predictor
from mlassess.workflow.saving import load_predictor

_ROWS_AT_ONCE = 1 << 17


@dataclass(frozen=True)
class LabelledTable:
    """A table of labelled rows, and how to read it."""

    table: Path | pd.DataFrame
    reading: Reading
    original: Path | None = None  # the training table, for a run that keeps no hashes of it

    @property
    def name(self) -> str:
        return self.table.name if isinstance(self.table, Path) else "DataFrame"


@dataclass(frozen=True, eq=False)
class NewRows:
    """The table as one run's model sees it. Arrays have one entry for each row with a target."""

    run: SavedRun
    config: Config
    predictor: Predictor
    memory: Memory
    data: Dataset
    rows: Rows
    keys: Hashes
    recognised: Recognised

    @property
    def undated(self) -> Mask:
        times = self.rows.times
        return np.zeros(len(self.rows), bool) if times is None else np.isnan(times)

    @property
    def usable(self) -> Integers:
        """The places in the file of the rows that this model may be scored on."""
        return self.data.rows[~self.recognised.learnt & ~self.undated]


def read_rows(run: SavedRun, source: LabelledTable, progress: Progress) -> NewRows:
    """Read the table as the run's own was read, and recognise the rows that it knows."""
    config = saved_config(run, source.original)
    predictor, layout = load_predictor(run, files.PREDICTOR)
    is_kept = has_file(run, files.TRAINING)
    memory = load_memory(run) if is_kept else _from_own_table(run, config, layout, progress)
    data = load_labelled(config, source.table, source.reading, layout, progress)
    check_target(config, data)
    times, groups = split_times(config.split, data), split_groups(config.split, data)
    target, classes = _in_classes_of(run, config, data)
    rows = Rows(data.columns[layout.feature_names], target, classes, data.weights, times, groups)
    rows = replace(rows, exposure=layout.exposure, quantile=config.quantile)
    recognised = recognise(memory, config, data, partial(_usual_error, run))
    keys = row_keys(data, memory.summary.as_written)
    return NewRows(run, config, predictor, memory, data, rows, keys, recognised)


def _from_own_table(run: SavedRun, config: Config, layout: Layout, progress: Progress) -> Memory:
    """For a run of format 1."""
    try:
        original = original_resamples(run, config, layout, progress)
    except UserError as error:
        raise UserError(
            f"run {run.id} keeps no record of the rows that it learnt from, so give its own "
            f"table with --data, or train it again. {error}"
        ) from None
    typed = replace(original.data, columns=original.data.columns.assign(**original.rows.columns))
    return remember(config, replace(original, data=typed), original.plan.split.kept.train, layout)


def _usual_error(run: SavedRun) -> float:
    """The model's mean absolute error, or its share of wrong classes, as `train` scored it."""
    scored = load_predictions(run, headline_part(run.record))
    errors = np.abs(scored.truth - scored.predicted)
    return float(np.mean(errors > 0 if scored.classes else errors))


def _in_classes_of(run: SavedRun, config: Config, data: Dataset) -> tuple[Array, list[str]]:
    """The target as codes into the run's classes. Those that it never saw come after them."""
    known = run.record.get("classes", [])
    if not known:
        return data.target, []
    code_of = {label_key(label): code for code, label in enumerate(known)}
    unseen = [label for label in data.classes if label_key(label) not in code_of]
    if config.dataset.positive is not None and known[0] == f"not {known[1]}":
        code_of |= dict.fromkeys(map(label_key, unseen), 0)
        unseen = []
    if unseen and len(known) == 2:
        row = int((data.target == data.classes.index(unseen[0])).argmax())
        raise UserError(
            f"{data.place(row)}, column {quote(config.dataset.target)}: {quote(unseen[0])} is "
            f"neither of the model's two classes, {listing(known)}. Correct it, or leave such rows "
            "out with dataset.na_values."
        )
    code_of |= {label_key(label): code for code, label in enumerate(unseen, len(known))}
    codes = np.array([code_of[label_key(label)] for label in data.classes], np.int32)
    return codes[data.target], [*known, *unseen]


def assess_rows(new: NewRows, scored: Indices, runtime: Runtime) -> tuple[Assessment, Predictions]:
    """Also counts a look at any of the rows that are sealed."""
    config, data, trained = new.config, new.data, new.run.record
    known = _as_in_ledger(new).take(scored)
    homes = {runtime.runs_dir.resolve(), home_of(new.run, runtime.runs_dir).resolve()}
    warnings = [warning for home in homes for warning in looks.look_at(home, known)]

    predictions = _predict(new, scored, runtime)
    parts = {"validation": predictions}

    def baseline(metric: str) -> Predictions:
        summary = new.memory.summary
        constant = summary.baseline if METRICS[metric].mean_baseline else summary.fitted_baseline
        outputs = _widened(np.tile(constant, (len(scored), 1)), new.rows.classes)
        return predictions.guessing(outputs)

    findings = _drift(new, scored)
    findings += model_findings(
        config.metrics, parts, baseline, log_target=config.dataset.log_target
    )
    undated = int((new.undated & ~new.recognised.learnt).sum())
    assessment = new_assessment(
        config.metrics,
        parts,
        baseline,
        config.threshold,
        model=trained["model"],
        split=_describe(new, scored),
        data=trained["data"] | data_record(config, data),
        rows={
            "validation": len(scored),
            "fitted": trained["rows"]["fitted"],
            "learnt": len(new.rows) - len(scored) - undated,
            "without_target": data.without_target,
            "undated": undated,
        },
        findings=[found for found in findings if found["code"] not in config.silence],
        warnings=[*warnings, *_warnings(new, scored)],
    )
    if new.predictor.threshold is not None:
        assessment["threshold"] = {"value": new.predictor.threshold, "chosen": "the saved model's"}
    if not data.image:
        columns = new.rows.columns.iloc[scored].drop(columns=list(data.text), errors="ignore")
        assessment["weak_spots"] = weak_spots(config.metrics[0], predictions, columns)
    return assessment, predictions


def _predict(new: NewRows, scored: Indices, runtime: Runtime) -> Predictions:
    predictor, table = new.predictor, new.rows.columns
    batches = np.split(scored, range(_ROWS_AT_ONCE, len(scored), _ROWS_AT_ONCE))
    counted = runtime.progress.counting("Predicting", batches, len(batches))
    outputs, predicted = [], []
    for batch in map(table.take, counted):
        outputs.append(predictor.outputs(batch, runtime.jobs))
        predicted.append(predictor.decide(outputs[-1], batch))
    about, classes = identify(new.data, new.rows, new.keys, scored), new.rows.classes
    probabilities = _widened(np.vstack(outputs), classes) if classes else None
    truth, decided = new.rows.target[scored], np.concatenate(predicted)
    return Predictions(about, truth, decided, classes, probabilities, predictor.are_scores)


def _widened(outputs: Floats, classes: list[str]) -> Floats:
    """With no probability for the classes that the model never saw."""
    return np.pad(outputs, ((0, 0), (0, max(0, len(classes) - outputs.shape[1]))))


def _as_in_ledger(new: NewRows) -> looks.KnownRows:
    """A sealed row has the key that it was sealed by, and a row that only equals one has none."""
    known, sealed = known_rows(new.data, new.keys), new.recognised.sealed_keys
    only_equal = np.isin(new.keys, new.memory.rows["key"])
    keys, other_keys = (np.where(only_equal, 0, one) for one in (known.keys, known.other_keys))
    return known._replace(keys=np.where(sealed, sealed, keys), other_keys=other_keys)


def _drift(new: NewRows, scored: Indices) -> list[Finding]:
    training, columns = new.memory.summary.profile, new.rows.columns.take(scored)
    silenced = [name for name in columns if f"drift:{name}" in new.config.silence]
    watched = columns.drop(columns=[*silenced, *later_dates(training, columns)])
    groups = new.rows.groups
    kinds = new.data.layout.features
    seen = {kind.name: kind.levels for kind in kinds if kind.kind == "category" and kind.levels}
    return drift_from(training, watched, "new", None if groups is None else groups[scored], seen)


def _describe(new: NewRows, scored: Indices) -> str:
    words = f"new rows of {Path(new.data.source).name}"
    if new.rows.times is None or new.config.split.follows_file:
        return words
    times = new.rows.times[scored]
    return f"{words}, from {written_time(times.min())} to {written_time(times.max())}"


def _count_earlier(new: NewRows, scored: Indices) -> int:
    times, latest = new.rows.times, new.memory.summary.latest
    # The places of another file's rows say nothing of their age.
    if times is None or latest is None or new.config.split.follows_file:
        return 0
    return int((times[scored] < np.array(latest).astype(times.dtype)).sum())


def _warnings(new: NewRows, scored: Indices) -> Iterator[str]:
    yield from new.data.warnings
    yield from personal_id_warning(new.config.dataset.id, new.data.ids)
    n_known = len(new.run.record.get("classes", []))
    if n_known and (count := int((new.rows.target[scored] >= n_known).sum())):
        labels = listing(new.rows.classes[n_known:])
        yield f"The model never saw the class {labels}, so its {count:,} rows count as errors."
    split = new.config.split
    if count := int(new.recognised.of_known_group[scored].sum()):
        names = [split.group] if split.group else split.together
        group = "part of the id" if split.id_parts or not names else listing(names)
        yield (
            f"{count:,} of these rows have a {group} that the model learnt from. They may be "
            "easier than the validation rows, whose groups were all new."
        )
    if split.id_parts and new.rows.groups is None:
        yield (
            f"Add the column {quote(new.config.dataset.id)}, which names the groups. Without it, "
            "the intervals may be too narrow, and groups that the model learnt from go unnoticed."
        )
    if count := _count_earlier(new, scored):
        yield (
            f"{count:,} of these rows are older than the last that the model learnt from, so they "
            "may be easier than later ones. If they are training rows with edited values, leave "
            "them out."
        )
    yield from new.recognised.notes
