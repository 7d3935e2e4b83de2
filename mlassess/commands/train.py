"""`train`: load the table, split it, and run the experiment."""

import pandas as pd

from mlassess.config.schema import Config
from mlassess.experiment.gates import load_baselines
from mlassess.experiment.resamples import load_data, make_resamples
from mlassess.experiment.running import Runtime, run_experiment
from mlassess.progress import Stopwatch
from mlassess.store.run import SavedRun


def train(config: Config, runtime: Runtime, frame: pd.DataFrame | None = None) -> SavedRun:
    """`frame` takes the place of the config's table."""
    baselines = load_baselines(config, runtime.runs_dir, runtime.progress)
    watch = Stopwatch()
    with watch.timing("load"):
        data = load_data(config, runtime.progress, frame)
    with watch.timing("prepare"):
        resamples = make_resamples(config, data)
    return run_experiment(config, resamples, baselines, runtime, watch)
