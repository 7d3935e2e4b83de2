"""`score`: a run made from another tool's predictions."""

from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from mlassess.assessment.predictions import Predictions, decide, fingerprint
from mlassess.assessment.summary import score_parts
from mlassess.commands.score_classes import class_predictions
from mlassess.commands.score_columns import Outside, Sources
from mlassess.config.dataset import Reading
from mlassess.config.model import Average
from mlassess.config.rules import metric_problem
from mlassess.datasets import column_names
from mlassess.errors import UserError
from mlassess.experiment.fingerprints import known_by_id, pairing_fingerprints
from mlassess.experiment.personal_ids import personal_id_warning
from mlassess.features.target import best_constant
from mlassess.findings.model import model_findings
from mlassess.metrics import METRICS, Task, default_metrics
from mlassess.progress import Stopwatch
from mlassess.record import Assessment
from mlassess.store import files, looks
from mlassess.store.run import Run
from mlassess.store.writing import new_run, table_bytes


@dataclass(frozen=True)
class Request:
    """The command's options as typed; lists of columns are still joined by commas."""

    path: Path
    truth: str
    prediction: str | None
    probability: str | None
    logits: str | None
    task: Task | None
    metrics: str | None
    id: str | None
    time: str | None
    group: str | None
    positive: str | None
    name: str | None


def score(request: Request, reading: Reading, runs_dir: Path) -> Run:
    """Saves a run whose validation rows are the file's. It has no model."""
    watch = Stopwatch()
    with watch.timing("load"):
        typed = [request.truth, request.prediction, request.probability, request.logits]
        header = column_names(request.path, reading, [n for t in typed if t for n in t.split(",")])
        outside = Outside(request.path, _sources(request, header), reading)
        names = list(dict.fromkeys(_split(request.metrics, [])))
        task = request.task or outside.infer_task(names, request.positive)
        _check_options(request, outside.sources, task, names)
        table = outside.read(task)
        scored = (
            outside.values(table)
            if task == "regression"
            else class_predictions(outside, table, request.positive)
        )
    names = _metrics(names, scored)
    if any(METRICS[name].takes_logs for name in names):
        for column in (*outside.sources.truth, str(request.prediction)):
            negative = table.columns[column] < 0
            outside.refuse(
                table, column, negative, "is negative and has no logarithm. Use rmse or mae"
            )

    options = {key: value for key, value in asdict(request).items() if value is not None}
    source = str(request.path.absolute())
    config = {"score": {**options, "path": source}, "metrics": names}
    with new_run(runs_dir, request.name or request.path.stem, task, config) as draft:
        with watch.timing("assess"):
            assessment = _assess(request, table.checksum, names, scored, outside.warnings)
            if "id" in scored.about:  # the ids may be those of another run's sealed rows
                assessment["warnings"] += looks.look_at(runs_dir, known_by_id(scored))
                assessment["warnings"] += personal_id_warning(request.id, scored.about["id"])
        with watch.timing("save"):
            draft.add(files.predictions_file("validation"), table_bytes(scored.to_frame()))
        return draft.finish(assessment, gates=[], looks=0, seconds=watch.seconds)


def _assess(
    request: Request, checksum: str, names: list[str], scored: Predictions, warnings: list[str]
) -> Assessment:
    def baseline(metric: str) -> Predictions:
        average: Average = "mean of logs" if METRICS[metric].takes_logs else "mean"
        constant = best_constant(scored.truth, len(scored.classes), average)
        outputs = np.tile(constant, (len(scored), 1))
        return scored.with_outputs(outputs, decide(outputs))

    parts, source = {"validation": scored}, str(request.path.absolute())
    by_place = fingerprint(scored.about["row"], scored.truth)
    assessment: Assessment = {
        "model": f"predictions from {request.path.name}",
        "split": "as given; the baseline is fitted on these same rows",
        "data": {"source": source, "checksum": checksum, "target": request.truth},
        "rows": {"train": 0, "validation": len(scored), "test": 0},
        "fingerprints": {"validation": by_place, **pairing_fingerprints(scored)},
        **score_parts(names, parts, baseline),  # type: ignore[typeddict-item]
        "findings": model_findings(names, parts, baseline),
        "warnings": warnings,
    }
    if scored.classes:
        assessment["classes"] = scored.classes
    return assessment


def _split(text: str | None, header: list[str]) -> list[str]:
    if text in header:  # a name with a comma in it
        return [str(text)]
    return [name.strip() for name in (text or "").split(",") if name.strip()]


def _sources(request: Request, header: list[str]) -> Sources:
    if request.probability and request.logits:
        raise UserError("--probability and --logits say the same thing. Give one of them.")
    outputs = _split(request.probability or request.logits, header)
    truth = _split(request.truth, header)
    if not truth or not (outputs or request.prediction):
        raise UserError("score needs --truth, and one of --prediction, --probability and --logits.")
    used = [name.casefold() for name in (*truth, *outputs, request.prediction) if name]
    if len(set(used)) < len(used):
        raise UserError(
            "one column is named twice among the truth and the predictions. Name each once."
        )
    if request.time and request.group:
        raise UserError(
            "--time and --group each choose what the intervals resample. Give one of them."
        )
    return Sources(
        truth,
        request.prediction,
        outputs,
        bool(request.logits),
        request.id,
        request.time,
        request.group,
    )


def _check_options(request: Request, sources: Sources, task: Task, names: list[str]) -> None:
    if task == "regression" and (sources.outputs or len(sources.truth) > 1 or request.positive):
        raise UserError(
            "--task regression takes one --truth column and a --prediction column, and no classes."
        )
    for name in names:
        if problem := metric_problem(name, task):
            raise UserError(f"--metrics: {problem}")
        if METRICS[name].needs in ("scores", "probabilities") and not sources.outputs:
            raise UserError(f"--metrics: {name} needs --probability or --logits. Give one of them.")


def _metrics(names: list[str], scored: Predictions) -> list[str]:
    if names or not scored.classes:
        return names or ["rmse", "mae", "mse", "r2"]
    if scored.probabilities is None:
        return [name for name, metric in METRICS.items() if metric.needs == "labels"]
    return default_metrics("classification")
