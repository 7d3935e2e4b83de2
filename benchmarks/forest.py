"""Time the from-scratch forest beside its peers, and print Markdown tables.

MLASSESS_DATA names the folder that holds bulldozers/TrainAndValid_sample.csv and mnist/.
"""

import argparse
import itertools
import json
import os
import signal
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from benchmarks.forest_workloads import WORKLOADS, Sources

ROOT = Path(__file__).resolve().parents[1]
PEERS = {"sklearn": "sklearn", "fastforest": "fastforest", "intelex": "sklearnex", "ydf": "ydf"}
SETTINGS = ("n_estimators", "min_samples_leaf", "max_features", "max_samples")
HEADINGS = ("workload", "library", "fit", "predict", "score", "fits", "peak memory", "model")
LEGEND = """
In brackets: the peer's figure over ours, so above 1 is in our favour. Times are medians over the
fits, one seed each. Prediction is of up to 100,000 training rows. The score is the mean and
standard deviation of the validation RMSE, or of the accuracy for MNIST. Peak memory is the whole
process's at the end of the fit, with the table and the library's code.
"""


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--only", nargs="+", choices=[*WORKLOADS, "scaling"], default=[*WORKLOADS, "scaling"])
    add("--peers", nargs="*", choices=list(PEERS), default=list(PEERS))
    add("--seeds", type=int, default=3, help="fits per library and workload, at most")
    add("--patience", type=float, default=30, help="seconds of fitting after which seeds stop")
    add("--give-up", type=float, default=5, help="stop the other peers at this multiple of ours")
    add("--jobs", type=int, default=2, help="threads for every library")
    add("--full-csv", type=Path, help="Kaggle's TrainAndValid.csv; by default the sample is grown")
    return parser.parse_args()


def save_table(load, sources, path):
    np.savez(path, *load(sources))


class Bench:
    def __init__(self, options, folder):
        self.options, self.folder = options, folder
        self.sources = Sources(Path(os.environ.get("MLASSESS_DATA", "data")), options.full_csv)

    def table(self, workload):
        path = self.folder / f"{workload.load.__name__}.npz"
        if not path.exists():
            # In another process, since the fits would inherit this one's peak memory.
            with ProcessPoolExecutor(1) as pool:
                pool.submit(save_table, workload.load, self.sources, path).result()
        return path

    def run(self, library, workload, **changes):
        """One fit's figures, or None if it was stopped at its limit."""
        job = {
            "library": library,
            "table": str(self.table(workload)),
            "settings": {name: getattr(workload, name) for name in SETTINGS},
            "n_classes": workload.n_classes,
            "n_jobs": self.options.jobs,
            "seed": 0,
            "every": 1,
            "limit": 0,
        } | changes
        done = subprocess.run(
            [sys.executable, "-m", "benchmarks.forest_fit", json.dumps(job)],
            cwd=ROOT,
            stdout=subprocess.PIPE,
        )
        if done.returncode == -signal.SIGALRM:
            return None
        done.check_returncode()
        return json.loads(done.stdout.splitlines()[-1])

    def compare(self, workload):
        """The libraries take turns, so that a slow spell of the machine falls on them all."""
        peers = self.options.peers
        ended = {peer: "absent" for peer in peers if not find_spec(PEERS[peer])}
        fits = {library: [] for library in ("ours", *peers)}
        for seed, library in itertools.product(range(self.options.seeds), fits):
            if library in ended or sum(fit["fit"] for fit in fits[library]) > self.options.patience:
                continue
            limit = 0
            if library not in ("ours", "sklearn"):
                limit = max(15, self.options.give_up * median(fits["ours"], "fit"))
            try:
                if fit := self.run(library, workload, seed=seed, limit=limit):
                    fits[library].append(fit)
                else:
                    ratio = limit / median(fits["ours"], "fit")
                    ended[library] = f"over {limit:.0f} s (over {ratio:.1f}x)"
            except subprocess.CalledProcessError:
                if library == "ours":
                    raise
                ended[library] = "failed"
        print_row(workload.title, "ours", *describe(fits["ours"]))
        for peer in peers:
            cells = describe(fits[peer], fits["ours"]) if fits[peer] else [ended[peer]]
            print_row("", peer, *cells)

    def scaling(self):
        full = WORKLOADS["full"]
        cases = {"n_jobs": 1}, {"n_jobs": 2}, {"n_jobs": 2, "every": 10}
        rounds = [
            [self.run("ours", full, seed=seed, **case)["fit"] for case in cases]
            for seed in range(self.options.seeds)
        ]
        one, two, tenth = np.median(rounds, axis=0)
        print(f"| {full.title} | fit | over the time with two threads |")
        print("| --- | --- | --- |")
        print(f"| two threads | {two:.2f} s | |\n| one thread | {one:.2f} s | {one / two:.2f}x |")
        print(f"| two threads, every tenth row | {tenth:.2f} s | 1/{two / tenth:.1f} |")


def median(fits, figure):
    return statistics.median(fit[figure] for fit in fits)


def describe(fits, ours=None):
    def cell(figure, template):
        value = median(fits, figure)
        return template.format(value) + (f" ({value / median(ours, figure):.2f}x)" if ours else "")

    scores = [fit["score"] for fit in fits]
    spread = f" ± {statistics.stdev(scores):.4f}" if len(scores) > 1 else ""
    return (
        cell("fit", "{:.2f} s"),
        cell("predict", "{:.3f} s"),
        f"{statistics.mean(scores):.4f}{spread}",
        str(len(fits)),
        cell("memory", "{:.0f} MB"),
        cell("size", "{:.1f} MB"),
    )


def print_row(*cells):
    print("|", " | ".join([*cells, *[""] * (len(HEADINGS) - len(cells))]), "|", flush=True)


def main():
    options = parse_options()
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(options, Path(folder))
        print_row(*HEADINGS)
        print_row(*["---"] * len(HEADINGS))
        for name in options.only:
            try:
                if name == "scaling":
                    bench.table(WORKLOADS["full"])
                else:
                    bench.compare(WORKLOADS[name])
            except FileNotFoundError as error:
                print_row(name, f"skipped: no {error.filename}; set MLASSESS_DATA")
                options.only = [other for other in options.only if other != name]
        print(LEGEND)
        if "scaling" in options.only:
            bench.scaling()


if __name__ == "__main__":
    main()
