"""Features and one model, fitted together."""

from dataclasses import dataclass

from mlassess.features.blocks import Features
from mlassess.features.target import Target
from mlassess.models.base import Matrix, Model, Outputs


@dataclass(frozen=True)
class Pipeline:
    model_type: str
    features: Features
    target: Target
    model: Model

    def outputs_for(self, matrix: Matrix, jobs: int) -> Outputs:
        """(rows, 1) in the target's own units, or (rows, classes)."""
        return self.target.decode(self.model.predict(matrix, jobs))
