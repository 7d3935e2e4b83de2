"""`test`: score the sealed rows, and count the look."""

from pathlib import Path

from mlassess import advice
from mlassess.assessment.summary import add_scores
from mlassess.errors import UserError
from mlassess.experiment import Bench
from mlassess.pipeline.outcome import predictions_for
from mlassess.pipeline.predictor import load_predictor
from mlassess.pipeline.reloading import original_problem, saved_config
from mlassess.store import files
from mlassess.store.looks import add_look
from mlassess.store.run import Run, home_of, open_run
from mlassess.store.writing import Draft, amend, table_bytes


def score_test_rows(run: Run, data: Path | None, bench: Bench) -> Run:
    config = saved_config(run, data)
    if not run.record["rows"].get("test"):
        raise UserError(f"run {run.id} sealed no test rows. Set split.test and train again.")
    predictor = load_predictor(run)
    problem = original_problem(run, config, bench.progress)
    rows = problem.split.test
    outputs = predictor.outputs(problem.table.iloc[rows], bench.jobs)
    predictions = predictions_for(problem, rows, outputs, predictor)

    def add_test(draft: Draft) -> None:
        record = draft.record
        # Counted before anything is written or shown, so that no look goes uncounted.
        record["test_looks"] = add_look(home_of(run, bench.runs_dir), record)
        advice.note_test_reuse(record)
        add_scores(record, config.metrics, {"test": predictions})
        draft.add(files.predictions_file("test"), table_bytes(predictions.to_frame()))

    amend(run, add_test)
    return open_run(run.path, bench.runs_dir)
