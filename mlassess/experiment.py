"""One experiment, start to finish: load, split, prepare, fit, assess, save."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from mlassess import advice
from mlassess.config.schema import Config
from mlassess.pipeline.assessing import assess
from mlassess.pipeline.comparing import Scored, apply_gates, load_baselines
from mlassess.pipeline.fitting import Fit, Job, fit_here
from mlassess.pipeline.outcome import Outcome
from mlassess.pipeline.problem import Problem, check, load_data, pose
from mlassess.pipeline.saving import run_files
from mlassess.progress import SILENT, Progress, Stopwatch
from mlassess.store.looks import count_looks
from mlassess.store.run import Run, open_run
from mlassess.store.writing import new_run

Fitter = Callable[[Config, Problem, int, Progress], dict[Job, Fit]]

_STAGES = ("load", "prepare", "start", "compile", "fit", "assess", "save")


@dataclass(frozen=True)
class Bench:
    """Where experiments run and are saved."""

    runs_dir: Path
    jobs: int
    progress: Progress = SILENT
    fitter: Fitter = fit_here


def train(config: Config, bench: Bench) -> Run:
    baselines = load_baselines(config, bench.runs_dir)
    watch = Stopwatch()
    with watch.timing("load"):
        data = load_data(config, bench.progress)
    with watch.timing("prepare"):
        problem = pose(config, data)
    return solve(config, problem, baselines, bench, watch)


def solve(
    config: Config, problem: Problem, baselines: dict[str, Scored], bench: Bench, watch: Stopwatch
) -> Run:
    check(config, problem)
    with new_run(bench.runs_dir, config.name, config.task, config.plain()) as draft:
        outcome = Outcome(
            config, problem, bench.fitter(config, problem, bench.jobs, bench.progress)
        )

        record = draft.record
        with watch.timing("assess"):
            record |= assess(outcome)
            record["test_looks"] = count_looks(bench.runs_dir, record)
            advice.note_test_reuse(record)
            validation = outcome.parts.get("validation")
            record["gates"] = list(apply_gates(config, record, validation, baselines))

        with watch.timing("save"):
            for name, content in run_files(outcome, record["metrics"]):
                draft.add(name, content)
        watches = [watch, *(fit.watch for fit in outcome.fits.values())]
        record["seconds"] = {s: round(sum(w.seconds[s] for w in watches), 3) for s in _STAGES}
    return open_run(draft.folder, bench.runs_dir)
