"""The shipped target-encoding forest beside fastforest, on the Blue Book sample.

Run with `python -m benchmarks.forest_encoding [SEEDS]`, with MLASSESS_DATA set and fastforest
installed. Every forest has 40 trees and two threads. The config's settings were chosen on 2012, so
2011 is scored too, by forests that learnt from the years before it.
"""

import os
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.forest_workloads import Sources, prepare_sales, read_sample
from mlassess.config.loading import load_config
from mlassess.experiment.resamples import load_data, make_resamples
from mlassess.progress import SILENT
from mlassess.workflow.fitting import fit_workflow
from mlassess.workflow.spec import Workflow

CONFIGS = Path(__file__).resolve().parents[1] / "configs"
SOURCES = Sources(Path(os.environ.get("MLASSESS_DATA", "data")), None)
JOBS = 2
YEARS = (2012, 2011)


def ours(name, year):
    """A function from a seed to the fit's seconds and the RMSLE. The fit includes the encoding."""
    config = load_config(CONFIGS / f"bulldozers-{name}.yaml")
    rows = make_resamples(config, load_data(config, SILENT)).rows
    years = rows.columns["saledate"].dt.year.to_numpy()
    validation = rows.take(np.flatnonzero(years == year))

    def run(seed):
        training = rows.take(np.flatnonzero(years < year))
        start = time.perf_counter()
        predictor = fit_workflow(Workflow.of(config).with_seed(seed), training, JOBS)
        seconds = time.perf_counter() - start
        predicted = predictor.outputs(validation.columns, JOBS)[:, 0]
        return seconds, rmse(np.log1p(predicted), np.log1p(validation.target))

    return run


def theirs(year, **settings):
    """The same for fastforest, on the matrix of benchmarks/forest.py."""
    os.environ["RAYON_NUM_THREADS"] = str(JOBS)
    from fastforest import FastForest

    sales = read_sample(SOURCES)
    table = prepare_sales(sales[sales["saledate"].dt.year <= year].copy(), year)

    def run(seed):
        start = time.perf_counter()
        forest = FastForest(40, seed=seed, **settings).fit(table.X, table.y)
        seconds = time.perf_counter() - start
        return seconds, rmse(forest.predict(table.X_valid), table.y_valid)

    return run


def rmse(predicted, truth):
    return np.sqrt(np.mean((predicted - truth) ** 2))


FORESTS = {
    "`bulldozers-target-encoding.yaml`": partial(ours, "target-encoding"),
    "`bulldozers-scratch-forest.yaml`": partial(ours, "scratch-forest"),
    "fastforest, as it comes": theirs,
    "without its target statistics": partial(theirs, target_statistics=False),
    "judging each split on all of a node's rows": partial(theirs, max_node_samples=10**6),
}


def main(n_seeds=5):
    print("| forest | fit |", " | ".join(f"RMSLE, {year}" for year in YEARS), "|")
    print("| --- " * (2 + len(YEARS)) + "|")
    first = None
    for title, make in FORESTS.items():
        runs = [make(year) for year in YEARS]
        results = np.array([[run(seed) for seed in range(int(n_seeds))] for run in runs])
        seconds = np.median(results[0, :, 0])
        first = first or seconds
        scores = [f"{one.mean():.4f} ± {one.std(ddof=1):.4f}" for one in results[:, :, 1]]
        print(f"| {title} | {seconds:.2f} s ({seconds / first:.2f}x) | {' | '.join(scores)} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
