"""The time and the error of this install over those of another, such as an earlier release.

The two run in turn on the same config, which the other's `init` writes, so that the split is the
same. Each is timed for a default `train`, and for that with its own `init`. The whole house prices
and churn tables, from MLASSESS_DATA, give times alone. The tables in each FOLDER, as
accuracy_tables.py writes them, give errors too.
"""

import argparse
import os
import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any

import pandas as pd

from benchmarks.accuracy import Result, error_of, init_arguments, print_table, run_all, set_task

WHOLE_TABLES = {
    "house prices": ("tables/house_prices_train.csv", "SalePrice"),
    "churn": ("tables/Telco-Customer-Churn.csv", "Churn"),
}
MLASSESS = ["-m", "mlassess"]


def train_with_each(pythons: list[str], init: list[Any], folder: Path) -> list[Result]:
    """What each install's `init` and `train` cost. Its run goes into the folder of its number."""
    costs = []
    for number, python in enumerate(pythons):
        first = run_all([[python, *MLASSESS, "init", *init, "-o", f"{number}.yaml"]], folder)
        cost = run_all([[python, *MLASSESS, "train", "0.yaml", "--runs-dir", str(number)]], folder)
        costs.append(cost | {"with_init": first["seconds"] + cost["seconds"]})
    return costs


def times_alone(pythons: list[str], path: Path, target: str, rounds: int) -> list[Result]:
    """Each install's medians over some rounds."""
    costs = []
    for _ in range(rounds):
        with tempfile.TemporaryDirectory() as folder:
            costs.append(train_with_each(pythons, [path, "--target", target], Path(folder)))
    return [
        {key: statistics.median(cost[key] for cost in own) for key in own[0]}
        for own in zip(*costs, strict=True)
    ]


def times_and_errors(pythons: list[str], table: Path) -> list[Result]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        about, truth = set_task(table, folder)
        results = train_with_each(pythons, init_arguments(table, about), folder)
        for number, python in enumerate(pythons):
            predict = ["predict", "latest", "new.csv", "-o", f"{number}.csv"]
            run_all([[python, *MLASSESS, *predict, "--runs-dir", str(number)]], folder)
            predictions = pd.read_csv(folder / f"{number}.csv")
            results[number]["error"] = error_of(predictions, truth, about["metric"])
    return results


def report(results: dict[str, list[Result]]) -> None:
    first, _ = next(iter(results.values()))
    keys = [key for key in ("seconds", "with_init", "cpu_seconds", "error") if key in first]
    rows = [
        [name, *(f"{ours[k]:.4g} / {theirs[k]:.4g} = {ours[k] / theirs[k]:.3f}" for k in keys)]
        for name, (theirs, ours) in results.items()
    ]
    ratios = ([ours[key] / theirs[key] for theirs, ours in results.values()] for key in keys)
    rows.append(["geometric mean", *(f"{statistics.geometric_mean(one):.4f}" for one in ratios)])
    print_table(["this over the other", *keys], rows)
    sys.stdout.flush()


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("other_python", help="one that has the other install")
    parser.add_argument("folders", nargs="*", type=Path, metavar="FOLDER")
    parser.add_argument("--tables", nargs="+", help="default: all in the folders")
    parser.add_argument("--rounds", type=int, default=3, help="of the whole tables; 0 skips them")
    options = parser.parse_args()

    pythons = [os.path.abspath(options.other_python), sys.executable]  # a link must stay one
    if options.rounds:
        data = Path(os.environ["MLASSESS_DATA"]).resolve()
        report(
            {
                name: times_alone(pythons, data / path, target, options.rounds)
                for name, (path, target) in WHOLE_TABLES.items()
            }
        )
    found = (path.parent for one in options.folders for path in one.resolve().glob("*/about.json"))
    tables = [table for table in sorted(found) if table.name in (options.tables or [table.name])]
    if tables:
        report({table.name: times_and_errors(pythons, table) for table in tables})


if __name__ == "__main__":
    main()
