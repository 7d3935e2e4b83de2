"""`evaluate`: a saved model scored on new labelled rows, and saved as a run of its own."""

from dataclasses import asdict
from pathlib import Path

import numpy as np

from mlassess import limits
from mlassess.array_types import Indices
from mlassess.assessment.comparison import change_between, verdict
from mlassess.errors import UserError
from mlassess.experiment.comparing import Scored
from mlassess.experiment.gates import apply_gates, load_baselines
from mlassess.experiment.new_periods import NewPeriods
from mlassess.experiment.new_rows import LabelledTable, NewRows, assess_rows, read_rows
from mlassess.experiment.running import Runtime
from mlassess.progress import Stopwatch
from mlassess.record import Change, Estimate, GateResult, headline_part, is_trained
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
        scored = score_table(new, rows, runtime)
        gates = apply_gates(new.config, scored, _baselines_on(source, new, runtime), new.data)
    return save_evaluation(new, scored, gates, watch, runtime, name)


def read_for(run: SavedRun, source: LabelledTable, runtime: Runtime) -> NewRows | NewPeriods:
    """The table as the run's model sees it."""
    if "backtest" in run.record:
        return NewPeriods.read(run, source.table, source.reading)
    return read_rows(run, source, runtime.progress)


def unseen_by_all(tables: list[NewRows | NewPeriods], source: LabelledTable) -> list[Indices]:
    """For each model, the indices of the rows that none of them has learnt from."""
    places = tables[0].usable
    for table in tables[1:]:
        places = np.intersect1d(places, table.usable, assume_unique=True)
    if not len(places):
        runs = " or ".join(table.run.id for table in tables)
        first = tables[0]
        notes = first.recognised.notes if isinstance(first, NewRows) else []
        raise UserError(
            f"{source.name}: run {runs} learnt from all of its {len(first.data.rows):,} labelled "
            "rows, and a score on those would flatter it. Give a table with new rows."
            + "".join(f" {note}" for note in notes)
        )
    return [np.flatnonzero(np.isin(table.data.rows, places)) for table in tables]


def score_table(new: NewRows | NewPeriods, scored: Indices, runtime: Runtime) -> Scored:
    """Score the rows `scored`, beside the scores that the model had when it was trained."""
    trained = new.run.record
    if isinstance(new, NewPeriods):
        assessment, predictions = new.assess(scored, runtime.jobs)
    else:
        assessment, predictions = assess_rows(new, scored, runtime)
    assessment["evaluates"] = assessment["run"] = new.run.id
    if "seed_noise" in trained:
        assessment["seed_noise"] = trained["seed_noise"]
    if (part := headline_part(trained)) != "train":
        now = assessment["metrics"]["validation"]
        before = trained["metrics"][part]
        assessment["change"] = {name: _change(name, before[name], now[name]) for name in now}
    return Scored(trained, assessment, predictions)


def _change(metric: str, validated: Estimate, now: Estimate) -> Change:
    change = change_between(metric, validated, now)
    return {"validated": validated, "difference": change, "verdict": verdict(metric, change, 0)}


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
            baselines[reference] = score_table(other, rows, runtime)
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
