"""Whether the split that `init` chooses gives true scores, and leaves plain tables alone.

Run with `python -m benchmarks.splits [DRAWS [FOLDER]]`. Every draw is seeded. FOLDER holds one
folder for each real table, with train.csv and an about.json that names its target and its time.
"""

import json
import sys
import tempfile
import warnings
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from itertools import repeat
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.metrics import roc_auc_score, root_mean_squared_error

import mlassess
from mlassess.commands.init import init

MODEL = "model={type: scratch_forest, n_estimators: 30, min_samples_leaf: 3}"
NEW_CUSTOMERS = 20_000
RANDOM_DRAWS = 10


@dataclass(frozen=True)
class Case:
    name: str
    customers: int
    metric: str = "roc_auc"  # with a label for each customer; or rmse, with an amount for each row
    with_id: bool = True
    dated: bool = False
    effort: int = 1  # times the usual number of draws

    def draw(self, random: np.random.Generator, visits: np.ndarray) -> pd.DataFrame:
        """`visits` is the number of rows of each customer."""
        count = len(visits)
        age, income = random.integers(20, 90, count), random.lognormal(4, 0.5, count).round()
        plan = random.integers(0, 3, count)
        signal = (age - 55) / 15 + 1.5 * (np.log(income) - 4) + 0.5 * (plan - 1)
        who = random.permutation(np.repeat(np.arange(count), visits))
        spent = random.normal(size=len(who)).round(3)
        table = pd.DataFrame({"age": age[who], "income": income[who], "spent": spent})
        table["plan"] = np.array(["basic", "plus", "top"])[plan[who]]
        if self.with_id:
            table.insert(0, "customer_id", 10_000 + who)
        if self.dated:
            days = pd.to_timedelta(random.integers(0, 365, len(who)), "D")
            table["date"] = pd.Timestamp("2024-01-01") + days
        if self.metric == "roc_auc":
            return table.assign(y=(random.random(count) < expit(signal))[who].astype(int))
        level = signal + random.normal(0, 1.5, count)
        return table.assign(y=(level[who] + spent + random.normal(size=len(who))).round(3))


CASES = [
    Case("400 customers, a label for each", 400),
    Case("the same, with no id column", 400, with_id=False),
    Case("the same, with an id and a date", 400, dated=True),
    Case("400 customers, an amount for each row", 400, "rmse"),
    Case("1,000 customers, a label for each", 1000, effort=3),
]


def trial(case: Case, seed: int, overrides: tuple[str, ...]) -> tuple[float, float, bool]:
    """The reported score, the saved model's on new customers, and whether the interval holds it."""
    warnings.simplefilter("ignore", UserWarning)  # of the new customers' ids
    random = np.random.default_rng([CASES.index(case), seed])
    table = case.draw(random, 1 + random.poisson(4, case.customers))
    new = case.draw(random, np.ones(NEW_CUSTOMERS, int))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        table.to_csv(folder / "t.csv", index=False)
        init(folder / "t.csv", "y", destination=folder / "t.yaml")
        settings = [MODEL, f"metrics=[{case.metric}]", *overrides]
        run = mlassess.train(folder / "t.yaml", settings, runs_dir=folder / "runs", jobs=1)
        predicted = run.predict(new, jobs=1)
        score = run.record["metrics"]["validation"][case.metric]
    if case.metric == "roc_auc":
        truth = roc_auc_score(new["y"], predicted["probability_1"])
    else:
        truth = root_mean_squared_error(new["y"], predicted["y"])
    return score["value"], truth, score["low"] <= truth <= score["high"]


def coverage(draws: int) -> None:
    print("| table | draws | metric | on new customers | reported | coverage | by `type: random` |")
    print("| --- " * 7 + "|")
    with ProcessPoolExecutor() as pool:
        for case in CASES:
            chosen = pool.map(trial, repeat(case), range(draws * case.effort), repeat(()))
            stated = pool.map(trial, repeat(case), range(RANDOM_DRAWS), repeat(("split=random",)))
            reported, truth, held = np.mean(list(chosen), axis=0)
            flattered = np.mean(list(stated), axis=0)[0]
            cells = f"{truth:.3f} | {reported:.3f} | {held:.1%} | {flattered:.3f}"
            print(f"| {case.name} | {draws * case.effort} | {case.metric} | {cells} |", flush=True)


def real_tables(tables: Path) -> None:
    print("\n| table | its time | split | findings of leakage or shared rows |")
    print("| --- " * 4 + "|")
    for about_file in sorted(tables.glob("*/about.json")):
        about = json.loads(about_file.read_text())
        with tempfile.TemporaryDirectory() as name:
            config = Path(name, "t.yaml")
            init(about_file.with_name("train.csv"), about["target"], destination=config)
            settings = ["model={type: tree, max_depth: 3}", "refit=false"]
            record = mlassess.train(config, settings, runs_dir=name).record
        codes = {finding["code"] for finding in record["findings"]}
        alarms = codes & {"leakage", "repeated-entities", "duplicate-rows", "random-split-on-time"}
        cells = [about_file.parent.name, about["time"], record["split"], ", ".join(sorted(alarms))]
        print(f"| {' | '.join(cell or 'none' for cell in cells)} |", flush=True)


def main(draws: str = "100", tables: str | None = None) -> None:
    if int(draws):
        coverage(int(draws))
    if tables:
        real_tables(Path(tables))


if __name__ == "__main__":
    main(*sys.argv[1:])
