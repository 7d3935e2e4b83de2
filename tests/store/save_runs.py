"""Save a run of every kind of model in the current format: `python -m tests.store.save_runs`.

Beside the runs go the table, some new rows, and what each run predicts for those.
"""

import argparse
import hashlib
import json
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np

from mlassess.record import FORMAT
from tests.command import ROOT, Command
from tests.tables import TARGETS, customers, write_experiment

RELEASED = (1, 2)  # add a format here when it is released
NOWHERE = "/example"  # stands for the folder in which the runs were made

FEW = {"n_estimators": 3, "max_depth": 4}
SMALL_TREE = {"type": "tree", "max_depth": 2}
ADDED = {"target_encoding": True, "crosses": 1, "ratios": 1, "calendar": True}
COSTS = {"costs": {"false_positive": 1, "false_negative": 3}}
BY_TIME = {"type": "time", "column": "day", "test": 0.2}
CLAIMS = {
    "dataset": {"derive": {"years": '1 + (kind == "a")'}, "exposure": "years"},
    "monotone": {"age": "increasing"},
}
SERIES = {
    "forecast": {"horizon": 3, "series": ["kind"]},
    "split": {"type": "time", "column": "day"},
}
# By model type or name: the target, the model's parameters and other sections. Together they
# should hold every saved form: each encoder, each later step and each way of splitting.
EXPERIMENTS = {
    "auto": ("amount", {"effort": "quick"}, {}),
    "blend": ("bought", {"members": [SMALL_TREE, {"type": "linear"}]}, {"calibrate": True}),
    "estimator": ("grade", {"class": "sklearn.svm.SVC"}, {}),
    "extra_trees": ("grade", FEW, {"split": {"type": "random", "group": "shop", "test": 0.2}}),
    "gaussian_process": ("amount", {"n_centers": 20}, {"dataset": {"log_target": True}}),
    "gradient_boosting": ("amount", {"n_estimators": 4, "trend": True}, {"refit": True}),
    "linear": ("grade", {}, {"dataset": {"derive": {"older": "age + 1"}}}),
    "random_forest": ("bought", FEW | {"oob_score": True}, {}),
    "scratch_forest": ("amount", FEW | {"splitter": "sets", "features": ADDED}, {}),
    "sgd": ("bought", {"bagging": {"n_estimators": 2}}, {"threshold": COSTS, "calibrate": True}),
    "tree": ("grade", {"max_depth": 3}, {"split": {"type": "random", "folds": 2, "test": 0.2}}),
    "groups": (
        "amount",
        {"type": "linear"},
        {"split": {"together": ["kind", "shop"], "test": 0.2}},
    ),
    "counts": ("amount", {"type": "gradient_boosting", "n_estimators": 4}, CLAIMS),
    "forecast": ("amount", {"type": "auto", "effort": "quick"}, SERIES),
}


def with_notes(table):
    """A column of free text too."""
    random = np.random.RandomState(0)
    words = ["late", "early", "box", "parcel", "door", "broken", "fine", "thanks", "refund"]
    return table.assign(note=[" ".join(random.choice(words, 8)) for _ in range(len(table))])


def new_rows():
    """Some hold a missing value, or a category that training did not."""
    rows = with_notes(customers(12, seed=1)).drop(columns=list(TARGETS))
    rows.loc[0, "kind"], rows.loc[1, "size"], rows.loc[2, "note"] = "z", np.nan, None
    return rows


def save_run(cli, name, folder):
    target, parameters, sections = EXPERIMENTS[name]
    sections = {"name": name, "split": BY_TIME, "repeats": 1, **sections}
    table = with_notes(customers(160))
    if name == "forecast":
        table = customers(900).groupby(["kind", "day"], as_index=False)[target].sum()
    config = write_experiment(cli, target, table, {"type": name, **parameters}, **sections)
    trained = cli.json("train", config)
    run = shutil.move(cli.folder / trained["path"], folder / name)
    if name == "forecast":
        cli("forecast", run, "-o", f"{name}.csv")
    else:
        cli("test", run, env={"MLASSESS_RUNS": f"looks-of-{name}"})
        cli("predict", run, "new.csv", "-o", f"{name}.csv")
        shutil.copy(cli.folder / "table.csv", folder)
    if name == "random_forest":
        cli("explain", run)
    shutil.copy(cli.folder / f"{name}.csv", folder)
    hide_folder(run, cli.folder)


def hide_folder(run, made_in):
    """Take the path out of the run's text files, and keep their checksums true."""
    for path in run.iterdir():
        if path.name.startswith("."):
            path.unlink()
        elif path.suffix in (".json", ".yaml"):
            path.write_bytes(path.read_bytes().replace(bytes(made_in), NOWHERE.encode()))
    record = json.loads((run / "run.json").read_text())
    for name in record["files"]:
        record["files"][name] = hashlib.sha256((run / name).read_bytes()).hexdigest()
    (run / "run.json").write_text(json.dumps(record, indent=1))


def save_runs(destination, names=EXPERIMENTS, version=FORMAT):
    """`destination` appears whole or not at all."""
    if version in RELEASED:
        sys.exit(f"Format {version} is released, so its runs must stay as they are.")
    if destination.exists():
        sys.exit(f"{destination} exists. If its format is not released, delete it first.")
    with tempfile.TemporaryDirectory() as scratch:
        cli = Command(Path(scratch).resolve())
        folder = cli.folder / "saved"
        folder.mkdir()
        new_rows().to_csv(cli.folder / "new.csv", index=False)
        for name in names:
            save_run(cli, name, folder)
        shutil.copy(cli.folder / "new.csv", folder)
        shutil.copytree(folder, destination)


if __name__ == "__main__":
    usual = ROOT / f"tests/saved_runs/format-{FORMAT}"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("destination", nargs="?", type=Path, default=usual)
    save_runs(parser.parse_args().destination)
