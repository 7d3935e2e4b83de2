"""What calibration and tuned thresholds do on rows that had no part in them.

Run with `python -m benchmarks.decisions FOLDER [SPLITS]`, on a FOLDER as for conformal.py. Each
classification table without a time is divided at random, a third of it to learn from.
"""

import json
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from mlassess.assessment.predictions import Predictions
from mlassess.assessment.statistics import statistic
from mlassess.assessment.thresholds import expected_cost
from mlassess.config.loading import load_config
from mlassess.config.schema import Costs, ThresholdRule
from mlassess.experiment.resamples import load_data, make_resamples
from mlassess.progress import SILENT
from mlassess.rows import Rows
from mlassess.workflow.fitting import fit_workflow
from mlassess.workflow.spec import Workflow

MODELS = {
    "forest of 10": {"type": "scratch_forest", "n_estimators": 10},
    "forest of 100": {"type": "scratch_forest", "n_estimators": 100, "min_samples_leaf": 3},
    "boosting": {"type": "gradient_boosting"},
    "SGD": {"type": "sgd"},
}
COSTS = Costs(false_positive=1, false_negative=5)
RULES = {
    "precision": ThresholdRule(min_precision=0.6),
    "recall": ThresholdRule(min_recall=0.8),
}


def tried(workflow: Workflow, known: Rows, new: Rows) -> Iterator[tuple[str, float]]:
    """Named figures for one model on one split."""

    def predictions(**steps: object) -> tuple[Predictions, list[str]]:
        predictor = fit_workflow(replace(workflow, **steps), known)
        outputs = predictor.outputs(new.columns, 1)
        about = pd.DataFrame(index=range(len(new)))
        made = Predictions(about, new.target, predictor.decide(outputs), new.classes, outputs)
        return made, [one for one in predictor.warnings if "threshold" in one]

    plain, calibrated = predictions()[0], predictions(calibrate=True)[0]
    for name in ("log_loss", "brier"):
        yield f"{name} ratio", statistic(name, calibrated).value / statistic(name, plain).value
    if len(new.classes) > 2:
        return
    for name, rule in RULES.items():
        made, warnings = predictions(threshold=rule)
        if not warnings:
            reached = statistic(name, made).value or 0
            yield f"{name} met", reached >= getattr(rule, f"min_{name}")
    cheapest = predictions(threshold=ThresholdRule(costs=COSTS))[0]
    cost, usual_cost = (expected_cost(COSTS, made)["value"] for made in (cheapest, plain))
    yield "cost ratio", cost / usual_cost


def main(tables: str, splits: str = "10") -> None:
    figures = {model: defaultdict(list) for model in MODELS}
    for path in sorted(Path(tables).glob("*/about.json")):
        about = json.loads(path.read_text())
        if about["metric"] != "log_loss" or about["time"]:
            continue
        dataset = {"path": str(path.with_name("train.csv")), "target": about["target"]}
        settings = {"task": "classification", "dataset": dataset | {"id": about["id"]}}
        for model, section in MODELS.items():
            config = load_config(settings | {"model": section, "split": "random"}, ())
            rows = make_resamples(config, load_data(config, SILENT)).rows
            if rows.text:
                continue
            for seed in range(int(splits)):
                order = np.random.default_rng(seed).permutation(len(rows))
                known, new = map(rows.take, np.split(order, [len(rows) // 3]))
                for name, value in tried(Workflow.of(config), known, new):
                    figures[model][name].append(value)
    names = ["log_loss ratio", "brier ratio", "precision met", "recall met", "cost ratio"]
    print("| model |", " | ".join(names), "|\n" + "| --- " * (len(names) + 1) + "|")
    for model, found in figures.items():
        cells = (f"{np.mean(found[name]):.2f} of {len(found[name])}" for name in names)
        print(f"| {model} |", " | ".join(cells), "|")


if __name__ == "__main__":
    main(*sys.argv[1:])
