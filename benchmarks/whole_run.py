"""Time whole commands beside their peers, and print Markdown tables.

The CSV is Kaggle's TrainAndValid.csv, or a table of its shape and size. Every command is a process
of its own, timed from outside; its peak memory is what the system reports. MLASSESS_DATA names the
folder that holds bulldozers/TrainAndValid_sample.csv and tables/house_prices_train.csv.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

HERE = Path(__file__).resolve().parent
CONFIG = HERE.parent / "configs/bulldozers-forest.yaml"
PROGRAM = Path(sys.executable).with_name("mlassess")
DATA = Path(os.environ.get("MLASSESS_DATA", "data")).resolve()
SAMPLED = "model.max_samples=20000"
SCRATCH = "model.type=scratch_forest"
HOUSES = {
    "task": "regression",
    "dataset": {
        "path": str(DATA / "tables/house_prices_train.csv"),
        "target": "SalePrice",
        "id": "Id",
        "log_target": True,
    },
    "split": {"type": "random"},
    "model": {"type": "scratch_forest"},
}
# Ten times the rows or columns may cost this many times as much before the check fails.
MOST_GROWTH = 13
MADE_UP = """
import sys, numpy as np, pandas as pd
path, rows, columns, seed = sys.argv[1], *map(int, sys.argv[2:])
random = np.random.default_rng(seed)
numbers = random.normal(size=(rows, columns)).round(3)
table = pd.DataFrame(numbers).add_prefix("x")
for name in table.columns[::4]:
    table[name] = pd.cut(table[name], np.linspace(-9, 9, 17), labels=list("abcdefghijklmnop"))
target = numbers[:, 0] + numbers[:, 1] * numbers[:, 2] + random.normal(size=rows)
table.assign(y=target.round(3)).to_csv(path, index=False)
"""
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


def measure(*command, parse=True, variables=None) -> Measured:
    start = time.perf_counter()
    environment = os.environ | (variables or {})
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, env=environment)
    printed = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    if status:
        sys.exit(f"failed: {command}")
    megabytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    return Measured(seconds, megabytes, json.loads(printed) if parse else None)


def medians(commands, rounds):
    """The median seconds of each function in `commands`. They take turns."""
    times = [[command().seconds for command in commands] for _ in range(rounds)]
    return [statistics.median(seconds) for seconds in zip(*times, strict=True)]


def heading(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))


def row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


class Bench:
    def __init__(self, csv: Path, jobs: int, models: list[str], folder: Path):
        self.csv, self.jobs, self.models, self.folder = csv, jobs, models, folder
        self.common = ["--jobs", jobs, "--runs-dir", folder / "runs"]

    def command(self, *arguments, **options):
        return measure(PROGRAM, *arguments, "--json", *self.common, **options)

    def experiment(self, command, *overrides, csv=None, **options):
        settings = [f"dataset.path={csv or self.csv}", "model.oob_score=false", *overrides]
        return self.command(command, CONFIG, *settings, **options)

    def config(self, name, content):
        path = self.folder / f"{name}.yaml"
        path.write_text(json.dumps(content))
        return path

    def start(self):
        """Small tables, where starting up is most of the work."""
        sample, houses = DATA / "bulldozers/TrainAndValid_sample.csv", self.config("houses", HOUSES)

        def first_run(model):
            empty = {"MLASSESS_CACHE": tempfile.mkdtemp(dir=self.folder)}
            return self.experiment("train", f"model.type={model}", csv=sample, variables=empty)

        def later_run(model):
            return self.command("train", houses, f"model.type={model}")

        heading("`train`, median of 3", "`scratch_forest`", "`random_forest`", "ratio")
        cases = {"Blue Book sample, empty cache": first_run, "house prices": later_run}
        for title, run in cases.items():
            ours, peer = medians([partial(run, "scratch_forest"), partial(run, "random_forest")], 3)
            row(title, f"{ours:.2f} s", f"{peer:.2f} s", f"{ours / peer:.2f}")

    def train(self):
        self._beside_script("all rows", [])

    def sampled(self):
        self._beside_script("20,000 rows a tree", [SAMPLED])

    def _beside_script(self, title, sampling):
        heading(f"40 trees, {title}", "whole", "load and prepare", "peak memory", "RMSLE")
        arguments = [self.csv, self.jobs, *(key.split("=")[1] for key in sampling)]
        peer = measure(sys.executable, HERE / "plain_script.py", *arguments)
        preparing, error = peer.result["preparing"], peer.result["validation"]
        figures = f"{peer.seconds:.1f} s", f"{preparing:.1f} s", f"{peer.megabytes:.0f} MB"
        row("plain script", *figures, f"{error:.4f}")
        for model in self.models:
            ours = self.experiment("train", f"model.type={model}", *sampling)
            loading = ours.result["seconds"]["load"] + ours.result["seconds"]["prepare"]
            row(
                f"`{model}`",
                f"{ours.seconds:.1f} s ({peer.seconds / ours.seconds:.2f}x)",
                f"{loading:.1f} s ({preparing / loading:.2f}x)",
                f"{ours.megabytes:.0f} MB ({peer.megabytes / ours.megabytes:.2f}x)",
                f"{ours.result['metrics']['validation']['rmsle']['value']:.4f}",
            )

    def predict(self):
        read = "import sys, pandas; pandas.read_csv(sys.argv[1], low_memory=False)"
        commands = {
            "`pandas.read_csv`": partial(measure, sys.executable, "-c", read, self.csv, parse=False)
        }
        for title, sampling in (("all rows", []), ("20,000 rows a tree", [SAMPLED])):
            run = self.experiment("train", SCRATCH, *sampling).result["id"]
            commands[f"`predict`, 40 trees, {title}"] = partial(self._predict, run, self.csv)
        heading("the whole file, median of 3", "time", "over `read_csv`")
        times = medians(commands.values(), 3)
        for title, seconds in zip(commands, times, strict=True):
            row(title, f"{seconds:.2f} s", f"{seconds / times[0]:.2f}")

    def _predict(self, run, csv):
        out = self.folder / "out.csv"
        out.unlink(missing_ok=True)
        return self.command("predict", run, csv, "-o", out)

    def linear(self):
        """Exits with an error if ten times the rows or the columns costs much over ten times."""
        heading("", "the table", "ten times the rows", "ten times the columns")
        shapes = [(1, 1), (10, 1), (1, 10)]
        costs = zip(*(self._costs(*shape) for shape in shapes), strict=True)
        titles = "`train`, `auto` quick, 2,000 x 8", "`evaluate`, 50,000 x 8", "`predict`, the same"
        worst = 0.0
        for title, (small, *larger) in zip(titles, costs, strict=True):
            cells = [f"{small.seconds:.1f} s, {small.megabytes:.0f} MB"]
            for large in larger:
                ratios = large.seconds / small.seconds, large.megabytes / small.megabytes
                cells.append("{:.1f}x the time, {:.1f}x the memory".format(*ratios))
                worst = max(worst, *ratios)
            row(title, *cells)
        if worst > MOST_GROWTH:
            sys.exit(f"a table ten times as large cost {worst:.1f} times as much")

    def _costs(self, times_rows, times_columns):
        """Of `auto` on a made-up table, and of its model on a longer one of the same columns."""
        old, new = self.folder / "old.csv", self.folder / "new.csv"
        for seed, (path, n_rows) in enumerate([(old, 2_000), (new, 50_000)]):
            shape = n_rows * times_rows, 8 * times_columns
            measure(sys.executable, "-c", MADE_UP, path, *shape, seed, parse=False)
        content = {
            "task": "regression",
            "dataset": {"path": str(old), "target": "y"},
            "model": {"type": "auto", "effort": "quick"},
        }
        trained = self.command("train", self.config("auto", content))
        run = trained.result["id"]
        return trained, self.command("evaluate", run, new), self._predict(run, new)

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
        return self._predict("latest", csv)

    def report(self):
        commands = {
            "`mlassess report`": [PROGRAM, "report", "latest", *self.common],
            '`python -c "import pandas"`': [sys.executable, "-c", "import pandas"],
        }
        times = medians([partial(measure, *one, parse=False) for one in commands.values()], 15)
        heading("median of 15", "time")
        for name, seconds in zip(commands, times, strict=True):
            row(name, f"{seconds:.2f} s")

    def intervals(self):
        heading("intervals of the default metrics", "rows", "time", "peak memory")
        for task in ("regression", "classification"):
            for rows in (11_573, 1_000_000):
                one = measure(sys.executable, "-c", INTERVALS, rows, task)
                row(task, f"{rows:,}", f"{one.result:.2f} s", f"{one.megabytes:.0f} MB")


PARTS = ["start", "train", "sampled", "predict", "linear", "growth", "sweep", "report", "intervals"]
MODELS = ["scratch_forest", "random_forest"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("csv", type=Path)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--models", nargs="+", default=MODELS, help="those beside the plain script")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(options.csv.resolve(), options.jobs, options.models, Path(folder))
        # Brings the file into the system's cache, and gives `report` a run.
        bench.experiment("train", SCRATCH, SAMPLED, "model.n_estimators=2")
        for part in options.only:
            getattr(bench, part)()


if __name__ == "__main__":
    main()
