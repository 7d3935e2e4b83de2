"""Small made-up tables and configs for them."""

import numpy as np
import pandas as pd
import yaml

from tests.command import ROOT

AUCTIONS = ROOT / "configs/auctions.yaml"
AUCTION_ROWS = ROOT / "data/made-up-auctions.csv"
DIGITS = ROOT / "configs/digits.yaml"

MODELS = {
    "sgd": {"type": "sgd"},
    "tree": {"type": "tree", "max_depth": 4},
    "random_forest": {"type": "random_forest", "n_estimators": 6},
    "extra_trees": {"type": "extra_trees", "n_estimators": 6},
    "scratch_forest": {"type": "scratch_forest", "n_estimators": 6},
    "gradient_boosting": {"type": "gradient_boosting", "n_estimators": 20, "min_samples_leaf": 5},
    "bagged_sgd": {"type": "sgd", "bagging": {"n_estimators": 3}},
    "bagged_tree": {"type": "tree", "bagging": {"n_estimators": 3, "max_samples": 0.5}},
    "bagged_boosting": {
        "type": "gradient_boosting",
        "n_estimators": 15,
        "min_samples_leaf": 5,
        "bagging": {"n_estimators": 2},
    },
}
TARGETS = {"amount": "regression", "bought": "classification", "grade": "classification"}


def customers(rows=400, seed=0):
    """Every kind of column, and three targets that depend on them."""
    random = np.random.RandomState(seed)
    size, kind = random.normal(size=rows), random.choice(["a", "b", "c"], rows)
    signal = size + (kind == "b") * 1.5
    return pd.DataFrame(
        {
            "id": [f"{number:04}" for number in range(rows)],
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(random.randint(0, 90, rows), "D"),
            "shop": random.choice([f"s{number}" for number in range(25)], rows),
            "kind": kind,
            "size": size.round(3),
            "age": np.where(random.rand(rows) < 0.1, np.nan, random.randint(18, 80, rows)),
            "amount": (50 + 10 * signal + random.normal(0, 4, rows)).round(2),
            "bought": np.where(signal + random.normal(0, 0.7, rows) > 1, "Yes", "No"),
            "grade": np.array(["low", "mid", "top"])[
                np.digitize(signal + random.normal(0, 0.4, rows), [0, 1.2])
            ],
        }
    )


def write_experiment(cli, target="amount", table=None, model="random_forest", **sections):
    """Writes table.csv and config.yaml, and gives the config's path."""
    table = customers() if table is None else table
    table.to_csv(cli.folder / "table.csv", index=False)
    others = [name for name in TARGETS if name != target and name in table]
    dataset = {"path": "table.csv", "target": target, "drop": others}
    if "id" in table:
        dataset["id"] = "id"
    split = sections.get("split", {})
    if isinstance(split, dict) and "column" not in split:  # `auto` would order these rows by day
        sections["split"] = {"type": "random", **split}
    config = {
        "task": TARGETS.get(target),
        **sections,
        "dataset": dataset | sections.get("dataset", {}),
        "model": MODELS[model] if isinstance(model, str) else model,
    }
    return cli.write("config.yaml", yaml.safe_dump(config))


def predictions_of(cli, run, name="predictions.parquet"):
    return pd.read_parquet(cli.folder / run["path"] / name)


def codes(run):
    return {finding["code"] for finding in run["findings"]}
