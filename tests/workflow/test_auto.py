import json
import tempfile
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from mlassess.config.loading import load_config
from mlassess.experiment.resamples import load_data, make_resamples
from mlassess.experiment.tasks import FitTask, run_task
from mlassess.models.auto import Auto
from mlassess.progress import SILENT
from tests.command import Command
from tests.fits import fit, predict, rmse, rows_of, typed
from tests.tables import customers, predictions_of, write_experiment

QUICK = {"type": "auto", "effort": "quick"}


def with_notes(table):
    """With a column of free text that says a little of the targets."""
    words = np.random.RandomState(0).randint(0, 40, (len(table), 5))
    filler = [" ".join(f"w{number}" for number in row) for row in words]
    return table.assign(note=table["kind"] + "_kind " + filler)


def first_fold(table, target, split):
    """All that the fold's predictor holds, and the rows that it may learn from."""
    with tempfile.TemporaryDirectory() as folder:
        sections = {"split": split, "dataset": {"text": ["note"]}}
        model = QUICK if "column" in split else {"type": "auto"}  # both have target encodings
        config = load_config(write_experiment(Command(folder), target, table, model, **sections))
        resamples = make_resamples(config, load_data(config, SILENT))
    kept = run_task(config, resamples, FitTask(0), 1, SILENT).predictor
    learnt = [(one.features, one.target, one.model.to_files()) for one in kept.pipelines]
    return (learnt, kept.weights, kept.members), resamples.folds[0].train


@pytest.mark.slow
@pytest.mark.parametrize(
    ("target", "split"),
    [
        ("amount", {"type": "time", "column": "day", "test": 0.1}),
        ("amount", {"type": "random", "group": "shop", "test": 0.1}),
        ("grade", {"type": "time", "column": "day", "test": 0.1}),
    ],
)
def test_no_validation_or_sealed_row_reaches_the_model(target, split):
    table = with_notes(customers(100))
    before, train = first_fold(table, target, split)
    held_out = ~table.index.isin(train)
    table.loc[held_out, target] = table.loc[held_out, target].to_numpy()[::-1]
    table.loc[held_out, ["size", "kind", "note"]] = [1e4, "unseen", "w1 w2 w1 new words"]
    assert first_fold(table, target, split)[0] == before

    table.loc[train[:9], target] = table.loc[train[:9], target].to_numpy()[::-1]
    assert first_fold(table, target, split)[0] != before


@pytest.mark.slow
@pytest.mark.parametrize("classify", [False, True])
def test_a_noise_target_with_many_categories_scores_at_the_baseline(classify):
    random = np.random.RandomState(0)
    table = pd.DataFrame({f"c{n}": random.randint(0, n, 3400).astype(str) for n in (20, 100, 200)})
    table["code"], y = random.randint(0, 100, 3400), random.randint(0, 2, 3400)
    predictor = fit("auto", rows_of(table[:400], y[:400], classify))
    baseline = rmse(y[:400].mean(), y[400:])
    assert rmse(predict(predictor, table[400:]), y[400:]) < 1.01 * baseline
    # Nor do the inner scores claim to have found anything.
    by_chance = np.log(2) if classify else 0.5
    assert min(member["value"] for member in predictor.members) > 0.985 * by_chance


@pytest.mark.slow
def test_it_is_an_ordinary_run_whatever_the_thread_count(cli):
    table = with_notes(customers(150))
    sections = {"split": {"type": "time", "column": "day"}, "dataset": {"text": ["note"]}}
    config = write_experiment(cli, "amount", table, QUICK, **sections)
    run = cli.json("train", config, "--jobs", 1)
    assert run["metrics"]["validation"]["r2"]["value"] > 0.8
    saved = predictions_of(cli, run)
    assert saved.equals(predictions_of(cli, cli.json("train", config, "repeats=1", "--jobs", 3)))

    cli("predict", run["id"], "table.csv", "-o", "again.parquet")
    again = pd.read_parquet(cli.folder / "again.parquet").iloc[saved["row"]]
    np.testing.assert_allclose(again["amount"], saved["prediction"], rtol=1e-9)
    assert cli("explain", run["id"]).stdout.count("size")

    best = min(run["members"], key=lambda member: member["value"])
    assert best["name"] in cli("report", run["id"]).stdout.split("best single member")[1]
    alone = cli.json("train", config, f"model={json.dumps(best['config'])}", "repeats=1")
    assert alone["metrics"]["validation"]["r2"]["value"] > 0.7


@pytest.mark.slow
def test_it_needs_no_compiler(cli):
    config = write_experiment(cli, "bought", customers(60), QUICK, repeats=1)
    cli.write("hidden/numba.py", "raise ImportError('numba was imported')")
    path = [str(Path(cli.folder, "hidden")), cli.environment.get("PYTHONPATH", "")]
    process = cli.start("train", config, env={"PYTHONPATH": ":".join(filter(None, path))})
    assert process.communicate()[0].count("Members") == 1


@pytest.mark.slow
def test_it_follows_a_trend_past_the_last_training_row():
    days = pd.date_range("2020-01-01", periods=400)
    truth = np.arange(400) + np.random.RandomState(0).normal(0, 3, 400)
    rows = rows_of({"day": days[:300]}, truth[:300], times=days[:300].to_numpy())
    assert rmse(predict(fit(QUICK, rows), {"day": days[300:]}), truth[300:]) < 6


@pytest.mark.parametrize("shift", [0, -50])
def test_a_falling_trend_passes_0_only_if_the_training_rows_did(shift):
    steps = np.arange(100.0)
    predictor = fit(QUICK, rows_of({"step": steps}, 100 - steps + shift, times=steps))
    expected = shift and -30 + shift
    assert predict(predictor, {"step": [130]})[0] == pytest.approx(expected, abs=2)


@pytest.mark.slow
def test_it_is_fitted_for_the_primary_metric():
    random = np.random.RandomState(0)
    rows = rows_of({"x": random.rand(400)}, np.expm1(random.exponential(0.7, 400)))
    grid = {"x": np.linspace(0, 1, 20)}
    centres = {
        "rmse": rows.target.mean(),
        "rmsle": np.expm1(np.log1p(rows.target).mean()),
        "mae": np.median(rows.target),
    }
    for metric in centres:
        level = predict(fit(QUICK, rows, metric), grid).mean()
        assert min(centres, key=lambda name: abs(centres[name] - level)) == metric

    rare = rows_of({"x": random.rand(400)}, random.rand(400) < 0.1, classify=True)
    assert 0.4 < predict(fit(QUICK, rare, "balanced_accuracy"), grid).mean() < 0.6


@pytest.mark.slow
@pytest.mark.parametrize("classify", [False, True])
@pytest.mark.parametrize("count", [2, 3, 9])
def test_tiny_tables(count, classify):
    table = with_notes(customers(count))[["day", "kind", "size", "age", "note"]]
    times = table["day"].to_numpy() if count == 9 else None
    rows = rows_of(table, np.arange(count) % 2, classify, times=times, text=("note",))
    assert (abs(predict(fit(QUICK, rows), table) - 0.5) < 1.5).all()


def test_a_constant_target_and_constant_columns():
    assert predict(
        fit(QUICK, rows_of({"x": np.arange(30)}, [7] * 30)), {"x": [3]}
    ) == pytest.approx(7)
    predictor = fit(QUICK, rows_of({"x": [1] * 30}, np.arange(30)))
    assert predict(predictor, {"x": [1]}) == pytest.approx(14.5)
    assert "The member linear is left out" in " ".join(predictor.warnings)


def test_a_class_of_one_row():
    x = np.random.RandomState(0).normal(size=120)
    predictor = fit(QUICK, rows_of({"x": x}, np.append(x[:-1] > 0, 2), classify=True))
    outputs = predictor.outputs(typed({"x": [-1, 1]}), 1)
    assert outputs.argmax(axis=1).tolist() == [0, 1] and (outputs > 0).all()
    np.testing.assert_allclose(outputs.sum(axis=1), 1)


@pytest.mark.slow
def test_hundreds_of_classes_leave_boosting_out_with_a_note():
    random = np.random.RandomState(0)
    centres, y = random.normal(size=(200, 10)), np.tile(np.arange(200), 5)
    table = pd.DataFrame(centres[y] + random.normal(0, 0.2, (1000, 10))).add_prefix("x")
    predictor = fit(QUICK, rows_of(table[:800], y[:800], classify=True))
    assert (predictor.outputs(table[800:], 1).argmax(axis=1) == y[800:]).mean() > 0.95
    assert "The member boosting is left out" in predictor.warnings[0]


@pytest.mark.slow
def test_2000_columns():
    table = pd.DataFrame(np.random.RandomState(0).normal(size=(300, 2000))).add_prefix("x")
    y = np.sign(table["x7"])
    assert rmse(predict(fit(QUICK, rows_of(table[:200], y[:200])), table[200:]), y[200:]) < 0.6


@pytest.mark.parametrize("count", [50, 5_000, 400_000])
def test_more_effort_never_plans_less(count):
    rows = rows_of({"x": np.zeros(count)}, np.zeros(count))
    plans = [
        Auto(type="auto", effort=e).plan(rows, count, "rmse", False)
        for e in ("quick", "standard", "thorough")
    ]
    for less, more in pairwise(plans):
        assert less.members.keys() < more.members.keys() and less.folds <= more.folds
        assert less.members["boosting"].n_estimators < more.members["boosting"].n_estimators
