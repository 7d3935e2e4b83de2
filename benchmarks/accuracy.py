"""Measure the error and the time of `init`, `train` and `predict` beside AutoGluon and CatBoost.

FOLDER holds one folder for each table, with train.csv, test.csv and about.json, whose keys are
target, metric (rmse, rmsle or log_loss), time (a column of dates, or null) and id (or null). A tool
learns from train.csv and predicts test.csv without its target. Every tool is told the target, the
task and the metric; the peers are also told the id and the dates, which mlassess finds itself.

Each tool is a process of its own, timed from outside. Results are kept in a JSON file, so that
tools can be run at different times; a result that is there is not measured again without --again.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

EFFORTS = ("quick", "standard", "thorough")
PEERS = ("catboost", "autogluon_medium", "autogluon_best")
PEER_SCRIPT = Path(__file__).resolve().with_name("accuracy_peers.py")

Result = dict[str, float]  # error, seconds, cpu_seconds, peak_gb, and for mlassess run_mb
Results = dict[str, dict[str, Result]]  # by table, then by tool


def run_all(commands: list[list[Any]], folder: Path) -> Result:
    """Run the commands in turn, and give what they cost."""
    start, cpu_seconds, peak_kb = time.perf_counter(), 0.0, 0
    for command in commands:
        with tempfile.TemporaryFile("w+") as log:
            process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
            if process.returncode:
                log.seek(0)
                raise ChildProcessError(f"{' '.join(map(str, command))} failed:\n{log.read()}")
        cpu_seconds += usage.ru_utime + usage.ru_stime
        peak_kb = max(peak_kb, usage.ru_maxrss // (1024 if sys.platform == "darwin" else 1))
    seconds = time.perf_counter() - start
    return {"seconds": seconds, "cpu_seconds": cpu_seconds, "peak_gb": peak_kb / 2**20}


def init_arguments(table: Path, about: dict[str, Any]) -> list[Any]:
    task = "classification" if about["metric"] == "log_loss" else "regression"
    stated = ["--target", about["target"], "--task", task, f"metrics=[{about['metric']}]"]
    return [table / "train.csv", *stated]


def our_commands(effort: str, table: Path, about: dict[str, Any]) -> list[list[Any]]:
    program = [sys.executable, "-m", "mlassess"]
    overrides = [] if effort == "standard" else [f"model.effort={effort}"]
    return [
        [*program, "init", *init_arguments(table, about), "-o", "config.yaml"],
        [*program, "train", "config.yaml", *overrides, "--runs-dir", "runs"],
        [*program, "predict", "latest", "new.csv", "-o", "predictions.csv", "--runs-dir", "runs"],
    ]


def error_of(predictions: pd.DataFrame, truth: pd.Series, metric: str) -> float:
    """`truth` is text as written. A class's column is named probability_ and then its label."""
    if metric == "log_loss":
        chances = predictions.reindex(columns="probability_" + truth.unique(), fill_value=0.0)
        own = chances.to_numpy()[np.arange(len(truth)), pd.factorize(truth)[0]]
        return float(-np.log(np.maximum(own, 1e-15)).mean())
    predicted, true = predictions[truth.name].to_numpy(float), truth.to_numpy(float)
    if metric == "rmsle":
        predicted, true = np.log1p(np.maximum(predicted, 0)), np.log1p(true)
    return float(np.sqrt(np.mean((predicted - true) ** 2)))


def set_task(table: Path, folder: Path) -> tuple[dict[str, Any], pd.Series]:
    """Writes the test rows without their target as new.csv, and gives about.json and the truth."""
    about = json.loads((table / "about.json").read_text())
    test = pd.read_csv(table / "test.csv", dtype=str, keep_default_na=False)
    truth = test.pop(about["target"])
    test.to_csv(folder / "new.csv", index=False)
    return about, truth


def measure(tool: str, table: Path, peer_python: str) -> Result:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        about, truth = set_task(table, folder)
        if tool in EFFORTS:
            result = run_all(our_commands(tool, table, about), folder)
            saved = (path for path in (folder / "runs").rglob("*") if path.is_file())
            result["run_mb"] = sum(path.stat().st_size for path in saved) / 1e6
        else:
            command = [peer_python, PEER_SCRIPT, tool, table, "new.csv", "predictions.csv"]
            result = run_all([command], folder)
        predictions = pd.read_csv(folder / "predictions.csv")
    return {"error": error_of(predictions, truth, about["metric"]), **result}


def print_table(header: list[str], rows: list[list[str]]) -> None:
    for line in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(line), "|")
    print()


def report(results: Results) -> None:
    """Each table's errors and times; then each tool's error over each peer's, where both ran."""
    tools = [tool for tool in (*EFFORTS, *PEERS) if any(tool in one for one in results.values())]
    for key, form in (("error", ".4g"), ("seconds", ".0f")):
        rows = [
            [table, *(format(one.get(tool, {}).get(key, np.nan), form) for tool in tools)]
            for table, one in results.items()
        ]
        print_table([key, *tools], [["" if c == "nan" else c for c in row] for row in rows])

    rows = []
    for tool in tools:
        for peer in PEERS:
            ratios = {
                table: one[tool]["error"] / one[peer]["error"]
                for table, one in results.items()
                if tool in EFFORTS and tool in one and peer in one
            }
            if ratios:
                mean = np.exp(np.log(list(ratios.values())).mean())
                wins = f"{sum(ratio < 1 for ratio in ratios.values())} of {len(ratios)}"
                worst = max(ratios, key=lambda table: ratios[table])
                rows.append([tool, peer, f"{mean:.3f}", wins, f"{ratios[worst]:.3f} ({worst})"])
    print_table(["effort", "peer", "geometric mean of error ratios", "wins", "worst"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tables", nargs="+", help="default: all in the folder")
    parser.add_argument(
        "--tools", nargs="*", choices=(*EFFORTS, *PEERS), default=["standard", *PEERS]
    )
    parser.add_argument("--results", type=Path, help="default: results.json in the folder")
    parser.add_argument("--again", action="store_true", help="replace results that are there")
    parser.add_argument("--peer-python", default=sys.executable, help="one that has the peers")
    options = parser.parse_args()

    folder = options.folder.resolve()
    saved = options.results or folder / "results.json"
    results: Results = json.loads(saved.read_text()) if saved.exists() else {}
    names = options.tables or sorted(path.parent.name for path in folder.glob("*/about.json"))
    for name in names:
        own = results.setdefault(name, {})
        for tool in options.tools:
            if tool in own and not options.again:
                continue
            try:
                own[tool] = measure(tool, folder / name, options.peer_python)
            except ChildProcessError as error:
                if tool in EFFORTS:
                    raise
                print(error, file=sys.stderr)  # AutoGluon fails if its time runs out early.
                continue
            saved.write_text(json.dumps(results, indent=1))
            shown = ", ".join(f"{key} {value:.4g}" for key, value in own[tool].items())
            print(f"{name}, {tool}: {shown}", file=sys.stderr)
    report({name: results[name] for name in names})


if __name__ == "__main__":
    main()
