"""`evaluate`: a saved model scored on new labelled rows, and saved as a run of its own."""

from dataclasses import asdict
from pathlib import Path

import pandas as pd

from mlassess import limits
from mlassess.assessment.predictions import Predictions
from mlassess.experiment.comparing import Scored
from mlassess.experiment.gates import apply_gates, load_baselines
from mlassess.experiment.new_rows import NewRows, Source, assess_new_rows, read_for, unseen_by_all
from mlassess.experiment.running import Runtime
from mlassess.progress import Stopwatch
from mlassess.record import Assessment, GateResult, is_trained
from mlassess.splits.dividing import Indices
from mlassess.store import files
from mlassess.store.lookup import find_accepted, model_run
from mlassess.store.run import Run
from mlassess.store.writing import new_run, table_bytes


def evaluate(run: Run, source: Source, runtime: Runtime, name: str | None = None) -> Run:
    """Score the rows that the model has not learnt from, and apply the run's gates."""
    watch = Stopwatch()
    with watch.timing("load"):
        new = read_for(run, source, runtime)
        [scored] = unseen_by_all([new], source)
    with watch.timing("assess"):
        assessment, predictions = assess_new_rows(new, scored, runtime)
        baselines = _baselines_on(source, new, runtime)
        gates = apply_gates(new.config, Scored(run.record, assessment, predictions), baselines)
    return save_evaluation(new, scored, assessment, predictions, gates, watch, runtime, name)


def _baselines_on(source: Source, new: NewRows, runtime: Runtime) -> dict[str, Scored]:
    """The runs that the gates name, each scored on the rows that are new to both models."""
    baselines = load_baselines(new.config, runtime.runs_dir, runtime.progress)
    for reference, baseline in baselines.items():
        if is_trained(baseline.header):
            run = model_run(find_accepted(reference, runtime.runs_dir)[0], runtime.runs_dir)
            other = read_for(run, source, runtime)
            scored, _ = unseen_by_all([other, new], source)
            baselines[reference] = Scored(run.record, *assess_new_rows(other, scored, runtime))
    return baselines


def save_evaluation(
    new: NewRows,
    scored: Indices,
    assessment: Assessment,
    predictions: Predictions,
    gates: list[GateResult],
    watch: Stopwatch,
    runtime: Runtime,
    name: str | None = None,
) -> Run:
    """Under a name of its own, so that the model's name keeps meaning the model."""
    name = (name or f"{new.run.name}@{Path(new.data.source).stem}")[: limits.NAME_CHARACTERS]
    with new_run(runtime.runs_dir, name, new.config.task, new.run.record["config"]) as draft:
        with watch.timing("save"):
            draft.add(files.predictions_file("validation"), table_bytes(predictions.to_frame()))
            columns = new.rows.columns.take(scored).set_axis(pd.RangeIndex(len(scored)))
            draft.add(files.ROWS, table_bytes(columns))
            if image := new.data.image:
                draft.add(files.DIAGNOSTICS, files.json_bytes({"image": asdict(image)}))
        return draft.finish(assessment, gates, looks=0, seconds=watch.seconds)
