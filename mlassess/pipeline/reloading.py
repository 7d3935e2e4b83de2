"""A saved run's predictions, config and data, as the pipeline takes them."""

from pathlib import Path

from mlassess.assessment.predictions import Predictions
from mlassess.config.document import Document
from mlassess.config.loading import resolve
from mlassess.config.schema import Config
from mlassess.errors import UserError
from mlassess.pipeline.predictor import require_trained
from mlassess.pipeline.problem import Problem, load_data, pose
from mlassess.progress import Progress
from mlassess.record import OTHER_THRESHOLD
from mlassess.store import files
from mlassess.store.run import Run, damaged


def load_predictions(run: Run, part: str = "validation") -> Predictions:
    """As the run's record scores them: `report --threshold` shows a run at another threshold."""
    try:
        predictions = Predictions.from_frame(run.predictions(part), run.record.get("classes", []))
    except KeyError as error:
        raise damaged(run, files.predictions_file(part), f"it lacks {error}") from None
    threshold = run.record.get("threshold")
    if threshold and threshold["chosen"] == OTHER_THRESHOLD:
        return predictions.at_threshold(threshold["value"])
    return predictions


def saved_config(run: Run, data: Path | None = None) -> Config:
    """`data` is where the run's data is now, if it has moved."""
    document = Document(str(run.path / files.RECORD), values=require_trained(run).record["config"])
    return resolve(document.with_overrides([("dataset.path", str(data))] if data else []))


def original_problem(run: Run, config: Config, progress: Progress) -> Problem:
    """The data and split that the run was trained on, or a UserError if they have changed."""
    data = load_data(config, progress)
    if data.checksum != run.record["data"]["checksum"]:
        raise UserError(
            f"{data.source}: the data has changed since run {run.id} was trained (its checksum "
            "differs). Give the original with --data, or train again."
        )
    problem = pose(config, data)
    now, then = problem.fingerprints(), run.record.get("fingerprints", {})
    if any(now.get(part) != then.get(part) for part in problem.row_sets()):
        raise UserError(
            f"{data.source}: the split no longer gives the rows that run {run.id} was trained "
            "and scored on. Train again."
        )
    return problem
