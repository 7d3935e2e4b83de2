"""`evaluate`: a saved model scored on new labelled rows, and saved as a run of its own."""

from dataclasses import asdict
from pathlib import Path

import numpy as np

from mlassess import limits
from mlassess.experiment.comparing import Scored
from mlassess.experiment.gates import apply_gates, load_baselines
from mlassess.experiment.new_periods import NewPeriods
from mlassess.experiment.new_rows import (
    LabelledTable,
    NewRows,
    assess_new_rows,
    read_for,
    unseen_by_all,
)
from mlassess.experiment.running import Runtime
from mlassess.progress import Stopwatch
from mlassess.record import GateResult, is_trained
from mlassess.store import files
from mlassess.store.lookup import find_accepted, model_run
from mlassess.store.run import SavedRun
from mlassess.store.writing import new_run, table_bytes


def evaluate(
    run: SavedRun, source: LabelledTable, runtime: Runtime, name: str | None = None
) -> SavedRun:
    """Score the rows that the model has not learnt from, and apply the run's gates."""
    watch = Stopwatch()
    with watch.timing("load"):
        new = read_for(run, source, runtime)
        [rows] = unseen_by_all([new], source)
    with watch.timing("assess"):
        scored = assess_new_rows(new, rows, runtime)
        gates = apply_gates(new.config, scored, _baselines_on(source, new, runtime), data=new.data)
    return save_evaluation(new, scored, gates, watch, runtime, name)


def _baselines_on(
    source: LabelledTable, new: NewRows | NewPeriods, runtime: Runtime
) -> dict[str, Scored]:
    """The runs that the gates name, each scored on the rows that are new to both models."""
    baselines = load_baselines(new.config, runtime.runs_dir, runtime.progress)
    for reference, baseline in baselines.items():
        if is_trained(baseline.header):
            run = model_run(find_accepted(reference, runtime.runs_dir)[0], runtime.runs_dir)
            other = read_for(run, source, runtime)
            rows, _ = unseen_by_all([other, new], source)
            baselines[reference] = assess_new_rows(other, rows, runtime)
    return baselines


def save_evaluation(
    new: NewRows | NewPeriods,
    scored: Scored,
    gates: list[GateResult],
    watch: Stopwatch,
    runtime: Runtime,
    name: str | None = None,
) -> SavedRun:
    """Under a name of its own, so that the model's name keeps meaning the model."""
    assert scored.validation is not None
    predictions = scored.validation.to_frame()
    columns = new.data.columns[new.data.features][np.isin(new.data.rows, predictions["row"])]
    name = (name or f"{new.run.name}@{Path(new.data.source).stem}")[: limits.NAME_CHARACTERS]
    with new_run(runtime.runs_dir, name, new.config.task, new.run.record["config"]) as draft:
        with watch.timing("save"):
            draft.add(files.predictions_file("validation"), table_bytes(predictions))
            draft.add(files.ROWS, table_bytes(columns.reset_index(drop=True)))
            if image := new.data.image:
                draft.add(files.DIAGNOSTICS, files.json_bytes({"image": asdict(image)}))
        return draft.finish(scored.assessment, gates, looks=0, seconds=watch.seconds)
