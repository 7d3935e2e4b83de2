"""A saved run's predictions, config and data, as they were when it was trained."""

from pathlib import Path

from mlassess.assessment.predictions import Predictions
from mlassess.config.document import Document
from mlassess.config.loading import resolve
from mlassess.config.schema import Config
from mlassess.errors import UserError
from mlassess.record import is_trained
from mlassess.store import files
from mlassess.store.run import SavedRun, damaged


def load_predictions(run: SavedRun, part: str = "validation") -> Predictions:
    """As the run's record scores them: `report --threshold` shows a run at another threshold."""
    try:
        predictions = Predictions.from_frame(run.predictions(part), run.record.get("classes", []))
    except KeyError as error:
        raise damaged(run, files.predictions_file(part), f"it lacks {error}") from None
    threshold = run.record.get("threshold")
    if threshold and threshold.get("overridden"):
        return predictions.at_threshold(threshold["value"])
    return predictions


def require_model(run: SavedRun) -> SavedRun:
    if not is_trained(run.record):
        raise UserError(
            f"run {run.id} was made by `score` from another tool's predictions, so it has no "
            "model. Name a run made by `train`."
        )
    if evaluated := run.record.get("evaluates"):
        raise UserError(f"run {run.id} was made by `evaluate`. Name its model's run, {evaluated}.")
    return run


def saved_config(run: SavedRun, data: Path | None = None) -> Config:
    """`data` is where the run's data is now, if it has moved."""
    document = Document(str(run.path / files.RECORD), values=require_model(run).record["config"])
    moved = [("dataset.path", str(data))] if data else []
    return resolve(document.with_overrides(moved), has_frame=True)
