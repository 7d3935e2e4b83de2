"""`test`: score the sealed rows, and count the look."""

from pathlib import Path

import pandas as pd

from mlassess.assessment.summary import score_parts
from mlassess.errors import UserError
from mlassess.experiment.fingerprints import known_rows
from mlassess.experiment.original import original_resamples
from mlassess.experiment.running import Runtime
from mlassess.experiment.saved import saved_config
from mlassess.record import Record, with_scores
from mlassess.store import files, looks
from mlassess.store.run import SavedRun, home_of, open_run
from mlassess.store.writing import amend, table_bytes
from mlassess.workflow.saving import load_predictor


def test(run: SavedRun, data: Path | pd.DataFrame | None, runtime: Runtime) -> SavedRun:
    """`data` is where the run's data is now, if it has moved."""
    path, frame = (None, data) if isinstance(data, pd.DataFrame) else (data, None)
    config = saved_config(run, path)
    if not run.record["rows"].get("test"):
        raise UserError(f"run {run.id} sealed no test rows. Set split.test and train again.")
    predictor, layout = load_predictor(run, files.PREDICTOR)
    resamples = original_resamples(run, config, layout, runtime.progress, frame)
    rows = resamples.plan.split.test
    predictions = resamples.predict(predictor, rows, runtime.jobs)

    def with_test(record: Record) -> Record:
        # Counted before anything is written or shown, so that no look goes uncounted.
        home = home_of(run, runtime.runs_dir)
        sealed = known_rows(resamples.data, resamples.plan.keys).take(rows)
        total = looks.unseal(home, record["fingerprints"], sealed, record["test_looks"])
        scores = score_parts(config.metrics, {"test": predictions}, rule=config.threshold)
        return {**with_scores(record, scores), "test_looks": total}

    amend(run, files.predictions_file("test"), table_bytes(predictions.to_frame()), with_test)
    return open_run(run.path, runtime.runs_dir)
