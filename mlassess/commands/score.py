"""`score`: a run made from another tool's predictions."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from mlassess.assessment.predictions import Predictions, ruled_out
from mlassess.commands.score_classes import class_predictions
from mlassess.commands.score_columns import PredictionsFile, ScoreRequest, split_names
from mlassess.config.dataset import Reading
from mlassess.config.model import Average
from mlassess.config.rules import metric_problem
from mlassess.errors import UserError
from mlassess.experiment.fingerprints import known_by_id
from mlassess.experiment.personal_ids import personal_id_warning
from mlassess.experiment.recording import new_assessment
from mlassess.features.target import best_constant
from mlassess.findings.model import model_findings
from mlassess.locations import locate
from mlassess.metrics import METRICS, Task, default_metrics
from mlassess.progress import Stopwatch
from mlassess.record import Assessment
from mlassess.store import files, looks
from mlassess.store.run import SavedRun
from mlassess.store.writing import new_run, table_bytes


def score(request: ScoreRequest, reading: Reading, runs_dir: Path) -> SavedRun:
    """Saves a run whose validation rows are the file's. It has no model."""
    watch = Stopwatch()
    with watch.timing("load"):
        file = PredictionsFile(request, reading)
        names = list(dict.fromkeys(split_names(request.metrics, [])))
        task = request.task or ("regression" if request.quantile else None)
        task = task or file.infer_task(names)
        _check_options(file, task, names)
        file.read(task)
        scored = file.values() if task == "regression" else class_predictions(file)
    if request.quantile:
        scored = replace(scored, about=scored.about.assign(quantile=request.quantile))
    names = _metrics(names, scored)
    if any(METRICS[name].takes_logs for name in names):
        problem = "is negative and has no logarithm. Use rmse or mae"
        for column in (*file.truth, str(file.named.prediction)):
            file.refuse(column, file.columns[column] < 0, problem)
    if any(METRICS[name].needs_amounts for name in names):
        file.refuse(file.truth[0], scored.truth < 0, "is negative, so no amount. Use rmse or mae")
    if any(METRICS[name].is_deviance for name in names):
        problem = "makes the deviance infinite. Give predictions above 0, or use rmse"
        file.refuse(str(file.named.prediction), ruled_out(scored), problem)

    options = request._asdict() | {"path": locate(request.path)}
    given = {key: value for key, value in options.items() if value is not None}
    config = {"score": given, "metrics": names}
    with new_run(runs_dir, request.name or Path(locate(request.path)).stem, task, config) as draft:
        with watch.timing("assess"):
            if "id" in scored.about:  # the ids may be those of another run's sealed rows
                file.warnings += looks.look_at(runs_dir, known_by_id(scored))
                file.warnings += personal_id_warning(file.named.id, scored.about["id"])
            assessment = _assess(file, names, scored)
        with watch.timing("save"):
            draft.add(files.predictions_file("validation"), table_bytes(scored.to_frame()))
        return draft.finish(assessment, gates=[], looks=0, seconds=watch.seconds)


def _assess(file: PredictionsFile, names: list[str], scored: Predictions) -> Assessment:
    def baseline(metric: str) -> Predictions:
        average: Average = "mean of logs" if METRICS[metric].takes_logs else "mean"
        average = "median" if METRICS[metric].objective == "quantile" else average
        truth, exposures = scored.truth, scored.exposures
        if not scored.classes:
            truth = truth / np.where(exposures, exposures, np.inf)
        constant = best_constant(truth, len(scored.classes), average, exposures, scored.quantile)
        return scored.guessing(constant)

    parts, source = {"validation": scored}, locate(file.path)
    return new_assessment(
        names,
        parts,
        baseline,
        model=f"predictions from {file.path.name}",
        split="as given; the baseline is fitted on these same rows",
        data={"source": source, "checksum": file.table.checksum, "target": file.named.truth},
        rows={"validation": len(scored)},
        findings=model_findings(names, parts, baseline),
        warnings=file.warnings,
    )


def _check_options(file: PredictionsFile, task: Task, names: list[str]) -> None:
    request = file.named
    if task == "regression" and (file.outputs or len(file.truth) > 1 or request.positive):
        raise UserError(
            "--task regression takes one --truth column and a --prediction column, and no classes."
        )
    if task == "classification" and (request.quantile or request.exposure):
        raise UserError("--quantile and --exposure are for regression. Remove them.")
    if request.quantile is not None and not 0 < request.quantile < 1:
        raise UserError(f"--quantile: {request.quantile:g} is not between 0 and 1. Try 0.9.")
    for name in names:
        if problem := metric_problem(name, task):
            raise UserError(f"--metrics: {problem}")
        if task == "classification" and METRICS[name].needs != "labels" and not file.outputs:
            raise UserError(f"--metrics: {name} needs --probability or --logits. Give one of them.")


def _metrics(names: list[str], scored: Predictions) -> list[str]:
    if scored.quantile:
        return ["pinball", *(name for name in names if name != "pinball")]
    if "exposure" in scored.about:
        return names or ["poisson_deviance", "gini", "bias"]
    if names or not scored.classes:
        return names or ["rmse", "mae", "mse", "r2"]
    if scored.probabilities is None:
        return [name for name, metric in METRICS.items() if metric.needs == "labels"]
    return default_metrics("classification")
