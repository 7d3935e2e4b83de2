"""Forecasts of real series with no key but --horizon: MASE, interval coverage and CPU time.

    python benchmarks/forecasts.py FOLDER [NAME ...]

FOLDER holds one folder for each set, with train.csv and test.csv (series, date, y) and about.json
(horizon, season). MASE is each series' mean absolute error over that of repeating the last season
within train.csv, averaged over the series.
"""

import json
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd


def cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(folder):
    about = json.loads((folder / "about.json").read_text())
    started = cpu_seconds()
    with tempfile.TemporaryDirectory() as work:

        def run(*arguments):
            command = [sys.executable, "-m", "mlassess", *map(str, arguments), "--json"]
            return json.loads(subprocess.check_output(command, cwd=work))

        run("init", folder / "train.csv", "--target", "y", "--horizon", about["horizon"])
        record = run("train", "train.yaml", "--jobs", 1)
        run("forecast", "latest", "-o", "next.csv", "--interval", 0.9)
        forecasts = pd.read_csv(Path(work, "next.csv"), parse_dates=["date"])
    train = pd.read_csv(folder / "train.csv")
    test = pd.read_csv(folder / "test.csv", parse_dates=["date"])
    rows = test.merge(forecasts, "left", ["series", "date"], suffixes=("_true", ""))
    naive = train.groupby("series")["y"].apply(lambda y: y.diff(about["season"]).abs().mean())
    errors = (rows["y"] - rows["y_true"]).abs().groupby(rows["series"]).mean()
    scores = record["metrics"]
    return {
        "test MASE": (errors / naive).mean(),
        "coverage": rows["y_true"].between(rows["y_low"], rows["y_high"]).mean(),
        "not forecast": rows["y"].isna().mean(),
        "backtest": scores["validation"]["mase"]["value"],
        "its baseline": scores["baseline"]["mase"]["value"],
        "its coverage": record["prediction_intervals"]["coverage"],
        "global weight": record["members"][0]["weight"],
        "CPU seconds": cpu_seconds() - started,
    }


if __name__ == "__main__":
    home = Path(sys.argv[1]).absolute()
    names = sys.argv[2:] or sorted(one.name for one in home.iterdir())
    print(pd.DataFrame({name: measure(home / name) for name in names}).T.round(3).to_string())
