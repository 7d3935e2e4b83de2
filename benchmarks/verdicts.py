"""How often `compare` is firm when only the seed changes, and how often it catches a real loss.

Run with `python -m benchmarks.verdicts [SEEDS [MODEL ...]]`, with MLASSESS_DATA set. Each run is
an ordinary `train`, with the seed noise that it measures by default.
"""

import os
import statistics
import sys
import tempfile
from collections.abc import Sequence
from itertools import combinations, product
from pathlib import Path
from typing import Any, NamedTuple

import mlassess
from mlassess.experiment.comparing import Scored, compare_scored

TRAINING_ROWS, FEW_ROWS = 2000, 200
SOUND_PER_DAMAGED = 4  # seeds
MODELS = {
    "tree": {"min_samples_leaf": 10, "max_features": 0.8},
    "random_forest": {"n_estimators": 20, "min_samples_leaf": 3, "max_features": 0.5},
    "extra_trees": {"n_estimators": 20, "min_samples_leaf": 3, "max_features": 0.5},
    "scratch_forest": {"n_estimators": 20, "min_samples_leaf": 3, "max_features": 0.5},
    "gradient_boosting": {"n_estimators": 50, "subsample": 0.8},
    "sgd": {},
    "auto": {"effort": "quick"},
}


class Table(NamedTuple):
    path: str
    dataset: dict[str, Any]
    split: dict[str, Any]
    metric: str
    lost: list[str]  # the columns that the damaged model goes without


TABLES = {
    "Blue Book": Table(
        "bulldozers/TrainAndValid_sample.csv",
        {"target": "SalePrice", "log_target": True, "id": "SalesID"},
        {"type": "time", "column": "saledate", "validation": "2012-01-01"},
        "rmsle",
        ["YearMade", "MachineID"],
    ),
    "bikes": Table(
        "tables/bike_hour.csv",
        {"target": "cnt", "log_target": True, "drop": ["instant", "casual", "registered"]},
        {"type": "time", "column": "dteday"},
        "rmsle",
        ["temp", "atemp", "hum", "weathersit"],
    ),
    "churn": Table(
        "tables/Telco-Customer-Churn.csv",
        {"target": "Churn", "id": "customerID"},
        {"type": "random", "validation": 0.5},
        "roc_auc",
        ["Contract", "tenure", "TotalCharges"],
    ),
}
# A blend repeats only the last of its folds, so it is studied under cross-validation too.
FOR_BLENDS = {
    "houses": Table(
        "tables/house_prices_train.csv",
        {"target": "SalePrice", "log_target": True, "id": "Id"},
        {"type": "random", "folds": 5},
        "rmsle",
        ["OverallQual", "GrLivArea", "Neighborhood"],
    ),
}


def train(
    model: str,
    table: Table,
    seed: int,
    folder: str,
    drop: Sequence[str] = (),
    rows: int = TRAINING_ROWS,
) -> Scored:
    dataset = {
        **table.dataset,
        "path": str(Path(os.environ["MLASSESS_DATA"], table.path)),
        "sample": rows,
        "drop": [*table.dataset.get("drop", []), *drop],
    }
    config = {
        "task": "regression" if dataset.get("log_target") else "classification",
        "dataset": dataset,
        "split": table.split,
        "model": {"type": model, **MODELS[model]},
        "metrics": [table.metric],
        "seed": seed,
    }
    return Scored.load(mlassess.train(config, runs_dir=folder, jobs=1))


def study(model: str, table: Table, seeds: int) -> list[str]:
    """The cells of one line of the table."""
    with tempfile.TemporaryDirectory() as folder:
        sound = [train(model, table, seed, folder) for seed in range(seeds)]
        other_seeds = range(seeds, seeds + max(1, seeds // SOUND_PER_DAMAGED))
        starved = [train(model, table, seed, folder, rows=FEW_ROWS) for seed in other_seeds]
        blinded = [train(model, table, seed, folder, drop=table.lost) for seed in other_seeds]
    reseeded = [compare_scored(base, new) for base, new in combinations(sound, 2)]
    firm = sum(result["verdict"] in ("better", "worse") for result in reseeded)

    sides = {side["id"]: side for result in reseeded for side in (result["base"], result["new"])}
    actual = statistics.stdev(side["value"] for side in sides.values())
    estimated = statistics.fmean((side["seed_sd"] or 0) ** 2 for side in sides.values()) ** 0.5
    noise = [f"{actual:.2g}", f"{estimated:.2g}", f"{firm} of {len(reseeded)}"]
    return [*noise, caught(sound, starved), caught(sound, blinded)]


def caught(sound: list[Scored], damaged: list[Scored]) -> str:
    """In how many pairs the damaged run is called worse, and its mean loss."""
    losses = [compare_scored(base, new) for base, new in product(sound, damaged)]
    count = sum(result["verdict"] == "worse" for result in losses)
    loss = statistics.fmean(result["difference"]["value"] for result in losses)
    return f"{count} of {len(losses)} ({loss:+.3f})"


def larger_leaves(seeds: int) -> str:
    """A small loss: the 40-tree forest on the whole Blue Book sample, with leaves of 10, not 3."""
    config = Path(__file__).parents[1] / "configs/bulldozers-scratch-forest.yaml"

    def runs(leaf: int, folder: str) -> list[Scored]:
        settings = ({"model.min_samples_leaf": leaf, "seed": leaf * 100 + n} for n in range(seeds))
        return [Scored.load(mlassess.train(config, one, runs_dir=folder)) for one in settings]

    with tempfile.TemporaryDirectory() as folder:
        return caught(runs(3, folder), runs(10, folder))


def main(seeds: str = "8", *models: str) -> None:
    if not models:
        print(f"Leaves of 10 rows against 3: {larger_leaves(int(seeds))}\n", flush=True)
    print("| model | table | sd over seeds | estimated | firm | fewer rows | fewer columns |")
    print(f"|{' --- |' * 7}")
    for model in models or MODELS:
        for name, table in (TABLES | (FOR_BLENDS if model == "auto" else {})).items():
            cells = [f"`{model}`", name, *study(model, table, int(seeds))]
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
