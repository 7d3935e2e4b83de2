"""How long predicting takes.

`python -m benchmarks.serving TABLE TARGET` times one row through a loaded run, beside a
scikit-learn pipeline of the same model. The table must be a regression's.

`python -m benchmarks.serving TABLE TARGET CHECKOUT` times a default `auto` run beside one made by
the install in CHECKOUT/.venv: `predict --reasons 3` on the whole table, and one row.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder

import mlassess

ROWS, TURNS = 200, 3
# Each install runs this, and prints its median milliseconds for a row: by the clock, and of CPU.
ONE_ROW = """
import json, statistics, sys, time, warnings
import mlassess, pandas
warnings.simplefilter("ignore")
table, run, times = pandas.read_csv(sys.argv[1]), mlassess.load_run("latest"), []
for row in [table.iloc[[at]] for at in range(int(sys.argv[2]))]:
    wall, cpu = time.perf_counter(), time.process_time()
    run.predict(row)
    times.append((time.perf_counter() - wall, time.process_time() - cpu))
print(json.dumps([1000 * statistics.median(one) for one in zip(*times)]))
"""
FOREST = {"n_estimators": 100, "min_samples_leaf": 3, "max_features": 0.5}
PEERS = {
    "random_forest": (FOREST, RandomForestRegressor(**FOREST)),
    "scratch_forest": (FOREST, RandomForestRegressor(**FOREST)),
    "gradient_boosting": (
        {"n_estimators": 100},
        HistGradientBoostingRegressor(max_iter=100, early_stopping=False),
    ),
}


def pipeline_of(model: Any) -> Any:
    encoder = OrdinalEncoder(
        handle_unknown="use_encoded_value", unknown_value=-1, encoded_missing_value=-1
    )
    columns = make_column_transformer(
        (SimpleImputer(strategy="median"), make_column_selector(dtype_include="number")),
        (encoder, make_column_selector(dtype_exclude="number")),
    )
    return make_pipeline(columns, model)


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def beside_scikit_learn(path: str, target: str) -> None:
    table = pd.read_csv(path, low_memory=False)
    features = table.drop(columns=target)
    rows = [features.iloc[[at]] for at in range(ROWS)]
    warnings.simplefilter("ignore")  # of categories that only the validation rows hold
    print("| model | `run.predict` | scikit-learn pipeline | ratio |\n| --- | --- | --- | --- |")
    for kind, (settings, peer) in PEERS.items():
        config = {
            "task": "regression",
            "dataset": {"target": target},
            "model": {"type": kind, **settings},
            "repeats": 1,
        }
        pipeline = pipeline_of(peer).fit(features, table[target])
        with tempfile.TemporaryDirectory() as folder:
            run = mlassess.train(config, data=table, runs_dir=folder)
            # In turns, so that both meet the same load.
            times = [[seconds(partial(m.predict, row)) for m in (run, pipeline)] for row in rows]
        ours, theirs = (1000 * statistics.median(side) for side in zip(*times, strict=True))
        print(f"| `{kind}` | {ours:.1f} ms | {theirs:.1f} ms | {ours / theirs:.2f} |", flush=True)


def python(interpreter: Path, folder: str, *arguments: object) -> str:
    command = [str(one) for one in (interpreter, *arguments)]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


def time_reasons(run: Callable[..., str], table: Path) -> list[float]:
    """Seconds by the clock, and of CPU."""
    command = "-m", "mlassess", "predict", "latest", table, "--reasons", 3, "-o", "out.csv"
    before = os.times()
    wall = seconds(partial(run, *command))
    after = os.times()
    user = after.children_user - before.children_user
    return [wall, user + after.children_system - before.children_system]


def beside_checkout(path: str, target: str, checkout: str) -> None:
    table = Path(path).absolute()
    interpreters = Path(sys.executable), Path(checkout).absolute() / ".venv/bin/python"
    with tempfile.TemporaryDirectory() as here, tempfile.TemporaryDirectory() as there:
        sides = [partial(python, *side) for side in zip(interpreters, (here, there), strict=True)]
        for run in sides:
            run("-m", "mlassess", "init", table, "--target", target, "-o", "config.yaml")
            run("-m", "mlassess", "train", "config.yaml", "repeats=1")
        measures: dict[str, Callable[[Callable[..., str]], list[float]]] = {
            "one row, ms": lambda run: json.loads(run("-c", ONE_ROW, table, ROWS)),
            "`--reasons 3`, s": lambda run: time_reasons(run, table),
        }
        print("| task | time | here | there | ratio |\n| --- | --- | --- | --- | --- |")
        for task, measure in measures.items():
            # (turns, sides, clocks). In turns, so that both meet the same load.
            times = [[measure(run) for run in sides] for _ in range(TURNS)]
            for clock, (ours, theirs) in zip(("wall", "CPU"), np.median(times, 0).T, strict=True):
                print(f"| {task} | {clock} | {ours:.1f} | {theirs:.1f} | {ours / theirs:.3f} |")


if __name__ == "__main__":
    (beside_checkout if len(sys.argv) > 3 else beside_scikit_learn)(*sys.argv[1:])
