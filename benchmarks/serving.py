"""One row through a loaded run, beside a scikit-learn pipeline of the same model.

Run with `python -m benchmarks.serving TABLE TARGET`, on a regression table.
"""

import statistics
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder

import mlassess

ROWS = 200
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


def main(path: str, target: str) -> None:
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


if __name__ == "__main__":
    main(*sys.argv[1:])
