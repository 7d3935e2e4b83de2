"""`explain`: which columns a run's model leans on, and how its predictions follow them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from mlassess.assessment.importance import importances
from mlassess.assessment.predictions import Predictions, worst_rows
from mlassess.assessment.statistics import statistic
from mlassess.errors import UserError
from mlassess.experiment import Bench
from mlassess.features.matrix import Columns
from mlassess.models.base import Outputs
from mlassess.pipeline import probing
from mlassess.pipeline.fitting import Job, fit
from mlassess.pipeline.outcome import predictions_for
from mlassess.pipeline.predictor import Predictor, load_predictor, require_trained
from mlassess.pipeline.reloading import load_predictions, original_problem, saved_config
from mlassess.progress import Progress
from mlassess.record import metric_names
from mlassess.splits.dividing import Indices
from mlassess.store import files
from mlassess.store.diagnostics import read_diagnostics, read_images
from mlassess.store.explanation import Dependence, Explanation, Importance
from mlassess.store.run import Run, read_table
from mlassess.store.writing import amend

# The work is counted in rows sent down a tree, not timed, so every machine gives the same answer.
_TREE_VISITS = 40_000_000
_FEWEST_ROWS, _MOST_ROWS, _MOST_IMAGES, _MOST_SHUFFLES = 500, 5000, 2000, 5
_DEPENDENCE_COLUMNS, _FEWEST_AVERAGED, _MOST_AVERAGED = 6, 200, 1000


@dataclass(frozen=True)
class _HeldOut:
    """A model, and rows that it has not seen."""

    predictor: Predictor
    table: pd.DataFrame
    predictions: Predictions

    def sample(self, size: int) -> "_HeldOut":
        rows = np.sort(np.random.RandomState(0).permutation(len(self.table))[:size])
        return replace(self, table=self.table.iloc[rows], predictions=self.predictions.take(rows))


def explain(run: Run, data: Path | None, bench: Bench) -> Explanation:
    if "validation" not in require_trained(run).metrics:
        raise UserError(
            f"run {run.id} has no validation rows, and importance measured on training rows would "
            "flatter the model. Train it again with split.type=random."
        )
    notes = []
    if folds := len(run.record.get("folds", [])):
        held = _last_fold(run, data, bench)
        notes.append(
            f"The saved model has seen every validation row, so this is the model of fold {folds} "
            f"of {folds}, fitted again, on that fold's validation rows."
        )
    else:
        held = _saved_rows(run)

    metric, image = metric_names(run.record)[0], None
    features, recipe = held.predictor.recipe.features, held.predictor.recipe
    if isinstance(features, Columns):
        groups = probing.column_positions(features)
    else:
        image = read_diagnostics(run).get("image")
        read_images(run, image)  # refuses a shape that is missing or does not fit
        assert image
        groups = probing.patch_positions(image, features.names)
        if held.predictions.classes:
            metric = "roc_auc" if recipe.are_scores else "brier"
            notes.append(f"A few pixels seldom change a label, so the measure is {metric}.")

    affordable = _TREE_VISITS // (len(groups) * _cost_of_a_row(run, held.predictor))
    held = held.sample(min(max(affordable, _FEWEST_ROWS), _MOST_IMAGES if image else _MOST_ROWS))
    shuffles = min(max(affordable // len(held.table), 1), _MOST_SHUFFLES)
    result = _importance(run, held, metric, groups, shuffles, bench)
    result["notes"] = notes
    if image:
        side, found = probing.patch_side(image), {i["column"]: i for i in result["importance"]}
        values = np.reshape(
            [found[name]["value"] or 0.0 for name in groups], (-(-image["height"] // side), -1)
        )
        result["pixel_map"] = {"patch": side, "values": values.tolist()}
    else:
        result["partial_dependence"] = list(_dependences(run, held, result["importance"], bench))
    _save(run, result, bench.progress)
    return result


def _last_fold(run: Run, data: Path | None, bench: Bench) -> _HeldOut:
    config = saved_config(run, data)
    problem = original_problem(run, config, bench.progress)
    last = len(problem.split.folds) - 1
    refit = fit(config, problem, Job(last), bench.jobs, bench.progress, keep=True)
    assert refit.predictor and refit.validation is not None
    rows = problem.split.folds[last].validation
    predictions = predictions_for(problem, rows, refit.validation, refit.predictor)
    return _HeldOut(refit.predictor, problem.table.iloc[rows], predictions)


def _saved_rows(run: Run) -> _HeldOut:
    predictor, table = load_predictor(run), read_table(run, files.ROWS)
    predictions = load_predictions(run)
    if len(table) < len(predictions):
        # A run keeps a sample of its images plus the worst mistakes. Thin those to their share.
        mistakes = worst_rows(predictions)
        leading = mistakes[np.logical_and.accumulate(np.isin(mistakes, table.index))]
        share = round(len(leading) * len(table) / len(predictions))
        table = table.drop(index=np.random.RandomState(0).permutation(leading)[share:])
    return _HeldOut(predictor, table, predictions.take(table.index.to_numpy()))


def _cost_of_a_row(run: Run, predictor: Predictor) -> int:
    model, settings = predictor.model, run.record["config"]["model"]
    trees = model.n_members
    if settings["type"] == "gradient_boosting":
        trees *= settings["n_estimators"] * (model.n_outputs if model.n_outputs > 2 else 1)
    return trees + len(predictor.recipe.features.names) // 10  # a wide row takes time to copy


def _importance(
    run: Run, held: _HeldOut, metric: str, groups: dict[str, Indices], shuffles: int, bench: Bench
) -> Explanation:
    probe = probing.Probe(held.predictor, held.table, bench.jobs)

    def decided(outputs: Outputs) -> Predictions:
        return held.predictions.with_outputs(outputs, held.predictor.decide(outputs))

    original = decided(probe.untouched)
    value = statistic(metric, original).value
    if value is None:
        raise UserError(
            f"run {run.id}: {metric} is undefined on the {len(original):,} validation rows that "
            "explain uses. Train again with another metric first in `metrics`."
        )
    # Every column gets the same shuffles, so that luck does not reorder them.
    random = np.random.RandomState(1)
    orders = [random.permutation(len(original)) for _ in range(shuffles)]

    def each_column() -> Iterator[list[Predictions]]:
        for done, positions in enumerate(groups.values()):
            bench.progress.update("Shuffling columns", done, len(groups))
            yield [decided(probe.shuffled(positions, order)) for order in orders]
        bench.progress.update("Shuffling columns", len(groups), len(groups))

    estimates, units = importances(metric, original, orders, each_column())
    ranked = [
        Importance(column=column, value=one["value"], low=one["low"], high=one["high"])
        for column, one in zip(groups, estimates, strict=True)
    ]
    # A column without which the metric is undefined matters most of all.
    ranked.sort(key=lambda one: -np.inf if one["value"] is None else -one["value"])
    return {
        "id": run.id,
        "metric": metric,
        "value": value,
        "output": (
            "score" if original.are_scores else "probability" if original.classes else "prediction"
        ),
        "rows": len(original),
        "shuffles": shuffles,
        "method": units.method,
        "importance": ranked,
        "partial_dependence": [],
        "notes": [],
    }


def _dependences(
    run: Run, held: _HeldOut, ranked: list[Importance], bench: Bench
) -> Iterator[Dependence]:
    top = [one["column"] for one in ranked if one["value"] is None or one["value"] > 0]
    del top[_DEPENDENCE_COLUMNS:]
    passes = _DEPENDENCE_COLUMNS * probing.GRID_POINTS
    affordable = _TREE_VISITS // 2 // (passes * _cost_of_a_row(run, held.predictor))
    table = held.sample(min(max(affordable, _FEWEST_AVERAGED), _MOST_AVERAGED)).table
    probe = probing.Probe(held.predictor, table, bench.jobs)
    labels = held.predictions.classes or [run.record["data"]["target"]]
    for done, column in enumerate(top):
        bench.progress.update("Partial dependence", done, len(top))
        dependence = probing.partial_dependence(probe, column, labels)
        if len(dependence["grid"]) > 1:
            yield dependence
    bench.progress.update("Partial dependence", len(top), len(top))


def _save(run: Run, result: Explanation, progress: Progress) -> None:
    try:
        amend(run, lambda draft: draft.add(files.EXPLANATION, files.json_bytes(result)))
    except OSError as error:
        progress.note(
            f"Warning: {run.path}: cannot save this in the run ({error.strerror}), so its page "
            "will not show it."
        )
