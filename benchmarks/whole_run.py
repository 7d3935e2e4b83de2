"""Time whole commands beside their peers, and print Markdown tables.

The CSV is Kaggle's TrainAndValid.csv, or a table of its shape and size. Every command is a process
of its own, timed from outside; its peak memory is what the system reports.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

HERE = Path(__file__).resolve().parent
CONFIG = HERE.parent / "configs/bulldozers-forest.yaml"
PROGRAM = Path(sys.executable).with_name("mlassess")
SAMPLED = "model.max_samples=20000"
SCRATCH = "model.type=scratch_forest"
INTERVALS = """
import sys, time, numpy as np, pandas as pd, scipy.special
from mlassess.assessment.intervals import scores_with_intervals
from mlassess.assessment.predictions import Predictions, decide
from mlassess.metrics import default_metrics
rows, task, random = int(sys.argv[1]), sys.argv[2], np.random.default_rng(0)
about, chance = pd.DataFrame({"row": np.arange(rows)}), random.random(rows)
if task == "regression":
    made = Predictions(about, chance, chance + random.normal(size=rows), [])
else:
    outputs, truth = np.c_[1 - chance, chance], (random.random(rows) < chance).astype(np.int32)
    made = Predictions(about, truth, decide(outputs), ["0", "1"], outputs)
start = time.perf_counter()
scores_with_intervals(default_metrics(task), made)
print(time.perf_counter() - start)
"""


class Measured(NamedTuple):
    seconds: float
    megabytes: float
    result: Any


def measure(*command, parse=True) -> Measured:
    start = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE)
    printed = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    if status:
        sys.exit(f"failed: {command}")
    megabytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    return Measured(seconds, megabytes, json.loads(printed) if parse else None)


def heading(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))


def row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


class Bench:
    def __init__(self, csv: Path, jobs: int, folder: Path):
        self.csv, self.jobs, self.folder = csv, jobs, folder
        self.common = ["--jobs", jobs, "--runs-dir", folder / "runs"]

    def experiment(self, command, *overrides, csv=None):
        settings = [f"dataset.path={csv or self.csv}", "model.oob_score=false", *overrides]
        return measure(PROGRAM, command, CONFIG, *settings, "--json", *self.common)

    def train(self):
        heading("40 trees", "", "whole", "load and prepare", "peak memory", "RMSLE")
        for title, sampling in (("all rows", []), ("20,000 rows a tree", [SAMPLED])):
            arguments = [self.csv, self.jobs, *(key.split("=")[1] for key in sampling)]
            peer = measure(sys.executable, HERE / "plain_script.py", *arguments)
            preparing, error = peer.result["preparing"], peer.result["validation"]
            figures = f"{peer.seconds:.1f} s", f"{preparing:.1f} s", f"{peer.megabytes:.0f} MB"
            row(title, "plain script", *figures, f"{error:.4f}")
            for model in ("scratch_forest", "random_forest"):
                ours = self.experiment("train", f"model.type={model}", *sampling)
                loading = ours.result["seconds"]["load"] + ours.result["seconds"]["prepare"]
                row(
                    "",
                    f"`{model}`",
                    f"{ours.seconds:.1f} s ({peer.seconds / ours.seconds:.2f}x)",
                    f"{loading:.1f} s ({preparing / loading:.2f}x)",
                    f"{ours.megabytes:.0f} MB ({peer.megabytes / ours.megabytes:.2f}x)",
                    f"{ours.result['metrics']['validation']['rmsle']['value']:.4f}",
                )

    def sweep(self):
        heading("12 trials", "whole sweep", "fitting and scoring", "ratio")
        axes = ["model.min_samples_leaf=3,5,10,25", "model.max_features=0.3,0.5,0.7"]
        swept = self.experiment("sweep", SCRATCH, "seed=1", *axes)  # a seed not yet trained
        ids = {trial["id"] for trial in swept.result["trials"]}
        assert not any(trial["reused"] for trial in swept.result["trials"])
        records = [json.loads((self.folder / "runs" / one / "run.json").read_text()) for one in ids]
        needed = sum(record["seconds"][stage] for record in records for stage in ("fit", "assess"))
        figures = f"{swept.seconds:.1f} s", f"{needed:.1f} s", f"{swept.seconds / needed:.2f}"
        row("`scratch_forest`, all rows", *figures)

    def growth(self):
        larger = self.folder / "larger.csv"
        with larger.open("wb") as copy:
            for digit in b"0123456789":  # a leading digit keeps the ids in the first column apart
                with self.csv.open("rb") as lines:
                    header = next(lines)
                    copy.write(header * (copy.tell() == 0))
                    copy.writelines(b"%c-%s" % (digit, line) for line in lines)
        heading("20,000 rows a tree", "the table", "ten times its rows", "ratio")
        for command in ("train", "predict"):
            small, large = (self._grown(command, csv) for csv in (self.csv, larger))
            for index, what, unit in ((0, "time", "s"), (1, "peak memory", "MB")):
                figures = (f"{one[index]:,.{1 - index}f} {unit}" for one in (small, large))
                row(f"`{command}`, {what}", *figures, f"{large[index] / small[index]:.1f}")

    def _grown(self, command, csv):
        if command == "train":
            return self.experiment("train", SCRATCH, SAMPLED, csv=csv)
        out = self.folder / "out.csv"
        return measure(PROGRAM, "predict", "latest", csv, "-o", out, "--json", *self.common)

    def report(self):
        commands = {
            "`mlassess report`": [PROGRAM, "report", "latest", *self.common],
            '`python -c "import pandas"`': [sys.executable, "-c", "import pandas"],
        }
        times = [[measure(*c, parse=False).seconds for c in commands.values()] for _ in range(15)]
        heading("median of 15", "time")
        for name, seconds in zip(commands, zip(*times, strict=True), strict=True):
            row(name, f"{statistics.median(seconds):.2f} s")

    def intervals(self):
        heading("intervals of the default metrics", "rows", "time", "peak memory")
        for task in ("regression", "classification"):
            for rows in (11_573, 1_000_000):
                one = measure(sys.executable, "-c", INTERVALS, rows, task)
                row(task, f"{rows:,}", f"{one.result:.2f} s", f"{one.megabytes:.0f} MB")


PARTS = ["train", "sweep", "growth", "report", "intervals"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("csv", type=Path)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--jobs", type=int, default=2)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(options.csv.resolve(), options.jobs, Path(folder))
        # Compiles the forest and brings the file into the system's cache.
        bench.experiment("train", SCRATCH, SAMPLED, "model.n_estimators=2")
        for part in options.only:
            getattr(bench, part)()


if __name__ == "__main__":
    main()
