"""What predicting costs: one row beside a scikit-learn pipeline, and a file beside reading it.

`python -m benchmarks.serving row TABLE TARGET` trains on a regression table and times one row.
`python -m benchmarks.serving file RUN FILE` times the whole `predict` command.
"""

import resource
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

import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder

import mlassess

ROWS, COMMANDS = 200, 5  # timed of each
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


def one_row(path: str, target: str) -> None:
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


def wall_and_cpu(*arguments: str) -> tuple[float, float]:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [sys.executable, *arguments]
    wall = seconds(partial(subprocess.run, command, check=True, capture_output=True))
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return wall, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def whole_file(run: str, path: str) -> None:
    """Each side is a process of its own, from its start to its end."""
    with tempfile.TemporaryDirectory() as folder:
        predict = "-m", "mlassess", "predict", run, path, "-o", str(Path(folder, "out.csv"))
        read = "-c", "import sys, pandas; pandas.read_csv(sys.argv[1], low_memory=False)", path
        times = [[wall_and_cpu(*side) for side in (predict, read)] for _ in range(COMMANDS)]
    print("| | `predict` | `pandas.read_csv` | ratio |\n| --- | --- | --- | --- |")
    for at, name in enumerate(["time", "CPU time"]):
        ours, theirs = (statistics.median(pair[side][at] for pair in times) for side in (0, 1))
        print(f"| {name} | {ours:.2f} s | {theirs:.2f} s | {ours / theirs:.2f} |")


if __name__ == "__main__":
    {"row": one_row, "file": whole_file}[sys.argv[1]](*sys.argv[2:])
