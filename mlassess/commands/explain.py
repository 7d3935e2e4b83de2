"""`explain`: which columns a run's model relies on, and how its predictions follow them."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from mlassess.assessment.predictions import worst_rows
from mlassess.assessment.statistics import statistic
from mlassess.errors import UserError, listing
from mlassess.experiment.original import original_resamples
from mlassess.experiment.running import Runtime
from mlassess.experiment.saved import load_predictions, require_model, saved_config
from mlassess.experiment.tasks import FitTask, run_task
from mlassess.inspection import probing
from mlassess.inspection.probing import Unseen
from mlassess.metrics import skill_metric
from mlassess.progress import Progress
from mlassess.record import Importance, metric_names
from mlassess.store import files
from mlassess.store.diagnostics import read_diagnostics, read_images
from mlassess.store.explanation import Dependence, Explanation
from mlassess.store.run import SavedRun, has_file, read_table
from mlassess.store.writing import amend
from mlassess.workflow.saving import load_predictor

# The work is counted in rows sent down a tree, not timed, so every machine gives the same answer.
_TREE_VISITS = 40_000_000
_FEWEST_ROWS, _MOST_ROWS, _MOST_IMAGES, _MOST_SHUFFLES = 500, 5000, 2000, 5
_DEPENDENCE_COLUMNS, _FEWEST_AVERAGED, _MOST_AVERAGED = 6, 200, 1000


def explain(run: SavedRun, data: Path | None, runtime: Runtime) -> Explanation:
    """`data` is where the run's data is now, if it has moved and is needed."""
    if "validation" not in require_model(run).metrics:
        raise UserError(
            f"run {run.id} has no validation rows, and importance measured on training rows would "
            "reward overfitting. Train it again with split.type=random."
        )
    notes = []
    folds, saved_apart = len(run.record.get("folds", [])), has_file(run, files.VALIDATED)
    if folds or saved_apart:
        which = f"the model of fold {folds} of {folds}" if folds else "the model that was scored"
        notes.append(
            f"The saved model has seen every validation row, so this is {which}, on its own "
            "validation rows."
        )
    if (together := run.record["config"]["split"].get("together")) not in (None, "copies"):
        notes.append(
            f"The validation rows are new in {listing(together)}, so this does not show what the "
            "model knows of a group that it learnt from. predict --reasons does."
        )
    if folds and not saved_apart:
        held = _refit_last_fold(run, data, runtime)
    else:
        held = _saved_rows(run, files.VALIDATED if saved_apart else files.PREDICTOR)

    metric, image = skill_metric(metric_names(run.record)), read_diagnostics(run).get("image")
    groups = {name: [name] for name in held.predictor.features}
    if scaling := held.predictor.scaling:
        groups = {name: [name] for name in groups if name not in (scaling.level, scaling.scale)}
        notes.append("A lag is measured from its series' own level, in units of its usual error.")
    if image:
        read_images(run, image)  # refuses a shape that does not fit
        groups = probing.patches(image, list(held.table))
        if held.predictions.classes:
            metric = "roc_auc" if held.predictor.are_scores else "brier"
            notes.append(f"A few pixels seldom change a label, so the measure is {metric}.")

    affordable = _TREE_VISITS // (len(groups) * held.cost_of_a_row)
    held = held.sample(min(max(affordable, _FEWEST_ROWS), _MOST_IMAGES if image else _MOST_ROWS))
    shuffles = min(max(affordable // len(held.table), 1), _MOST_SHUFFLES)
    own = held.predictions
    if (value := statistic(metric, own).value) is None:
        raise UserError(
            f"run {run.id}: {metric} is undefined on the {len(own):,} validation rows that "
            "explain uses. Train again with another metric first in `metrics`."
        )
    ranked, method = held.importance(metric, groups, shuffles, runtime.jobs, runtime.progress)
    result: Explanation = {
        "id": run.id,
        "metric": metric,
        "value": value,
        "output": "score" if own.are_scores else "probability" if own.classes else "prediction",
        "rows": len(own),
        "shuffles": shuffles,
        "method": method,
        "importance": ranked,
        "partial_dependence": [],
        "notes": notes,
    }
    if image:
        side, found = probing.patch_side(image), {i["column"]: i for i in result["importance"]}
        values = np.reshape(
            [found[name]["value"] or 0.0 for name in groups], (-(-image["height"] // side), -1)
        )
        result["pixel_map"] = {"patch": side, "values": values.tolist()}
    else:
        result["partial_dependence"] = list(_dependences(run, held, result["importance"], runtime))
    _save(run, result, runtime.progress)
    return result


def _refit_last_fold(run: SavedRun, data: Path | None, runtime: Runtime) -> Unseen:
    """For a run that does not hold that fold's model."""
    config, (_, layout) = saved_config(run, data), load_predictor(run, files.PREDICTOR)
    resamples = original_resamples(run, config, layout, runtime.progress)
    last = FitTask(len(resamples.folds) - 1)
    fit = run_task(config, resamples, last, runtime.jobs, runtime.progress)
    assert fit.predictor and fit.validation
    table = resamples.rows.columns.iloc[resamples.folds[-1].validation]
    return Unseen(fit.predictor, table, fit.validation)


def _saved_rows(run: SavedRun, name: str) -> Unseen:
    """The predictor `name`, with those of the saved validation rows that it has not seen."""
    predictor, _ = load_predictor(run, name)
    table = read_table(run, files.ROWS)
    predictions = load_predictions(run)
    if len(table) < len(predictions):
        # A run keeps a sample of its images plus the worst mistakes. Thin those to their share.
        mistakes = worst_rows(predictions)
        leading = mistakes[np.logical_and.accumulate(np.isin(mistakes, table.index))]
        share = round(len(leading) * len(table) / len(predictions))
        table = table.drop(index=np.random.RandomState(0).permutation(leading)[share:])
    if "fold" in predictions.about:
        fold = predictions.about["fold"].to_numpy()
        table = table[fold[table.index] == fold.max()]
    return Unseen(predictor, table, predictions.take(table.index.to_numpy()))


def _dependences(
    run: SavedRun, held: Unseen, ranked: list[Importance], runtime: Runtime
) -> Iterator[Dependence]:
    top = [one["column"] for one in ranked if one["value"] is None or one["value"] > 0]
    del top[_DEPENDENCE_COLUMNS:]
    passes = _DEPENDENCE_COLUMNS * probing.GRID_POINTS
    affordable = _TREE_VISITS // 2 // (passes * held.cost_of_a_row)
    table = held.sample(min(max(affordable, _FEWEST_AVERAGED), _MOST_AVERAGED)).table
    probe = probing.Probe(held.predictor, table, runtime.jobs)
    labels = held.predictions.classes or [run.record["data"]["target"]]
    ordered = run.record["config"]["dataset"]["ordered"]
    for column in runtime.progress.counting("Partial dependence", top, len(top)):
        dependence = probing.partial_dependence(probe, column, labels, ordered.get(column))
        if len(dependence["grid"]) > 1:
            yield dependence


def _save(run: SavedRun, result: Explanation, progress: Progress) -> None:
    try:
        amend(run, files.EXPLANATION, files.json_bytes(result))
    except OSError as error:
        progress.note(
            f"Warning: {run.path}: cannot save this in the run ({error.strerror}), so its page "
            "will not show it."
        )
