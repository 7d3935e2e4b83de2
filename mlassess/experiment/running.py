"""One experiment on rows that are loaded and split: fit, assess, apply the gates, save."""

from dataclasses import dataclass
from pathlib import Path

from mlassess.config.schema import Config
from mlassess.experiment.assessing import assess
from mlassess.experiment.comparing import Scored
from mlassess.experiment.fingerprints import track_sealed_rows
from mlassess.experiment.gates import apply_gates, check_gaps
from mlassess.experiment.resamples import Resamples, check_trainable
from mlassess.experiment.results import Results
from mlassess.experiment.saving import run_files
from mlassess.experiment.tasks import TaskRunner, plan_tasks, run_tasks
from mlassess.progress import SILENT, Progress, Stopwatch
from mlassess.store.run import SavedRun
from mlassess.store.writing import new_run

_STAGES = ("load", "prepare", "start", "compile", "fit", "assess", "save")


@dataclass(frozen=True)
class Runtime:
    """Where work is done and saved. None of it changes a result."""

    runs_dir: Path
    jobs: int
    progress: Progress = SILENT
    cluster: TaskRunner | None = None


def run_experiment(
    config: Config,
    resamples: Resamples,
    baselines: dict[str, Scored],
    runtime: Runtime,
    watch: Stopwatch,
) -> SavedRun:
    """`baselines` are the runs that the gates name, and `watch` has timed the loading."""
    config = with_chosen_split(config, resamples)
    check_trainable(config, resamples)
    check_gaps(config, resamples.source, resamples.rows.classes)
    with new_run(runtime.runs_dir, config.name, config.task, config.plain()) as draft:
        results = fit_all(config, resamples, runtime)

        with watch.timing("assess"):
            assessment = assess(results, runtime.jobs)
            test_looks = track_sealed_rows(resamples, draft.folder, assessment)
            scored = Scored(draft.header, assessment, results.parts.get("validation"))
            gates = apply_gates(config, scored, baselines, resamples.source, test_looks)

        with watch.timing("save"):
            for name, content in run_files(results, assessment["metrics"]):
                draft.add(name, content)
        timings = [watch.seconds, *(fit.seconds for fit in results.fits.values())]
        seconds = {stage: sum(one.get(stage, 0.0) for one in timings) for stage in _STAGES}
        return draft.finish(assessment, gates, test_looks, seconds)


def with_chosen_split(config: Config, resamples: Resamples) -> Config:
    """The config as its run saves it: with the split that `auto` chose."""
    return config.model_copy(update={"split": resamples.plan.config})


def fit_all(config: Config, resamples: Resamples, runtime: Runtime) -> Results:
    """Every fold, repeat and refit that the config needs."""
    tasks = plan_tasks(config, len(resamples.folds))
    if runtime.cluster:
        fits = runtime.cluster(config, resamples, tasks)
    else:
        fits = run_tasks(config, resamples, tasks, runtime.jobs, runtime.progress)
    if len(tasks) > 1:
        fits = runtime.progress.counting("Folds, seeds and refit", fits, len(tasks))
    return Results(config, resamples, dict(zip(tasks, fits, strict=True)))  # this runs them
