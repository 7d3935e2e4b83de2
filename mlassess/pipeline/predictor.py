"""Features, model and threshold together: all it takes to predict new rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import TypeAdapter, ValidationError

from mlassess.assessment.predictions import decide
from mlassess.errors import UserError
from mlassess.features.matrix import Features
from mlassess.features.target import Target
from mlassess.models.base import Model, Outputs
from mlassess.models.table import MODEL_TYPES, load_model
from mlassess.store import files
from mlassess.store.run import Run, damaged, read_file, require_finished


@dataclass(frozen=True)
class Recipe:
    """What features.json holds."""

    model_type: str
    features: Features
    target: Target
    threshold: float | None
    are_scores: bool
    layout: dict[str, Any]  # how the training file was read


@dataclass(frozen=True)
class Predictor:
    recipe: Recipe
    model: Model

    def outputs(self, table: pd.DataFrame, jobs: int) -> Outputs:
        """(rows, 1) in the target's own units, or (rows, classes)."""
        matrix = self.recipe.features.transform(table)
        return self.recipe.target.decode(self.model.predict(matrix, jobs))

    def decide(self, outputs: Outputs) -> NDArray[Any]:
        return decide(outputs, self.recipe.threshold)

    def to_files(self) -> dict[str, bytes]:
        return {files.FEATURES: TypeAdapter(Recipe).dump_json(self.recipe), **self.model.to_files()}


def require_trained(run: Run) -> Run:
    if "model" not in require_finished(run).record["config"]:
        raise UserError(
            f"run {run.id} was made by `score` from another tool's predictions, so it has no "
            "model. Name a run made by `train`."
        )
    return run


def load_predictor(run: Run) -> Predictor:
    try:
        recipe = TypeAdapter(Recipe).validate_json(read_file(require_trained(run), files.FEATURES))
    except ValidationError as error:
        raise damaged(run, files.FEATURES, error.errors()[0]["msg"]) from None
    target = recipe.target
    if (
        recipe.model_type not in MODEL_TYPES
        or target.n_classes != len(run.record.get("classes", []))
        or not np.isin(target.seen, np.arange(target.n_classes)).all()
    ):
        raise damaged(run, files.FEATURES, "it does not fit the run's record")
    names = [name for name in run.record["files"] if name.startswith(files.MODEL_PREFIX)]
    try:
        model = load_model(recipe.model_type, {name: read_file(run, name) for name in names})
        if (model.n_features, model.n_outputs) != (recipe.features.width, len(target.seen) or 1):
            raise ValueError(f"its shape does not fit {files.FEATURES}")
    except ValueError as error:
        raise damaged(run, names[0] if names else files.RECORD, error) from None
    return Predictor(recipe, model)
