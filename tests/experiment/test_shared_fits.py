"""The folds, repeats and refit of a run share fits, and that must change no result."""

from dataclasses import replace

import numpy as np
import pytest

from mlassess.config.loading import load_config
from mlassess.experiment.resamples import load_data, make_resamples
from mlassess.experiment.tasks import REFIT, FitTask, plan_tasks, run_task, run_tasks
from mlassess.models import blend
from mlassess.progress import SILENT
from mlassess.workflow import cache
from tests.tables import customers, write_experiment

BOOSTING = {
    "type": "gradient_boosting",
    "learning_rate": 0.4,
    "min_samples_leaf": 5,
    "subsample": 0.8,
    "features": {"target_encoding": True},
}
BLEND = {"type": "blend", "members": [BOOSTING, "linear"]}
FOLDS, HOLD_OUT, ROLLING = {"folds": 4}, {}, {"type": "time", "column": "day", "folds": 3}


def prepared(cli, split, model=BLEND, **more):
    table = customers(150).drop(columns="age")
    path = write_experiment(cli, table=table, model=model, split=split, refit=True, **more)
    config = load_config(path)
    resamples = make_resamples(config, load_data(config, SILENT))
    return config, resamples, plan_tasks(config, len(resamples.folds))


def outcomes(tasks, fits):
    """What each fit predicts for its validation rows; of the refit, what its inner folds gave."""
    return {
        task: fit.predictor.members if task == REFIT else fit.validation.predicted.tolist()
        for task, fit in zip(tasks, fits, strict=True)
    }


@pytest.mark.parametrize("split", [FOLDS, HOLD_OUT, ROLLING], ids=str)
def test_a_folds_own_answers_never_reach_its_predictions(cli, split, monkeypatch):
    if split == ROLLING:
        monkeypatch.setattr(blend, "_FOLDS", 1)  # as on a large table, where these share fits
    config, resamples, tasks = prepared(cli, split)
    before = outcomes(tasks, run_tasks(config, resamples, tasks, 1, SILENT))
    for fold in {0, len(resamples.folds) - 1}:
        target, rows = resamples.rows.target.copy(), resamples.folds[fold].validation
        target[rows] = 200 - 2 * target[rows]
        changed = replace(resamples, rows=replace(resamples.rows, target=target), taken={})
        # In reverse, so that the refit and the other folds have scored every shared fit on them.
        after = outcomes(tasks[::-1], run_tasks(config, changed, tasks[::-1], 1, SILENT))
        assert all(after[task] == before[task] for task in tasks if task.fold == fold)
        assert after[REFIT] != before[REFIT]


@pytest.mark.parametrize("split", [FOLDS, HOLD_OUT], ids=str)
def test_a_task_alone_gives_the_same_on_more_threads(cli, split):
    config, resamples, tasks = prepared(cli, split)
    together = outcomes(tasks, run_tasks(config, resamples, tasks, 1, SILENT))
    alone = outcomes(tasks, (run_task(config, resamples, task, 3, SILENT) for task in tasks))
    assert alone == together
    last = len(resamples.folds) - 1
    assert len({tuple(np.ravel(together[FitTask(last, repeat)])) for repeat in range(3)}) == 3


@pytest.mark.parametrize(
    ("split", "more", "expected"),
    [
        (FOLDS, {}, 6 + 4 + 2 + 1),  # pairs of folds, folds, repeats and the refit
        (HOLD_OUT, {}, 3 + 1 + 2 + 1),
        (HOLD_OUT, {"repeats": 2}, 2 * (3 + 1) + 1),  # stated repeats redo the inner folds
    ],
)
def test_no_set_of_rows_is_fitted_twice_with_one_seed(cli, monkeypatch, split, more, expected):
    made, fit_model = [], cache.fit_model
    monkeypatch.setattr(cache, "fit_model", lambda *given: made.append(1) or fit_model(*given))
    model = {"type": "blend", "members": [BOOSTING]}
    config, resamples, tasks = prepared(cli, split, model, **more)
    list(run_tasks(config, resamples, tasks, 1, SILENT))
    assert len(made) == expected


def test_a_full_cache_forgets_its_oldest_rows_and_the_results_stay(cli, monkeypatch):
    config, resamples, tasks = prepared(cli, FOLDS, {"type": "linear"})
    made, fit_model = [], cache.fit_model
    monkeypatch.setattr(cache, "fit_model", lambda *given: made.append(1) or fit_model(*given))
    roomy = outcomes(tasks, run_tasks(config, resamples, tasks, 1, SILENT))
    assert len(made) == 6 + 4 + 1
    monkeypatch.setattr(cache, "_ROWS_KEPT", 0)
    assert outcomes(tasks, run_tasks(config, resamples, tasks, 1, SILENT)) == roomy
    assert len(made) > 2 * 11
