"""Whatever held-out rows hold, the model that is scored on them stays the same."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mlassess.config.loading import load_config
from mlassess.experiment.resamples import load_data, make_resamples
from mlassess.experiment.tasks import FitTask, run_task
from mlassess.progress import SILENT
from tests.command import Command
from tests.tables import MODELS, customers, write_experiment

SPLITS = [
    {"test": 0.1},
    {"folds": 3, "group": "shop", "test": 0.1},
    {"type": "time", "column": "day", "test": 0.1},
    {"type": "time", "column": "day", "folds": 3, "gap": "2d"},
]


def fitted(table, target, model, split, index):
    """The saved form of one fold's model, and the rows it was allowed to learn from."""
    with tempfile.TemporaryDirectory() as folder:
        extra = {"threshold": {"maximize": "f1"}} if target == "bought" else {}
        config = load_config(
            Path(write_experiment(Command(folder), target, table, model, split=split, **extra))
        )
        resamples = make_resamples(config, load_data(config, SILENT))
    at = index % len(resamples.folds)
    fold, folds = resamples.folds[at], resamples.folds
    folds[at], folds[-1] = folds[-1], fold  # a run keeps the last fold's predictor
    kept = run_task(config, resamples, FitTask(len(folds) - 1), 1, SILENT).predictor
    learnt = [(one.features, one.target, one.model.to_files()) for one in kept.pipelines]
    return (learnt, kept.weights, kept.threshold), fold.train


@pytest.mark.slow
@pytest.mark.parametrize("model", MODELS)
@settings(max_examples=6)
@given(st.sampled_from(["amount", "bought", "grade"]), st.sampled_from(SPLITS), st.integers(0, 99))
def test_held_out_features_never_reach_the_model(model, target, split, seed):
    table = customers(150, seed).assign(joined=pd.Timestamp("2020-01-01"))
    before, train = fitted(table, target, model, split, seed)
    held_out = ~table.index.isin(train)
    random, count = np.random.RandomState(seed), held_out.sum()
    table.loc[held_out, "size"] = random.choice([np.nan, 1e6, -3.5], count)
    table.loc[held_out, "age"] = 500.0
    table.loc[held_out, "kind"] = random.choice(["a", "aa", "unseen", None], count)
    table.loc[held_out, "joined"] = pd.Timestamp("2031-05-05 13:45")
    if target == "amount" or "column" in split:  # elsewhere the labels choose the split
        table.loc[held_out, target] = table[target].iloc[0]
    assert fitted(table, target, model, split, seed)[0] == before

    table.loc[train, "size"] += 1
    assert fitted(table, target, model, split, seed)[0] != before
