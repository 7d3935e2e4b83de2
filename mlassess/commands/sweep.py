"""`sweep`: many experiments from one config, with finished trials reused, and a ranking."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from mlassess.config.grid import Grid, Trial, settings_key
from mlassess.datasets.dataset import Dataset
from mlassess.errors import UserError
from mlassess.experiment.comparing import Scored
from mlassess.experiment.gates import load_baselines
from mlassess.experiment.resamples import (
    Resamples,
    check_trainable,
    data_key,
    load_data,
    make_resamples,
    resamples_key,
)
from mlassess.experiment.running import Runtime, run_experiment, with_chosen_split
from mlassess.progress import Stopwatch
from mlassess.record import Sweep
from mlassess.store.lookup import list_runs
from mlassess.store.run import SavedRun, is_intact
from mlassess.store.writing import library_versions
from mlassess.tuning.ranking import failure_message, rank

if TYPE_CHECKING:
    from mlassess.tuning.cluster import DaskCluster


def sweep(grid: Grid, runtime: Runtime, cluster: "DaskCluster | None" = None) -> Sweep:
    trials, progress = grid.trials, runtime.progress
    baselines = _baselines(trials, runtime)
    finished = _finished_runs(runtime)
    refused: dict[Trial, Exception] = {}  # those that cannot even start
    reused: dict[Trial, SavedRun] = {}
    attempted: dict[Trial, SavedRun | Exception] = {}
    for group, resamples, watch in _by_resamples(trials, runtime):
        if isinstance(resamples, UserError):
            refused |= dict.fromkeys(group, resamples)
            continue
        for trial in group:
            try:
                check_trainable(trial.config, resamples)
            except UserError as error:
                refused[trial] = error
                continue
            if run := _reusable(trial, resamples, finished):
                reused[trial] = run
        pending = [trial for trial in group if trial not in refused and trial not in reused]
        if cluster and pending:
            configs = [with_chosen_split(trial.config, resamples) for trial in pending]
            runtime = replace(runtime, cluster=cluster.start_on(configs, resamples))
        for trial in pending:
            # Reused trials take no time, so they stay out of the estimate of the time left.
            progress.update("Trials", len(refused) + len(attempted), len(trials) - len(reused))
            attempted[trial] = _attempt(trial, resamples, baselines[trial], runtime, watch)
            watch = Stopwatch()  # only the first trial waited for the data
    progress.update("Trials", len(trials), len(trials))
    if len(refused) == len(trials):
        raise next(iter(refused.values()))
    return rank(grid, {**refused, **reused, **attempted}, reused)


def _baselines(trials: list[Trial], runtime: Runtime) -> dict[Trial, dict[str, Scored]]:
    """Found once and before any trial, or a name such as `latest` would come to mean a trial."""
    by_gates: dict[str, dict[str, Scored]] = {}
    for trial in trials:
        if (key := repr(trial.config.gates)) not in by_gates:
            by_gates[key] = load_baselines(trial.config, runtime.runs_dir, runtime.progress)
    return {trial: by_gates[repr(trial.config.gates)] for trial in trials}


def _by_resamples(
    trials: list[Trial], runtime: Runtime
) -> Iterator[tuple[list[Trial], Resamples | UserError, Stopwatch]]:
    """The trials that share their data and split, with those. Each data set is loaded once."""
    ordered = sorted(trials, key=lambda one: (data_key(one.config), resamples_key(one.config)))
    data: dict[str, Dataset] = {}
    for _, members in itertools.groupby(ordered, lambda trial: resamples_key(trial.config)):
        group, watch = list(members), Stopwatch()
        config = group[0].config
        resamples: Resamples | UserError
        try:
            if (key := data_key(config)) not in data:
                data.clear()
                with watch.timing("load"):
                    data[key] = load_data(config, runtime.progress)
            with watch.timing("prepare"):
                resamples = replace(make_resamples(config, data[key]), keeps_all=True)
        except UserError as error:
            resamples = error
        yield group, resamples, watch


def _finished_runs(runtime: Runtime) -> dict[str, list[SavedRun]]:
    by_config: dict[str, list[SavedRun]] = {}
    for run in list_runs(runtime.runs_dir)[0]:
        trained = run.finished and "evaluates" not in run.record
        if trained and run.record["versions"] == library_versions():
            by_config.setdefault(settings_key(run.record["config"]), []).append(run)
    return by_config


def _reusable(
    trial: Trial, resamples: Resamples, finished: dict[str, list[SavedRun]]
) -> SavedRun | None:
    if any(gate.not_worse_than for gate in trial.config.gates):
        return None  # the run that it names may be another by now
    key = settings_key(with_chosen_split(trial.config, resamples).plain())
    for run in reversed(finished.get(key, [])):
        if run.record["data"]["checksum"] == resamples.data.checksum and is_intact(run):
            return run
    return None


def _attempt(
    trial: Trial,
    resamples: Resamples,
    baselines: dict[str, Scored],
    runtime: Runtime,
    watch: Stopwatch,
) -> SavedRun | Exception:
    try:
        return run_experiment(trial.config, resamples, baselines, runtime, watch)
    except OSError:  # a full disk or a lost cluster would fail every later trial too
        raise
    except Exception as error:  # even a library's own failure must not cost the other trials
        arguments = " ".join(trial.arguments)
        runtime.progress.note(f"The trial {arguments} failed: {failure_message(error)}")
        return error.with_traceback(None)  # whose frames would hold on to the trial's models
