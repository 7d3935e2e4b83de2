"""Many experiments from one config: the grid, reuse of finished trials, and a ranking with ties."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from typing import Protocol

from mlassess.config.grid import Grid, Trial, settings_key
from mlassess.config.schema import Config
from mlassess.datasets import Dataset
from mlassess.errors import UserError
from mlassess.experiment import Bench, Fitter, solve
from mlassess.pipeline.comparing import Scored, load_baselines
from mlassess.pipeline.problem import Problem, check, data_key, load_data, pose, problem_key
from mlassess.pipeline.ranking import rank
from mlassess.progress import Stopwatch
from mlassess.record import Sweep
from mlassess.store.lookup import list_runs
from mlassess.store.provenance import library_versions
from mlassess.store.run import Run, is_intact


class Cluster(Protocol):
    def fitter_for(self, configs: list[Config], problem: Problem) -> Fitter:
        """Starts on these configs' fits, which the fitter then hands over in the same order."""


def run_sweep(grid: Grid, bench: Bench, cluster: Cluster | None = None) -> Sweep:
    trials = grid.trials
    baselines = _baselines(trials, bench)
    finished = _finished_runs(bench)
    results: dict[Trial, Run | str] = {}
    reused: set[Trial] = set()
    failures: list[UserError] = []
    for group, problem, watch in _posed(trials, bench):
        pending = []
        for trial in group:
            try:
                if isinstance(problem, UserError):
                    raise problem
                check(trial.config, problem)
            except UserError as error:
                results[trial] = str(error)
                failures.append(error)
                continue
            if run := _reusable(trial, problem, finished):
                results[trial] = run
                reused.add(trial)
            else:
                pending.append(trial)
        if isinstance(problem, UserError) or not pending:
            continue
        configs = [trial.config for trial in pending]
        here = replace(bench, fitter=cluster.fitter_for(configs, problem)) if cluster else bench
        for trial in pending:
            # Reused trials take no time, so they stay out of the estimate of the time left.
            bench.progress.update("Trials", len(results) - len(reused), len(trials) - len(reused))
            results[trial] = _attempt(trial, problem, baselines[trial], here, watch)
            watch = Stopwatch()  # only the first trial waited for the data
    bench.progress.update("Trials", len(trials), len(trials))
    if len(failures) == len(trials):
        raise failures[0]
    return rank(grid, results, reused)


def _baselines(trials: list[Trial], bench: Bench) -> dict[Trial, dict[str, Scored]]:
    """Found once and before any trial, or a name such as `latest` would come to mean a trial."""
    by_gates: dict[str, dict[str, Scored]] = {}
    for trial in trials:
        if (key := repr(trial.config.gates)) not in by_gates:
            by_gates[key] = load_baselines(trial.config, bench.runs_dir)
    return {trial: by_gates[repr(trial.config.gates)] for trial in trials}


def _posed(
    trials: list[Trial], bench: Bench
) -> Iterator[tuple[list[Trial], Problem | UserError, Stopwatch]]:
    """The trials that share a problem, with that problem. Each data set is loaded once."""
    ordered = sorted(trials, key=lambda trial: (data_key(trial.config), problem_key(trial.config)))
    data: dict[str, Dataset] = {}
    for _, members in itertools.groupby(ordered, lambda trial: problem_key(trial.config)):
        group, watch = list(members), Stopwatch()
        config = group[0].config
        try:
            if (key := data_key(config)) not in data:
                data.clear()
                with watch.timing("load"):
                    data[key] = load_data(config, bench.progress)
            with watch.timing("prepare"):
                problem: Problem | UserError = replace(pose(config, data[key]), keeps_all=True)
        except UserError as error:
            problem = error
        yield group, problem, watch


def _finished_runs(bench: Bench) -> dict[str, list[Run]]:
    by_config: dict[str, list[Run]] = {}
    for run in list_runs(bench.runs_dir)[0]:
        if run.record["status"] == "finished" and run.record.get("versions") == library_versions():
            by_config.setdefault(settings_key(run.record["config"]), []).append(run)
    return by_config


def _reusable(trial: Trial, problem: Problem, finished: dict[str, list[Run]]) -> Run | None:
    if any(gate.not_worse_than for gate in trial.config.gates):
        return None  # the run that it names may be another by now
    for run in reversed(finished.get(settings_key(trial.config.plain()), [])):
        if run.record["data"]["checksum"] == problem.data.checksum and is_intact(run):
            return run
    return None


def _attempt(
    trial: Trial, problem: Problem, baselines: dict[str, Scored], bench: Bench, watch: Stopwatch
) -> Run | str:
    try:
        return solve(trial.config, problem, baselines, bench, watch)
    except OSError:  # a full disk or a lost cluster would fail every later trial too
        raise
    except Exception as error:  # even a library's own failure must not cost the other trials
        message = str(error) if isinstance(error, UserError) else repr(error)
        bench.progress.note(f"The trial {' '.join(trial.arguments)} failed: {message}")
        return message
