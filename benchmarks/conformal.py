"""How often 90% prediction intervals hold, and how wide they are beside one fixed width.

Run with `python -m benchmarks.conformal FOLDER [key=value ...]`. FOLDER has a folder for each
table, with train.csv, test.csv and about.json (target, metric, time, id). Each is trained as `init`
sets it up, but with gradient boosting and the given overrides. The first split is the one given. A
table without a time is also divided again at random, into parts of the same sizes, since one split
of a small table says little: the coverage of 300 rows varies by 2 points by chance.
"""

import json
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import mlassess
from mlassess.commands.init import init
from mlassess.commands.predict import Options, SavedModel
from mlassess.store.run import SavedRun

LEVEL = 0.9
MOST_SPLITS, ROWS_IN_ALL = 20, 30_000  # a table is split until either is reached


def splits(folder: Path, about: dict[str, Any]) -> Iterator[list[pd.DataFrame]]:
    """Training and test rows, as text."""
    parts = [
        pd.read_csv(folder / name, dtype=str, keep_default_na=False)
        for name in ("train.csv", "test.csv")
    ]
    yield parts
    table, cut = pd.concat(parts), len(parts[0])
    for seed in range(1, 1 if about["time"] else min(MOST_SPLITS, 1 + ROWS_IN_ALL // len(table))):
        shuffled = table.sample(frac=1, random_state=seed)
        yield [shuffled[:cut], shuffled[cut:]]


def train(table: pd.DataFrame, about: dict[str, Any], overrides: list[str], work: Path) -> SavedRun:
    source, config = work / "train.csv", work / "config.yaml"
    table.to_csv(source, index=False)
    known = [f"dataset.log_target={about['metric'] == 'rmsle'}"]
    if about["time"]:
        known += ["split.type=time", f"split.column={about['time']}"]
    init(source, about["target"], known, task="regression", destination=config, force=True)
    settings = ["model=gradient_boosting", "repeats=1", *overrides]
    return mlassess.train(config, settings, runs_dir=work / "runs")


def measure(run: SavedRun, test: pd.DataFrame) -> dict[str, float]:
    target = run["data"]["target"]
    table, _ = SavedModel(run).frame(test, Options(interval=LEVEL), jobs=1)
    truth, predicted = test[target].to_numpy(float), table[target].to_numpy()
    low, high = table[f"{target}_low"].to_numpy(), table[f"{target}_high"].to_numpy()
    inside, width = (low <= truth) & (truth <= high), high - low

    # The rival: plain split conformal prediction on the same errors, also cut off at 0.
    validation = run.predictions()
    errors = np.sort((validation["truth"] - validation["prediction"]).abs())
    radius = errors[int(np.ceil(LEVEL * (len(errors) + 1))) - 1]
    fixed_inside = np.abs(truth - predicted) <= radius
    fixed_width = predicted + radius - np.maximum(predicted - radius, 0)
    widest = width >= np.quantile(width, 0.8)
    return {
        "held": inside.mean(),
        "reported": run["prediction_intervals"]["coverage"],
        "fixed": fixed_inside.mean(),
        "ratio": width.mean() / fixed_width.mean(),
        "widest": inside[widest].mean(),
        "fixed_widest": fixed_inside[widest].mean(),
    }


def main(tables: str, *overrides: str) -> None:
    print(
        "| table | splits | held | first split | report said | fixed width held | width over fixed "
        "| widest fifth: held, fixed held |"
    )
    print("| --- " * 8 + "|")
    for path in sorted(Path(tables).glob("*/about.json")):
        about = json.loads(path.read_text())
        if about["metric"] not in ("rmse", "rmsle"):
            continue
        with tempfile.TemporaryDirectory() as work:
            each = pd.DataFrame(
                measure(train(known, about, list(overrides), Path(work)), test)
                for known, test in splits(path.parent, about)
            )
        mean = each.mean()
        print(
            f"| {path.parent.name} | {'by time' if about['time'] else len(each)} "
            f"| {mean['held']:.1%} | {each['held'][0]:.1%} | {mean['reported']:.1%} "
            f"| {mean['fixed']:.1%} | {mean['ratio']:.2f} "
            f"| {mean['widest']:.0%}, {mean['fixed_widest']:.0%} |",
            flush=True,
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
