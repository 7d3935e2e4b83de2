"""Score the forest with and without splits on sets of categories, and print a Markdown table.

MLASSESS_DATA names the folder that holds bulldozers/ and tables/.
"""

import os
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score, root_mean_squared_error

from benchmarks.forest_workloads import Sources, date_parts, encode, read_sample
from mlassess.forest.ensemble import ForestSettings, fit_forest

DATA = Path(os.environ.get("MLASSESS_DATA", "data"))
SETTINGS = ForestSettings(n_estimators=40, min_samples_leaf=3, max_features=0.5)
SEEDS = range(100, 120)


def random_split(n_rows, seed):
    return np.random.default_rng(seed).permutation(n_rows) < 0.8 * n_rows


def blue_book(seed):
    sales = read_sample(Sources(DATA, None))
    y, dates = np.log(sales.pop("SalePrice")), sales.pop("saledate")
    return date_parts(dates).join(sales), y, (dates < "2012-01-01").to_numpy()


def houses(seed):
    path = DATA / "tables/house_prices_train.csv"
    table = pd.read_csv(path, keep_default_na=False, na_values="NA", dtype={"MSSubClass": str})
    y = np.log(table.pop("SalePrice"))
    return table.drop(columns="Id"), y, random_split(len(y), seed)


def churn(seed):
    table = pd.read_csv(DATA / "tables/Telco-Customer-Churn.csv", na_values=" ")
    y = table.pop("Churn") == "Yes"
    return table.drop(columns="customerID"), y, random_split(len(y), seed)


def bikes(seed):
    table = pd.read_csv(DATA / "tables/bike_hour.csv")
    y = np.log1p(table.pop("cnt"))
    for name in ("season", "mnth", "hr", "weekday", "weathersit"):
        table[name] = table[name].map("{:02}".format)
    leaks_and_ids = ["casual", "registered", "instant", "dteday"]
    return table.drop(columns=leaks_and_ids), y, np.arange(len(y)) < 0.8 * len(y)


TABLES = {
    "Blue Book sample, by time: RMSLE": blue_book,
    "house prices, at random: RMSLE": houses,
    "bike hires, by time: RMSLE": bikes,
    "churn, at random: ROC AUC": churn,
}


def measure(load, seed):
    """For codes and for sets: the validation score, the out-of-bag score and the CPU seconds."""
    table, y, train = load(seed)
    X, categories = encode(table, train)
    n_classes, score = (2, roc_auc_score) if y.dtype == bool else (0, root_mean_squared_error)
    y = y.to_numpy(float)
    for categorical in ((), categories):
        options = {"n_classes": n_classes, "seed": seed, "n_jobs": 1, "categorical": categorical}
        start = time.process_time()
        forest = fit_forest(X[train], y[train], SETTINGS, **options)
        seconds = time.process_time() - start
        valid = forest.trees.predict(X[~train])[:, -1]
        oob = forest.trees.predict_with_oob(X[train], forest.in_bag)[1][:, -1]
        yield score(y[~train], valid), score(y[train], oob), seconds


def main():
    print("| table | codes | sets | difference | out of bag: codes | sets | fit time |")
    print("| --- " * 7 + "|")
    for title, load in TABLES.items():
        valid, oob, seconds = np.array([list(measure(load, seed)) for seed in SEEDS]).T
        change = valid[1] - valid[0]
        error = change.std(ddof=1) / np.sqrt(len(change))
        cells = [
            *map("{:.4f}".format, valid.mean(axis=1)),
            f"{change.mean():+.4f} ± {error:.4f}",
            *map("{:.4f}".format, oob.mean(axis=1)),
            f"{np.median(seconds[1] / seconds[0]):.1f}x",
        ]
        print(f"| {title} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
